"""The tools with which agents work together."""

import asyncio
from typing import Annotated, Literal

from msgspec import Meta, Struct
from sqlalchemy import Connection

from agent.context import TurnContext
from agent.tool_calls import together
from agent.tools.base import Result, Tool, ToolError, tool
from bot.features.delegation.service import MAX_TASKS, combined
from bot.features.facts.service import checked
from bot.features.teams import service
from bot.features.teams.knowledge import look_up, numbered
from bot.features.teams.team import Team
from i18n import tr
from memory import provenance
from memory.work import board
from memory.work.board import TASK_RUN, Task

TEXT_CHARS = 20_000
Action = Literal["list", "add", "claim", "alive", "block", "complete"]


class Assignment(Struct):
    to: str
    task: str


def team_tools(team: Team) -> list[Tool]:
    max_hops = team.config.hops

    @tool("execute", resumable=True, when=team.leads)
    async def hand_off(context: TurnContext, work: list[Assignment]) -> Result:
        """Give self-contained tasks to your team, and wait. Up to 5 run in parallel, and see nothing of
        this chat. `to`: a name, or several with commas for independent answers to one task."""
        runs = [(team.recipe(name), item.task) for item in work for name in item.to.split(",")]
        if not 1 <= len(runs) <= MAX_TASKS:
            raise ToolError(f"Give 1 to {MAX_TASKS} tasks.")
        chain = (*context.callers, context.agent or "mynah")
        for recipe, _ in runs:
            way = " → ".join((*chain, recipe.worker or recipe.name))
            if recipe.worker in chain:
                raise await _stopped(context, tr("the work went in a circle ({way})", way=way))
            if len(chain) > max_hops:
                raise await _stopped(
                    context,
                    tr("work is passed on at most {max_hops} times ({way})", max_hops=max_hops, way=way),
                )
        jobs = [team.perform(context, *run, f"{context.call}.{index}") for index, run in enumerate(runs)]
        titles = [f"{number}. {recipe.name}" for number, (recipe, _) in enumerate(runs, 1)]
        return combined(titles, await together(jobs))

    @tool("write", when=team.leads)
    async def task_board(
        context: TurnContext,
        action: Action,
        id: int = 0,
        text: str = "",
        to: str = "",
        in_minutes: Annotated[float, Meta(ge=0, le=1_000_000)] = 0,
    ) -> Result:
        """Lasting tasks, done in the background. add: `text` for `to`, who starts now or `in_minutes` (a
        follow-up); with no `to` it waits for a claim. claim a task, keep it alive with progress, block it
        with a question for the user, or complete it with the result, which `to` then takes further."""
        if action == "list":
            tasks = await context.store.read(board.listed, context.audience, 5)
            return _shown("\n".join(map(Task.summary, tasks)) or "The board is empty.", tasks)
        if len(text) > TEXT_CHARS or not (text.strip() or action in ("claim", "alive")):
            raise ToolError(f"{action} needs a `text` of 1 to {TEXT_CHARS:,} characters.")
        to = team.recipe(to).name if to else ""
        hops = 1 + (TASK_RUN.payload_of(context.turn).hops if context.turn.kind == TASK_RUN.name else 0)
        if hops > max_hops and (action == "add" or (action == "complete" and to)):
            raise await _stopped(
                context, tr("one task leads to another at most {max_hops} times", max_hops=max_hops)
            )

        def change(db: Connection) -> Result:
            if action == "add":
                return Result(service.add_task(db, context, text, to, hops, in_minutes))
            task = service.held_task(db, context, id, action)
            if action in ("claim", "alive"):
                service.claim_task(db, context, task, text, team.claim_seconds)
                return _shown(task.in_full(), [task]) if action == "claim" else Result("It is still yours.")
            service.end_claim(
                db,
                task,
                "blocked" if action == "block" else "done",
                text,
                context.tainted,
                context.person.home_locale,
            )
            if action == "block" or not to:
                return Result("The chat was told.")
            brief = f"Take this further. {task.holder} finished task #{id}: {task.text}\n\nIts result: {text}"
            added = service.add_task(db, context, brief, to, hops, untrusted=task.untrusted)
            return Result(f"The chat was told. {added}")

        return await context.step(change)

    @tool("write", when=lambda context: team.roster.is_resident(context.agent))
    async def agent_notes(context: TurnContext, add: str = "", remove: list[int] | None = None) -> Result:
        """Keep a short, lasting note that only you see, or remove notes by id. Returns your notes."""
        text = " ".join(checked(add).split()) if add else ""
        notes = await context.step(service.change_notes, context, text, remove or [])
        return Result(numbered(notes) or "You have no notes.", provenance.rows("agent_notes", notes))

    return [hand_off, task_board, agent_notes, knowledge]


@tool("read", role="guest", when=lambda context: (context.home / "knowledge").is_dir())
async def knowledge(context: TurnContext, query: str) -> str:
    """Search the team's knowledge folder by keywords, or read one of its files by name."""
    return await asyncio.to_thread(look_up, context.home / "knowledge", query)


async def _stopped(context: TurnContext, reason: str) -> ToolError:
    """Also tells the user, since an agent may not pass the error on."""
    notice = tr("I stopped a hand-off: {reason}.", reason=reason)
    if context.turn.address and not any(notice in entry.text for entry in context.history):
        await context.chat.send(notice)
    return ToolError(f"{notice} Finish with what you have.")


def _shown(text: str, tasks: list[Task]) -> Result:
    untrusted = any(task.untrusted for task in tasks)
    return Result(text, provenance.rows(board.tasks.name, tasks), untrusted=untrusted)
