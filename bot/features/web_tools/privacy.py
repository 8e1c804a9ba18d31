"""Whether an address that a model composed, with nobody watching, spells out something private.

It finds plain words and long codes. Only the choice of hosts guards against a model that disguises them.
"""

import re
from urllib.parse import unquote_plus

from agent import prompt
from agent.context import TurnContext

LONGEST = 600
LONGEST_WORD = 24
SKILL_INDEX = re.compile(r"^# Skills\n.*?(?=^# |\Z)", re.M | re.S)
WORD = re.compile(r"[a-z]{4,}|\d{5,}|[^\W\x00-\x7f]{2,}")
USUAL = (
    "forecast weather daily hourly weekly current today tomorrow days date time zone timezone start "
    "temperature rain wind format units metric lang language search query name city location count page news"
)


def holds_private_words(url: str, context: TurnContext) -> bool:
    composed = unquote_plus(url.partition("://")[2]).casefold()
    if len(url) > LONGEST or re.search(rf"[^\W_]{{{LONGEST_WORD + 1}}}", composed):
        return True
    private = _words(SKILL_INDEX.sub("", context.epoch.system if context.epoch else ""))
    private |= _words(context.summary.text if context.summary else "")
    public = _words(f"{USUAL} {prompt.PERSONA} {prompt.RULES} {composed.partition('/')[0]}")
    written: set[str] = set()  # a result may only echo these
    for entry in context.history:
        private |= _words(entry.detail.notes)
        if entry.role == "assistant":
            written |= _words(" ".join(call.arguments for call in entry.detail.tool_calls))
        elif entry.role == "user" and not context.opened_by_model:
            public |= _words(f"{entry.text} {entry.detail.context}")
        elif entry.sender.startswith("web_"):
            public |= _words(entry.text) - written
        elif entry.role == "tool":
            private |= _words(entry.text)
    return not (private - public).isdisjoint(_words(composed))


def _words(text: str) -> set[str]:
    return set(WORD.findall(text.casefold()))
