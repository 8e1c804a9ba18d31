import asyncio
from functools import partial

from agent.agent import Stability
from bot.app import App
from bot.features.jobs.service import Reviewer
from bot.features.teams.team import Team, TeamsConfig
from bot.services import Runs, Service
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.teams import commands, files, knowledge, tasks
    from bot.features.teams.commands import redo
    from bot.features.teams.tools import team_tools
    from memory.work import board

FOLDERS = ("agents", "workers", "recipes", "knowledge")
SWEEP_SECONDS = 20


def install(app: App) -> None:
    team = Team(app.agent, app.settings("teams", TeamsConfig))
    add = app.commands.add
    # A job can ask for a person's review even in a home that has no team.
    reviewer: Reviewer = team
    app.provide(Reviewer, reviewer)
    add("redo", tr_noop("Send a result back"), redo, usage="FEEDBACK", immediate=True, hidden=True)
    if not any((app.home / folder).is_dir() for folder in FOLDERS):
        return

    async def reload() -> None:
        team.roster = await asyncio.to_thread(files.read_roster, app)
        await files.log_unknown_names(app, team.roster)

    team.roster = files.read_roster(app)
    app.tasks.spawn(files.log_unknown_names(app, team.roster))
    app.events.reload.listen(reload)
    app.responder.router = team
    app.agent.toolbox.add(*team_tools(team))
    app.agent.prompt_sections += [
        (Stability.PER_HOME, team.section),
        (Stability.PER_HOME, knowledge.knowledge_section),
        (Stability.CHANGING, knowledge.notes_section),
    ]
    # In a room only "@ada" is a mention, as "Ada, …" may well be meant for a person.
    app.intake.mention_matchers.append(
        lambda db, envelope, room: envelope.text.lstrip()[:1] == "@" and bool(team.named_in(envelope.text))
    )
    app.handlers.add(board.TASK_RUN, partial(tasks.run_task, app, team))
    app.services.append(Service(partial(tasks.sweep_overdue, app), Runs.ALSO_IN_CHAT, SWEEP_SECONDS))
    add(
        "agents",
        tr_noop("List the team, or its notes"),
        partial(commands.agents, team),
        usage=tr_noop("[notes | forget ID]"),
    )
    add(
        "recipe",
        tr_noop("Run a recipe"),
        partial(commands.recipe, team),
        usage=tr_noop("NAME [REQUEST]"),
        in_order=True,
    )
    add(
        "tasks",
        tr_noop("Show the task board"),
        commands.tasks,
        usage=tr_noop("[ID | answer ID TEXT | drop ID]"),
        immediate=True,
    )
