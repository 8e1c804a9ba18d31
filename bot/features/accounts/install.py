"""Commands about oneself: who I am, my time zone, and my other accounts."""

from datetime import datetime
from functools import partial

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from i18n import tr, tr_noop
from memory.lazy import lazy_imports
from memory.people import role_name
from scheduler.zones import find_zone, zone_in_words

with lazy_imports():
    from bot.features.accounts import service
    from bot.features.accounts.service import is_open_offer, unlink
    from bot.features.limits import service as limits
    from memory.identity import linking


async def whoami(call: Call[App]) -> str:
    person = call.person
    lines = [
        tr("Person number {number}, with the {role} role", number=person.id, role=role_name(person.role))
        if person.role
        else tr("Person number {number}, with no role", number=person.id),
        tr("Accounts: {accounts}", accounts=", ".join(map(service.named, person.accounts))),
        tr(
            "Time zone: {zone}",
            zone=escape_markdown(zone_in_words(person.timezone)) or tr("not set; /timezone sets it"),
        ),
    ]
    if person.is_child:
        lines.append(escape_markdown(await call.app.store.read(limits.describe_oversight, person)))
    return "\n".join(f"- {line}" for line in lines)


async def timezone(call: Call[App]) -> str | Reply:
    if not call.argument:
        known = escape_markdown(zone_in_words(call.person.timezone)) or tr("not set")
        return tr(
            "Your time zone is {known}. To change it, write something like /timezone Europe/Berlin.",
            known=known,
        )
    zone = find_zone(call.argument)
    name = escape_markdown(zone_in_words(zone.key))
    text = tr(
        "Your time zone is now {name}, where it is {time}.", name=name, time=f"{datetime.now(zone):%H:%M}"
    )
    return Reply(text, store=lambda db: service.set_timezone(db, call.principal, zone.key))


async def link(call: Call[App]) -> Reply:
    if not call.envelope.direct:
        raise UserError(tr("Send /link in our direct chat: its code must stay between us."))
    match call.argument.split():
        case []:
            ask = tr_noop("Within {minutes} minutes, send me `/link {code}` from your other account.")
            minutes = linking.LIFETIME // 60
            return Reply.written(
                lambda db: tr(ask, minutes=minutes, code=linking.offer(db, call.principal.id))
            )
        case [code]:
            return Reply(store=lambda db: service.enter_code(db, call.principal, call.app.access, code))
        case [decision, code] if decision.lower() in ("confirm", "cancel"):
            agrees = decision.lower() == "confirm"
            return Reply.written(lambda db: service.decide(db, call.principal, call.app.access, code, agrees))
    raise UserError(tr("Write /link to get a code, or /link CODE to enter one."))


def install(app: App) -> None:
    add = app.commands.add
    add(
        "whoami",
        tr_noop("Show your role, accounts and time zone"),
        whoami,
        role=None,
        immediate=True,
        private=True,
    )
    add(
        "timezone",
        tr_noop("Show or set your time zone"),
        timezone,
        usage=tr_noop("[ZONE]"),
        role="guest",
        hint="CITY",
    )
    add(
        "unlink",
        tr_noop("Take this account out of your linked ones"),
        unlink,
        role=None,
        private=True,
    )
    add = partial(add, role=None, immediate=True, admission_check=is_open_offer)
    add("link", tr_noop("Join your accounts on several platforms"), link, usage=tr_noop("[CODE]"))
