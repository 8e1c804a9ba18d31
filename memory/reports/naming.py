"""Puts names in place of the numbers that the audit log and the budgets store."""

import re
from collections.abc import Mapping

from sqlalchemy import Connection, select

from memory.identity.audit import Action
from memory.knowledge.skills import skills, versions
from memory.models import usage
from memory.work import jobs

_OWNER = re.compile(r"\b(person|room|scope|guests)[ :](\d+)\b")
_JOB_CAP = re.compile(r"\bjob:(\d+)$")
_VERB_AND_NUMBER = re.compile(r"(?<= )(\d{1,18})$")


def with_owners(detail: str, owners: Mapping[int, str]) -> str:
    """Names people and rooms, which any admin may know."""

    def name(match: re.Match[str]) -> str:
        if not (owner := owners.get(int(match[2]))):
            return match[0]
        return f"the guests of {owner}" if match[1] == "guests" else owner

    return _OWNER.sub(name, detail)


def of_action(db: Connection, action: Action, owners: Mapping[int, str]) -> str:
    """For the operator alone, as it also names jobs and skills."""
    if match := _JOB_CAP.search(action.detail):
        title = _job(db, int(match[1]), action.time)
    elif action.action in ("job", "skill") and (match := _VERB_AND_NUMBER.search(action.detail)):
        title = (_job if action.action == "job" else _skill)(db, int(match[1]), action.time)
    else:
        return with_owners(action.detail, owners)
    return f"{action.detail[: match.start()]}“{title}”" if title else action.detail


def of_account(db: Connection, account: str) -> str:
    """A budget's owner, for the operator."""
    match = _JOB_CAP.fullmatch(account)
    job = jobs.get(db, int(match[1])) if match else None
    return f"Job “{job.title or job.label}”" if job else usage.account_name(db, account)


def _job(db: Connection, number: int, then: float) -> str | None:
    """A deleted row's number is given out again, so one that is newer than the action is another."""
    job = jobs.get(db, number)
    return job.title if job and job.created <= then else None


def _skill(db: Connection, number: int, then: float) -> str | None:
    existed = select(versions.c.id).where(versions.c.skill == number, versions.c.time <= then).exists()
    name: str | None = db.scalar(select(skills.c.name).where(skills.c.id == number, existed))
    return name
