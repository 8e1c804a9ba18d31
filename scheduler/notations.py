"""Schedules in the notations of machines: a crontab line, an ISO time, and the forms that are stored."""

import re
from datetime import datetime

from cronsim import CronSimError

from i18n import tr
from scheduler.grammar.questions import EXAMPLES
from scheduler.schedules import LONGEST_WAIT, SHORTEST_INTERVAL, Cron, Every, Once, Schedule, stored
from scheduler.zones import ScheduleError, find_zone, known_zone

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
QUOTES = "'\"`“”‘’"
LONGEST_NOTATION = 400
CRONTAB = r"(?:[\d*,/-]+\s+){2}[\d*,/?lL-]+\s+\S+\s+\S+?"
ISO_WITH_SECONDS = r"\d{4}-\d\d-\d\d[tT ]\d\d:\d\d:[\d.]+(?:[zZ]|[+-][\d:]+)?"  # the grammar reads the others
STORED_INTERVAL = r"every [1-9]\d{0,9}[dhms](?: from \d{4}-\S+T\S+)?(?: until \d{4}-\S+T\S+)?"
IN_A_SENTENCE = rf"[{QUOTES}]?(@[a-z]+|{ISO_WITH_SECONDS}|{CRONTAB})[{QUOTES},:]?"


def find(sentence: str, zone: str, now: float) -> tuple[Schedule, str] | None:
    """One that opens or closes a sentence, and the rest. What follows five crontab fields is text."""
    text = re.sub(r"(?i)^\s*(me|us)\s+", "", sentence).strip()
    candidates = []
    if opening := re.match(rf"{IN_A_SENTENCE}(?:\s+|$)", text[:LONGEST_NOTATION]):
        candidates.append((opening[1], text[opening.end() :]))
    if closing := re.search(rf"\s+{IN_A_SENTENCE}$", text[-LONGEST_NOTATION:]):
        candidates.append((closing[1], text[: -len(closing[0])]))
    if text.startswith("FREQ=") or re.fullmatch(STORED_INTERVAL, text):
        candidates.append((text, ""))
    for phrase, rest in candidates:
        is_words = re.fullmatch(CRONTAB, phrase) and "*" not in phrase  # "15 03 2027 call mum"
        if not is_words and (schedule := read(phrase, zone, now)):
            return schedule, re.sub(r"(?i)^(to|that|-) ", "", rest)
    return None


def read(text: str, zone: str, now: float) -> Schedule | None:
    phrase = " ".join(text.strip().strip(QUOTES).replace("–", "-").split())
    zone = zone and find_zone(zone).key
    if phrase.startswith("FREQ="):
        return stored(phrase, zone or "UTC")
    if re.fullmatch(STORED_INTERVAL, phrase):  # such as the heartbeat's, for which the grammar stays unloaded
        every = stored(phrase, zone or "UTC")
        return (
            every if isinstance(every, Every) and SHORTEST_INTERVAL <= every.seconds <= LONGEST_WAIT else None
        )
    phrase = NICKNAMES.get(phrase.lower(), phrase.lower())
    return _iso(phrase, zone, now) or _crontab(phrase, zone, now)


def _iso(phrase: str, zone: str, now: float) -> Schedule | None:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d[\d:.,]*(z|[+-][\d:]+)?", phrase):
        return None
    try:
        moment = datetime.fromisoformat(phrase.upper())
    except ValueError as error:
        raise ScheduleError(
            tr(
                "{upper!r} is not a time ({error}). {examples}",
                upper=phrase.upper(),
                error=error,
                examples=tr(EXAMPLES),
            )
        ) from None
    if not 1971 < moment.year < 1970 + (now + LONGEST_WAIT) / 31_556_952:
        raise ScheduleError(
            tr(
                "The year {year} is not within the next 50. {examples}",
                year=moment.year,
                examples=tr(EXAMPLES),
            )
        )
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=find_zone(known_zone(zone)))
    return Once(moment.timestamp(), zone or "UTC")


def _crontab(phrase: str, zone: str, now: float) -> Schedule | None:
    fields = phrase.replace("?", "*").split()
    if len(fields) not in (5, 6) or not all(re.fullmatch(r"[\d*,/-]+", field) for field in fields[:2]):
        return None
    if len(fields) == 6:
        if not re.fullmatch(r"[\d*,/#-]+|(sun|mon|tue|wed|thu|fri|sat)([,#-].*)?", fields[5]):
            return None
        if not re.fullmatch("0+", fields.pop(0)):
            raise ScheduleError(
                tr(
                    "{phrase!r} has six fields, so it counts seconds, and the limit is once a minute. A "
                    "crontab line has five, like '0 9 * * 1-5'.",
                    phrase=phrase,
                )
            )
    line = re.sub(r"-sun\b", "-7", " ".join(fields))
    example = tr("The fields are minute, hour, day, month and weekday, like '0 9 * * 1-5'.")
    try:
        if Cron(line, zone or "UTC").after(now) is None:
            raise ScheduleError(tr("{phrase!r} never comes. {example}", phrase=phrase, example=example))
    except CronSimError as error:
        reason = str(error).lower()
        if "day-of-month" in reason and fields[2] in ("30", "31"):
            reason = tr("that month has no such day, so it never comes")
        raise ScheduleError(
            tr(
                "{phrase!r} is not a crontab line: {reason}. {example}",
                phrase=phrase,
                reason=reason,
                example=example,
            )
        ) from None
    hourly = fields[1:] == ["*"] * 4  # so it needs no zone
    return Cron(line, (zone or "UTC") if hourly else known_zone(zone))
