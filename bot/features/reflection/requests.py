"""What the admins are told of a failure in somebody else's chat.

The model's advice was written with that chat's words before it, so it is never passed on. A request is a
fixed sentence, with the tool's name and at most the name of what is missing.
"""

import re
from collections.abc import Sequence

from sqlalchemy import Connection, exists, select

from bot.features.reflection.lessons import Group
from i18n import english
from memory.transcripts import messages

HEADING = english("**My tools need an admin**")
INSTALL = english("- `{tool}` failed because `{name}` is missing. Please install it.")
SET = english("- `{tool}` failed because `{name}` is not set. Please set it.")
UNNAMED = english(
    "- `{tool}` failed in a way that I cannot mend. The dashboard's Failures page has the details."
)
_NAMED = {
    INSTALL: re.compile(r"[Ii]nstall `?([a-z][a-z0-9.+_-]{0,38}[a-z0-9+])`?\.?"),
    SET: re.compile(r"[Ss]et `?([A-Z][A-Z0-9]{0,20}(?:_[A-Z0-9]{1,20}){1,4})`?\.?"),
}
_MISSING = re.compile(r"(?i)no module|not (?:found|installed|set|available)|missing|cannot find|unbound")


def for_admins(db: Connection, groups: Sequence[Group]) -> str:
    """Empty if none of the groups needs an admin."""
    lines = dict.fromkeys(_request(db, found) for found in groups if found.needs_admin)
    return "\n".join([HEADING, "", *lines]) if lines else ""


def _request(db: Connection, found: Group) -> str:
    """Outside text gets no say in what an admin installs."""
    failure = found.new[0]
    if failure.trusted and _MISSING.search(failure.error):
        for sentence, pattern in _NAMED.items():
            if (named := pattern.fullmatch(found.for_person)) and not _was_said(db, failure.scope, named[1]):
                return sentence.format(tool=failure.tool, name=named[1])
    return UNNAMED.format(tool=failure.tool)


def _was_said(db: Connection, scope: int, word: str) -> bool:
    said = messages.c.scope == scope, messages.c.role == "user"
    return bool(db.scalar(select(exists().where(*said, messages.c.text.icontains(word, autoescape=True)))))
