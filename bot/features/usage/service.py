"""Today's spending, and raising its caps."""

from sqlalchemy import Connection

from agent.models.caps import WARN_AT, Caps
from bot.access import Principal
from bot.errors import UserError
from i18n import tr, tr_noop
from memory.identity import audit
from memory.models import usage
from memory.models.usage import Total


def todays_totals(db: Connection, caps: Caps) -> list[Total]:
    """The whole install's first, then those that are nearest to their caps."""
    today = usage.today()
    totals = usage.all_totals(db, today) or [Total(today, usage.INSTALL)]
    return sorted(totals, key=lambda total: (total.account != usage.INSTALL, -caps.share(total)))


def raise_caps(db: Connection, actor: Principal, caps: Caps, account: str | None = None) -> list[Total]:
    """Add a day's allowance to each cap that is nearly reached, or only to this account's if it is."""
    actor.require("admin")
    near = [t for t in todays_totals(db, caps) if caps.is_near(t) and account in (None, t.account)]
    if not near:
        text = (
            tr_noop("No cap has passed {percent}% today.")
            if account is None
            else tr_noop("No such cap has passed {percent}% today.")
        )
        raise UserError(tr(text, percent=WARN_AT))
    for total in near:
        caps.raise_cap(db, total)
        audit.record(db, actor.id, "budget", f"raised for {total.account}")
    return near


def reset_cap(db: Connection, actor: Principal, total: Total) -> None:
    """Take back all of today's raises."""
    actor.require("admin")
    usage.withdraw_allowances(db, total)
    audit.record(db, actor.id, "budget", f"lowered for {total.account}")
