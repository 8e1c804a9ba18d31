"""`/compact` and `/context`."""

from collections import Counter
from dataclasses import dataclass

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.models.tokens import estimate_tokens, tool_tokens
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.compaction import plan
from bot.features.compaction.engine import Request, Summariser
from bot.features.compaction.plan import TokenBudget
from bot.features.compaction.state import load_state
from bot.gateway.turns import Reply
from i18n import tr, tr_noop, tr_plural
from memory import sessions
from memory.sessions import Session

PARTS = {
    "user": tr_noop("People's messages and recalled notes"),
    "assistant": tr_noop("Replies"),
    "tool": tr_noop("Tool results"),
}


@dataclass
class Prompt:
    context: TurnContext
    session: Session
    fixed: dict[str, int]  # the tokens of each part that is not history
    budget: TokenBudget


async def _measure(call: Call[App]) -> Prompt:
    context, _ = await call.app.responder.open_context(call.run, call.lane)
    session = await call.app.store.read(sessions.get, context.session)
    assert session
    choice = await context.models.chat_choice(session.settings, context.spender)
    context.model = choice.model if choice else ""
    capabilities = await context.models.capabilities(context.model)
    tools = call.app.agent.toolbox.offered(context) if capabilities.tools else []
    fixed = {
        tr("Instructions and pinned memory"): estimate_tokens(session.epoch.system) if session.epoch else 0,
        tr_plural("{count} tool", "{count} tools", len(tools)): sum(tool_tokens(tool.spec) for tool in tools),
    }
    return Prompt(context, session, fixed, TokenBudget(capabilities.context, sum(fixed.values())))


async def compact(engine: Summariser, call: Call[App]) -> Reply:
    if call.app.agent.compactor is not engine:
        raise UserError(tr("A plugin handles compaction here, so /compact is not available."))
    prompt = await _measure(call)
    request = Request(call.run.turn, prompt.session.id, prompt.budget, prompt.context.spender, asked=True)
    if made := await engine.compact(request):
        text = tr(
            "The prompt went from about {before:,} to {after:,} tokens. Nothing is deleted.",
            before=made.before,
            after=made.after,
        )
        return Reply(text)
    return Reply(
        request.failure or tr("There is too little here to summarise."), failed=bool(request.failure)
    )


async def show_context(call: Call[App]) -> str:
    prompt = await _measure(call)
    session = prompt.session
    budget = prompt.budget
    parts = Counter(prompt.fixed)
    if session.summary:
        parts[tr("Summary of earlier messages")] = plan.summary_tokens(session.summary)
    if state := await call.app.store.read(load_state, session.id):
        epoch_after = session.epoch.after if session.epoch else None
        for entry in state.head + state.rest:
            parts[tr(PARTS[entry.role])] += plan.entry_tokens(entry, epoch_after)
    model = escape_markdown(call.app.models.endpoint(prompt.context.model).label)
    total = parts.total()
    lines = [f"- {name}: {tokens:,}" for name, tokens in parts.items() if tokens]
    heading = tr(
        "About {total:,} of {window:,} tokens ({share:.0%}) for {model}:",
        total=total,
        window=budget.window,
        share=total / budget.window,
        model=model,
    )
    threshold = tr("Older messages are summarised above {tokens:,}.", tokens=budget.fixed + budget.history)
    return "\n".join([heading, "", *lines, "", threshold])
