"""Installs the team of a home that has one."""

import asyncio
import logging
from functools import partial

from agent.agent import Stability
from bot.app import App
from bot.features.teams import commands, files, tasks
from bot.features.teams.board import board_tool
from bot.features.teams.knowledge import knowledge, knowledge_section, notes_section, notes_tool
from bot.features.teams.work import Team
from bot.services import Runs, Service
from memory.work import board

log = logging.getLogger(__name__)


def install(app: App, hops: int, claim_seconds: float) -> None:
    agent, team = app.agent, Team(app.agent, hops)
    team.roster = files.read_roster(app)
    app.responder.router = team
    app.provide(Team, team)

    async def check() -> None:
        for problem in await files.unknown_names(app, team.roster):
            log.error("%s", problem)

    async def reload() -> None:
        team.roster = await asyncio.to_thread(files.read_roster, app)
        await check()

    app.tasks.spawn(check())
    app.events.reload.listen(reload)
    notes = notes_tool(lambda context: team.roster.is_resident(context.agent))
    agent.toolbox.add(team.tool(), board_tool(team, claim_seconds), notes, knowledge)
    agent.prompt_sections += [
        (Stability.PER_HOME, team.section),
        (Stability.PER_HOME, knowledge_section),
        (Stability.CHANGING, notes_section),
    ]
    # In a room, "Ada, …" may well be meant for a person.
    app.intake.mention_matchers.append(
        lambda db, e, room: e.text.lstrip()[:1] == "@" and bool(team.roster.named_in(e.text))
    )
    app.handlers.add(board.TASK_RUN, partial(tasks.run_task, app, team, claim_seconds))
    app.services.append(Service(partial(tasks.sweep_overdue, app), Runs.ALSO_IN_CHAT, tasks.SWEEP_SECONDS))
    add = app.commands.add
    add("agents", "List the team, or its notes", partial(commands.agents, team), usage="[notes | forget ID]")
    add("recipe", "Run a recipe", partial(commands.recipe, team), usage="NAME [REQUEST]", in_order=True)
    add("tasks", "Show the task board", tasks.command, usage=tasks.USAGE, immediate=True)
