"""`/usage` and `/budget`: what has been spent, and how near the caps are."""

from collections.abc import Sequence

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import FOR_ADMINS, Call
from bot.errors import UserError
from bot.features.usage import service
from bot.gateway.turns import Reply
from memory.models import reservations, usage
from memory.models.usage import ReportRow, Total

SHOWN = 15


def _summed(lines: Sequence[ReportRow]) -> str:
    if not lines:
        return "nothing"
    total = usage.summed(lines)
    price = f"${total.cost:,.2f}"
    if total.unpriced:
        price = f"{price} or more" if total.cost else "price unknown"
    tokens = f"{total.input:,} tokens in ({total.cached:,} cached), {total.output:,} out"
    return f"{total.calls:,} call(s), {tokens}, {price}"


async def show_usage(call: Call[App]) -> str:
    budget = call.app.models.budget
    today = usage.today()
    whose = {"room": call.room.scope} if call.room else {"person": call.person.id}

    def read(db: Connection) -> str:
        by_purpose = usage.report(db, "purpose", today, **whose)
        account = usage.accounts(whose.get("person"), whose.get("room"))[-1]
        (cap,) = usage.totals(db, today, [account])
        (held,) = reservations.held(db, today, [account])
        month = usage.report(db, "purpose", usage.first_of_last(30), **whose)
        lines = [f"{'This room' if call.room else 'You'} today: {_summed(by_purpose)}"]
        if len(by_purpose) > 1:
            lines += [f"- {escape_markdown(line.name)}: {_summed([line])}" for line in by_purpose]
        lines += ["", f"Of the daily cap: {budget.describe(cap)}"]
        if held.dollars or held.tokens:
            amount = f"${held.dollars:,.2f}" if held.dollars else f"{held.tokens:,} tokens"
            lines.append(f"Reserved for calls under way: {amount}")
        lines += ["", f"Last 30 days: {_summed(month)}"]
        return "\n".join(lines)

    await budget.settle()
    return await call.app.store.read(read)


async def show_budget(call: Call[App]) -> str | Reply:
    budget = call.app.models.budget

    def listing(db: Connection) -> str:
        lines = [
            f"- {_name(db, total)}: {budget.describe(total)} ({budget.share(total):.0%})"
            for total in service.todays_totals(db, budget)[:SHOWN]
        ]
        return "\n".join(["Spent today, against the daily caps:", "", *lines])

    def allow(db: Connection) -> str:
        names = [_name(db, total) for total in service.raise_caps(db, call.principal, budget)[:SHOWN]]
        return f"One more day's allowance, for today only, goes to {', '.join(names)}."

    if call.argument.lower() not in ("", "raise"):
        raise UserError(
            "Use /budget, or /budget raise. The caps themselves are under [budget] in config.toml."
        )
    await budget.settle()
    return Reply.written(allow) if call.argument else await call.app.store.read(listing)


def _name(db: Connection, total: Total) -> str:
    return escape_markdown(usage.account_name(db, total.account))


def install(app: App) -> None:
    add = app.commands.add
    add("usage", "Show the tokens and money spent", show_usage, role="child", immediate=True)
    add("budget", "Show or raise today's spending caps", show_budget, usage="[raise]", **FOR_ADMINS)
