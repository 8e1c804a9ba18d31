"""`/usage` and `/budget`: what has been spent, and how near the caps are."""

from collections.abc import Sequence

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import FOR_ADMINS, Call
from bot.errors import UserError
from bot.features.usage import service
from bot.gateway.turns import Reply
from i18n import retold, tr, tr_noop
from memory.models import reservations, usage
from memory.models.usage import ReportRow, Total

SHOWN = 15


def _summed(lines: Sequence[ReportRow]) -> str:
    if not lines:
        return tr("nothing")
    total = usage.summed(lines)
    price = f"${total.cost:,.2f}"
    if total.unpriced:
        price = tr("{price} or more", price=price) if total.cost else tr("price unknown")
    return tr(
        "{calls:,} call(s), {input:,} tokens in ({cached:,} cached), {output:,} out, {price}",
        calls=total.calls,
        input=total.input,
        cached=total.cached,
        output=total.output,
        price=price,
    )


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
        heading = tr_noop("This room today: {spent}") if call.room else tr_noop("You today: {spent}")
        lines = [tr(heading, spent=_summed(by_purpose))]
        if len(by_purpose) > 1:
            lines += [f"- {escape_markdown(line.name)}: {_summed([line])}" for line in by_purpose]
        lines += ["", tr("Of the daily cap: {spent}", spent=retold(budget.describe(cap)))]
        if held.dollars or held.tokens:
            amount = f"${held.dollars:,.2f}" if held.dollars else tr("{tokens:,} tokens", tokens=held.tokens)
            lines.append(tr("Reserved for calls under way: {amount}", amount=amount))
        lines += ["", tr("Last 30 days: {spent}", spent=_summed(month))]
        return "\n".join(lines)

    await budget.settle()
    return await call.app.store.read(read)


async def show_budget(call: Call[App]) -> str | Reply:
    budget = call.app.models.budget

    def listing(db: Connection) -> str:
        lines = [
            f"- {_name(db, total)}: {retold(budget.describe(total))} ({budget.share(total):.0%})"
            for total in service.todays_totals(db, budget)[:SHOWN]
        ]
        return "\n".join([tr("Spent today, against the daily caps:"), "", *lines])

    def allow(db: Connection) -> str:
        names = [_name(db, total) for total in service.raise_caps(db, call.principal, budget)[:SHOWN]]
        return tr("One more day's allowance, for today only, goes to {names}.", names=", ".join(names))

    if call.argument.lower() not in ("", "raise"):
        raise UserError(
            tr("Use /budget, or /budget raise. The caps themselves are under [budget] in config.toml.")
        )
    await budget.settle()
    return Reply.written(allow) if call.argument else await call.app.store.read(listing)


def _name(db: Connection, total: Total) -> str:
    return escape_markdown(retold(usage.account_name(db, total.account)))


def install(app: App) -> None:
    add = app.commands.add
    add("usage", tr_noop("Show the tokens and money spent"), show_usage, role="child", immediate=True)
    add("budget", tr_noop("Show or raise today's spending caps"), show_budget, usage="[raise]", **FOR_ADMINS)
