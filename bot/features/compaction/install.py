"""Compaction in the background, `/compact` and `/context`."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec import Struct

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.models.tokens import estimate_tokens, tool_tokens
from agent.models.types import Spender
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.capture import service as capture
from bot.features.compaction import plan
from bot.features.compaction.engine import Job, Summariser
from bot.features.compaction.plan import TokenBudget
from bot.features.compaction.state import load_state
from bot.gateway.turns import Reply, Run
from memory import inbox, outbox, sessions
from memory.outbox import OutboxMessage
from memory.sessions import Session
from memory.transcripts import Entry

KIND = "compaction"
PARTS = {"user": "People's messages and recalled notes", "assistant": "Replies", "tool": "Tool results"}


class Order(Struct):
    """The payload of a background round."""

    session: int
    room: TokenBudget
    spender: Spender
    address: str


async def queue_round(engine: Summariser, context: TurnContext, entries: list[Entry]) -> None:
    """Only after the reply: on a server with one slot, the summary would hold it up."""
    if room := engine.due.pop(context.session, None):
        ended = context.turn
        order = msgspec.to_builtins(Order(context.session, room, context.spender, ended.address))
        turn = inbox.background(KIND, context.session, ended.id, ended.scope, ended.author, **order)
        await context.store.write(inbox.add, turn)


async def save_facts(app: App, session: Session, leaving: list[Entry]) -> None:
    """Have the messages reviewed for lasting facts now, instead of when the chat next pauses."""
    review = inbox.background(capture.KIND, session.scope, f"before {leaving[-1].id}", session.scope)
    await app.store.write(inbox.add, review)


async def run_round(engine: Summariser, run: Run) -> Reply:
    order = msgspec.convert(run.turn.payload, Order)

    async def tell(text: str) -> None:
        await run.step(
            outbox.add, OutboxMessage(address=order.address, text=text, scope=run.turn.scope, bulk=True)
        )

    await engine.compact(
        Job(turn=run.turn, session=order.session, room=order.room, spender=order.spender, tell=tell)
    )
    return Reply()


@dataclass
class Prompt:
    context: TurnContext
    session: Session
    fixed: dict[str, int]  # the tokens of each part that is not history
    room: TokenBudget


async def _measure(call: Call[App]) -> Prompt:
    context, _ = await call.app.responder.open_context(call.run, call.lane)
    session = await call.app.store.read(sessions.get, context.session)
    assert session
    choice = await context.models.chat_choice(session.settings, context.spender)
    context.model = choice.model if choice else ""
    facts = await context.models.capabilities(context.model)
    tools = call.app.agent.toolbox.offered(context) if facts.tools else []
    fixed = {
        "Instructions and pinned memory": estimate_tokens(session.epoch.system) if session.epoch else 0,
        f"{len(tools)} tools": sum(tool_tokens(tool.spec) for tool in tools),
    }
    return Prompt(context, session, fixed, TokenBudget(facts.context, sum(fixed.values())))


async def compact(engine: Summariser, call: Call[App]) -> Reply:
    if call.app.agent.compactor is not engine:
        raise UserError("A plugin handles compaction here, so /compact is not available.")
    prompt = await _measure(call)
    failures: list[str] = []

    async def tell(text: str) -> None:
        failures.append(text)

    turn, spender = call.run.turn, prompt.context.spender
    job = Job(turn=turn, session=prompt.session.id, room=prompt.room, spender=spender, tell=tell, asked=True)
    if made := await engine.compact(job):
        return Reply(
            f"The prompt went from about {made.before:,} to {made.after:,} tokens. Nothing is deleted."
        )
    return Reply(failures[0], failed=True) if failures else Reply("There is too little here to summarise.")


async def show_context(call: Call[App]) -> str:
    prompt = await _measure(call)
    session, room, parts = prompt.session, prompt.room, Counter(prompt.fixed)
    if session.summary:
        parts["Summary of earlier messages"] = plan.summary_tokens(session.summary)
    if state := await call.app.store.read(load_state, session.id):
        epoch_after = session.epoch.after if session.epoch else None
        for entry in state.head + state.rest:
            parts[PARTS[entry.role]] += plan.entry_tokens(entry, epoch_after)
    model, total = escape_markdown(call.app.models.endpoint(prompt.context.model).label), parts.total()
    lines = [f"- {name}: {tokens:,}" for name, tokens in parts.items() if tokens]
    heading = f"About {total:,} of {room.window:,} tokens ({total / room.window:.0%}) for {model}:"
    return "\n".join(
        [heading, "", *lines, "", f"Older messages are summarised above {room.fixed + room.history:,}."]
    )


def install(app: App) -> None:
    app.agent.compactor = engine = Summariser(app.store, app.models, app.agent.hooks)
    app.agent.hooks.add("agent_end", partial(queue_round, engine))
    if app.memory_config.capture:
        app.agent.hooks.add("before_compaction", partial(save_facts, app))
    app.handlers[KIND] = partial(run_round, engine)
    app.commands.add("compact", "Summarise the older messages now", partial(compact, engine), in_order=True)
    app.commands.add("context", "Show what fills the prompt", show_context, immediate=True)
