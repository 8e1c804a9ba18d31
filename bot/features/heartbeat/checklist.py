"""Plain-language checks: the kind of job that has a model carry them out, and `HEARTBEAT.md`."""

import hashlib
import re
import time
from pathlib import Path

from sqlalchemy import Connection

from agent.conversation import Profile
from bot.app import App
from bot.features.jobs.service import JobKind, Occurrence, require_text
from bot.gateway.turns import Reply
from i18n import english
from memory import text_files
from memory.lazy import lazy_imports, lazy_pattern
from memory.scopes import OPERATOR
from memory.work import checks, jobs
from memory.work.checks import Check
from memory.work.jobs import Job
from scheduler import jobs as scheduled
from scheduler.config import HeartbeatConfig, JobsConfig
from scheduler.zones import ScheduleError

with lazy_imports():
    from scheduler import phrases

FILE = "HEARTBEAT.md"
LONGEST_LIST = 8000  # characters; all of it is sent at each run
TOO_LONG = english(
    "It has more than {longest_list:,} characters of checks; shorten it.", longest_list=LONGEST_LIST
)
CHECKER = "You run unattended checks. Only look: change nothing, and send nothing."
CHECK_STEPS = 12

_NOT_PROSE = lazy_pattern(r"(?s)\A\s*---\n.*?\n---(?:\n|\Z)|<!--.*?(?:-->|\Z)")
_BULLET = lazy_pattern(r"(?:[-*+•–]|\d+[.)])(?:\s+|$)(?:\[(?P<box>[ xX]?)\]\s*)?")
_DECORATION = lazy_pattern(r"#.*|```\w*|[-=*_ ]{3,}")
_ANSWER = lazy_pattern(r"[\s*_#>-]*(?:check |item )?(\d{1,4})[*_]*\s*[:.)–-][*_]*\s+(.+)", re.IGNORECASE)
_WELL = lazy_pattern(
    r"\W*(ok|okay|fine|all (is )?(well|good|fine)|silent|no_reply|heartbeat_ok)\W*", re.IGNORECASE
)


def read(path: Path) -> list[str]:
    """The items of a file, or none if there is no file."""
    try:
        if path.stat().st_size > 100 * LONGEST_LIST:
            raise ScheduleError(TOO_LONG)
        return items(text_files.read_text(path))
    except FileNotFoundError:
        return []
    except UnicodeError:
        raise ScheduleError(english("It is not a text file.")) from None
    except OSError as error:
        raise ScheduleError(english("It cannot be read: {strerror}.", strerror=error.strerror)) from None


def items(markdown: str) -> list[str]:
    """Each list item or paragraph is a check. Headings, comments and ticked boxes are not."""
    found: list[list[str]] = []
    depth: int | None = None  # how far the open item is indented; -1 for a paragraph
    ticked: set[int] = set()
    text = "\n".join(line.rstrip() for line in markdown.replace("\0", "").expandtabs(4).splitlines())
    for line in _NOT_PROSE.sub("", text).splitlines():
        words = " ".join(line.split())
        indent = len(line) - len(line.lstrip())
        bullet = _BULLET.match(words)
        if _DECORATION.fullmatch(words) or (not words and depth == -1):
            depth = None
        elif depth is not None and (not bullet or 0 <= depth < indent) and (indent or found[-1][-1]):
            found[-1].append(words)
        elif depth is not None and not words:
            continue
        elif words:
            if bullet and (bullet["box"] or "").lower() == "x":
                ticked.add(len(found))
            found.append([words[bullet.end() :] if bullet else words])
            depth = indent if bullet else -1
    joined = (" ".join(filter(None, lines)) for n, lines in enumerate(found) if n not in ticked)
    unique = list(dict.fromkeys(filter(None, joined)))
    if sum(map(len, unique)) > LONGEST_LIST:
        raise ScheduleError(TOO_LONG)
    return unique


