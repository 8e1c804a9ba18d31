"""Search in chat: `/search`, the model's tool, automatic recall, and the indexing behind them."""

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.search.recall import Recall
from bot.features.search.tools import session_search_tool
from bot.gateway.turns import Reply
from bot.services import Runs, Service
from i18n import tr, tr_noop
from memory.search.excerpts import excerpt, heading
from memory.search.query import Query

HITS = 8
LENGTH = 240
LEAST_RELEVANCE = 0.05


async def search(call: Call[App]) -> Reply:
    if not call.argument:
        raise UserError(tr("Say what to look for, as in `/search dentist`."))
    _, chat = await call.app.responder.open_context(call.run, call.lane)
    audience = await chat.searchable()
    hits = await call.app.searcher.messages(audience, call.argument, HITS, least=LEAST_RELEVANCE)
    query = Query(call.argument)
    lines = []
    for hit in hits:
        title = heading(hit, call.person.timezone)
        if hit.scope not in call.audience.scopes:
            title = tr("{heading}, in a group", heading=title)
        text = excerpt(hit.text, query, LENGTH)
        lines.append(f"- **{escape_markdown(title)}**: {escape_markdown(text)}")
    return Reply("\n".join(lines) or tr("Nothing was found."), sources=[hit.source for hit in hits])


def install(app: App) -> None:
    app.commands.add(
        "search", tr_noop("Search earlier messages"), search, usage=tr_noop("WORDS"), role="guest"
    )
    app.agent.toolbox.add(session_search_tool(app.searcher))
    if app.memory_config.recall_tokens:
        app.agent.recallers.append(Recall(app.searcher, app.memory_config))
    if app.searcher.embedder:
        app.services.append(Service(app.searcher.run, Runs.ALSO_IN_CHAT))
