"""Search in chat: `/search`, the model's tool, automatic recall, and the indexing behind them."""

from adapters.markdown import escape_markdown
from agent.recall import Recall
from agent.tools.session_search import session_search_tool
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.answering import open_context
from bot.gateway.turns import Reply
from memory.search.excerpts import excerpt, heading
from memory.search.query import Query

HITS = 8
LENGTH = 240
LEAST_RELEVANCE = 0.05


async def search(call: Call) -> Reply:
    if not call.argument:
        raise UserError("Say what to look for, as in `/search dentist`.")
    _, chat = await open_context(call.run, call.lane)
    hits = await call.app.searcher.messages(
        await chat.searchable(), call.argument, HITS, least=LEAST_RELEVANCE
    )
    query, lines = Query(call.argument), []
    for hit in hits:
        where = "" if hit.scope in call.audience.scopes else ", in a group"
        title, text = heading(hit, call.person.timezone) + where, excerpt(hit.text, query, LENGTH)
        lines.append(f"- **{escape_markdown(title)}**: {escape_markdown(text)}")
    return Reply("\n".join(lines) or "Nothing was found.", sources=[hit.source for hit in hits])


def install(app: App) -> None:
    app.commands.add("search", "Search earlier messages", search, usage="WORDS", role="guest")
    app.agent.toolbox.add(session_search_tool(app.searcher))
    if app.memory.recall_tokens:
        # First, so that the other recallers find the message's vector at hand.
        app.agent.recallers.insert(0, Recall(app.searcher, app.memory))
    if app.searcher.embedder:
        app.chores.append(app.searcher.run)