def prompt(job: Job) -> str:
    numbered = "\n".join(f"{n}. {item}" for n, item in enumerate(job.text.splitlines(), 1))
    return (
        f"Carry out these checks now.\n{numbered}\n\n"
        "If none needs attention, reply only [SILENT]. Otherwise write one line for each that does, or that "
        "you could not carry out: its number, a colon, and what you found."
    )


def findings(job: Job, answer: str) -> list[Check]:
    """How each item stands, given the model's answer, which is empty if it kept silent.

    A check is known by its text and never by the wording of its fault, which a model varies.
    """
    titles = job.text.splitlines()
    faults: dict[int, str] = {}
    for line in answer.splitlines():
        if (match := _ANSWER.fullmatch(line)) and 1 <= int(match[1]) <= len(titles):
            faults[int(match[1]) - 1] = match[2]
    # An answer without numbers is still heard: it counts against the only item, or the list as a whole.
    if len(titles) > 1:
        titles.append(job.name or english("The checklist"))
    if not faults:
        faults[len(titles) - 1] = answer
    return [
        Check(
            key=f"{job.lane}:{hashlib.sha256(title.encode()).hexdigest()[:12]}",
            title=title if len(title) <= 80 else f"{title[:79]}…",
            fault="" if _WELL.fullmatch(faults.get(n, "")) else faults.get(n, "").strip()[:1000],
            scope=job.scope,
            author=job.author,
            address=job.address,
        )
        for n, title in enumerate(titles)
    ]


async def _run(occurrence: Occurrence[None]) -> Reply:
    """It only stores each item's state; the heartbeat's next round decides whom to tell."""
    job = occurrence.job
    profile = Profile(persona=CHECKER, model=job.model, steps=CHECK_STEPS, recall=False, searchable=False)
    responder = occurrence.app.responder
    answer = await responder.answer_prompt(
        occurrence.run, prompt(job), profile, purpose="heartbeat", job=job.id
    )

    def store(db: Connection) -> None:
        if (current := jobs.get(db, job.id)) and current.text == job.text and current.state == "active":
            checks.save(db, findings(job, answer.text), time.time(), job.id)

    return Reply(store=store)


# A missed run is not reported, as the next one finds all that it would have.
CHECK = JobKind(
    "check",
    _run,
    label=english("Check"),
    needs=("/heartbeat", "web_extract", "schedule_task"),  # it is a task, and one that watches the web
    validate=require_text,
    if_late="skip",
)


async def follow_file(app: App, config: HeartbeatConfig, now: float) -> list[Check]:
    """Keep the job that runs the file's checks in step with the file. An unusable file is a fault."""
    path = app.home / FILE
    job = await app.store.read(jobs.with_key, FILE)
    if job is None and not path.exists():
        return []
    try:
        text = "\n".join(read(path))
    except ScheduleError as error:
        return [Check("file", FILE, str(error))]
    zone = app.settings("jobs", JobsConfig).usual_zone
    schedule = str(phrases.parse(config.schedule, zone, now))
    wanted = {"text": text, "schedule": schedule, "zone": zone, "model": config.model}
    outdated = any(getattr(job, name) != value for name, value in wanted.items()) if job else bool(text)
    if outdated:
        await app.store.write(_replace_job, wanted, now)
    return [Check("file", FILE)]


def _replace_job(db: Connection, wanted: dict[str, str], now: float) -> None:
    job = jobs.with_key(db, FILE)
    if not wanted["text"]:
        if job:
            scheduled.delete(db, job)
        return
    if job:  # it keeps its id, and so its items keep their state
        jobs.change(db, job, state="paused", **wanted)
        scheduled.resume(db, job, now)
    else:
        job = CHECK.job(scope=OPERATOR, author=OPERATOR, name=FILE, key=FILE, **wanted)
        scheduled.add(db, job, now)
    scheduled.run_now(db, job, now)
