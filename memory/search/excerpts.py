"""Shows a found message on one line."""

import re
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from memory.search.hits import Message
from memory.search.query import Query

MOST_PLACES = 200


def excerpt(text: str, query: Query, length: int) -> str:
    """The text on one line; of a long one, the part with the most of the query's terms."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    starts = (query.stems.get(term, term)[:5] for term in query.terms)
    wanted = "|".join(rf"\b{start}" if start.isascii() else re.escape(start) for start in starts)
    matches = islice(re.finditer(wanted, text, re.IGNORECASE), MOST_PLACES) if wanted else ()
    places = [(match.start(), match[0].lower()) for match in matches]
    lead = length // 4

    def terms_from(start: int) -> int:
        return len({term for place, term in places if start <= place < start + length - 2 * lead})

    best = max((place for place, _ in places), key=terms_from, default=0)
    start = max(0, min(best - lead, len(text) - length))
    return f"{'…' * bool(start)}{text[start : start + length].strip()}{'…' * (start + length < len(text))}"


def heading(message: Message, zone: str) -> str:
    """When and who. Without a zone, the time is in UTC."""
    return (
        f"{datetime.fromtimestamp(message.time, ZoneInfo(zone or 'UTC')):%Y-%m-%d %H:%M} {speaker(message)}"
    )


def speaker(message: Message) -> str:
    return " ".join(message.sender.split()) or ("Mynah" if message.role == "assistant" else "User")
