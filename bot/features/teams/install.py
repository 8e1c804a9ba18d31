"""Resident agents, workers, recipes and the task board. Without their folders, none of it is loaded."""

from dataclasses import dataclass

from msgspec import Struct

from agent.config import Positive
from agent.context import TurnContext
from agent.tools.base import Result
from bot.app import App
from bot.commands import Call
from bot.features.jobs.service import Reviewer
from bot.gateway.turns import Reply
from memory.work.jobs import Job

FOLDERS = ("agents", "workers", "recipes", "knowledge")


class TeamsConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    hops: Positive = 4  # how often work may be passed on, from agent to agent or from task to task
    claim_minutes: Positive = 30  # a task's claim is released after this long without a sign of life


@dataclass
class JobReviewer:
    app: App

    def choices(self) -> list[str]:
        from bot.features.teams.work import Team

        team = self.app.find(Team)
        return [*(team.roster.workers if team else ()), "person"]

    async def run(self, context: TurnContext, job: Job, prompt: str, untrusted: bool) -> Result:
        from bot.features.teams.roster import Recipe
        from bot.features.teams.work import Team

        team = self.app.find(Team) or Team(self.app.agent)
        recipe = Recipe(name=job.lane, description="", text=prompt, model=job.model, review=job.review)
        return await team.perform(context, recipe, "", f"turn{context.turn.id}", untrusted)


async def redo(call: Call[App]) -> Reply:
    from bot.features.teams import commands

    return await commands.redo(call)


def install(app: App) -> None:
    config = app.settings("teams", TeamsConfig)
    # A job can ask for a person's review in a home that has no team.
    app.provide(Reviewer, JobReviewer(app))
    app.commands.add("redo", "Send a result back", redo, usage="FEEDBACK", immediate=True, hidden=True)
    if any((app.home / folder).is_dir() for folder in FOLDERS):
        from bot.features.teams import wiring

        wiring.install(app, config.hops, 60 * config.claim_minutes)
