"""When opening an address needs approval. The browser follows the same rule."""

import re

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.sandbox.hosts import host_of
from agent.tools.base import Approval, Arguments
from bot.features.web_tools.privacy import holds_private_words
from i18n import english

MAX_URL = 8000
# The model cannot author these tools' results, as it can a command's output or a file.
OUTSIDE_TOOLS = ("web_", "browser_", "mcp_")
# No page's author can read what these are asked, so a run that cannot ask a person may use them.
WEATHER_SERVICES = (
    "wttr.in",
    "api.open-meteo.com",
    "geocoding-api.open-meteo.com",
    "api.weather.gov",
    "api.met.no",
    "api.brightsky.dev",
)
QUESTION = english("May I open this address, which tells {host} all that I have written in it?")


def url_approval(context: TurnContext, arguments: Arguments) -> Approval | None:
    """A page can talk the model into putting private words in an address, so a composed one asks first."""
    url = with_scheme(arguments["url"])
    if len(url) > MAX_URL or not context.tainted or _is_given(url, context):
        return None
    host = re.split(r"[/?#\\]", url.partition("://")[2])[0].lower()
    needs: tuple[str, ...] = ()
    name = host_of(url)
    is_plain = name == re.sub(r":\d+$", "", host)  # or a browser might read another host in it
    if (
        name
        and is_plain
        and (context.scheduled or context.delegated)
        and not holds_private_words(url, context)
    ):
        if host in WEATHER_SERVICES:
            return None
        needs = (name,)
    question = QUESTION.format(host=escape_markdown(name if name and is_plain else host))
    return Approval(url, question, grant=f"web:{host}", needs=needs)


def _is_given(url: str, context: TurnContext) -> bool:
    """Whether the whole address came from a person or a result, and not from the model itself."""
    bare = url.partition("://")[2].partition("#")[0].removesuffix("/")
    whole = re.compile(rf"(?<![\w.@-]){re.escape(bare)}/?(?![\w/%=&@-]|[.?:]\w)", re.ASCII)
    tainted = bool(context.summary and context.summary.untrusted)
    composed = False  # once the model has written it, any result may be an echo
    for entry in context.history:
        if entry.role == "assistant":
            composed |= tainted and any(bare in call.arguments for call in entry.detail.tool_calls)
            continue
        tainted |= entry.detail.untrusted
        if entry.role == "user":
            counts = not context.opened_by_model
        else:
            counts = entry.sender.startswith(OUTSIDE_TOOLS) and not (composed or entry.detail.failed)
        text = f"{entry.text}\n{entry.detail.context}"
        if (counts or not tainted) and bare in text and whole.search(text):
            return True
    return False


def with_scheme(url: str) -> str:
    url = url.strip()
    return url if re.match(r"[A-Za-z][\w+.-]*://", url) else f"https://{url}"
