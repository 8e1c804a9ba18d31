"""Installs the team of a home that has one."""

import asyncio
import logging
from functools import partial

from agent.teams.board import board_tool
from agent.teams.knowledge import knowledge, knowledge_section, notes_section, notes_tool
from agent.teams.work import Team
from bot.app import App
from bot.teams import commands, files, tasks
from memory import board

log = logging.getLogger(__name__)


def install(app: App, hops: int, claim_seconds: float) -> None:
    agent, team = app.agent, Team(app.agent, hops)
    agent.roster = files.read_roster(app)

    async def check() -> None:
        for problem in await files.unknown_names(app, team.roster):
            log.error("%s", problem)

    async def reload() -> None:
        agent.roster = await asyncio.to_thread(files.read_roster, app)
        await check()

    app.tasks.spawn(check())
    app.on_reload.append(reload)
    notes = notes_tool(lambda context: team.roster.is_resident(context.agent))
    agent.toolbox.add(team.tool(), board_tool(team, claim_seconds), notes, knowledge)
    agent.prompt_sections += [(15, team.section), (16, knowledge_section), (40, notes_section)]
    # In a room, "Ada, …" may well be meant for a person.
    app.intake.summons.append(
        lambda db, e, room: e.text.lstrip()[:1] == "@" and bool(team.roster.named_in(e.text))
    )
    app.handlers[board.KIND] = partial(tasks.run_task, team, claim_seconds)
    app.chores.append(partial(tasks.keep_sweeping, app))
    add = app.commands.add
    add("agents", "List the team, or its notes", partial(commands.agents, team), usage="[notes | forget ID]")
    add("recipe", "Run a recipe", partial(commands.recipe, team), usage="NAME [REQUEST]", in_order=True)
    add("tasks", "Show the task board", tasks.command, usage=tasks.USAGE, immediate=True)
