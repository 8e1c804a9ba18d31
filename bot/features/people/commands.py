"""The admins' commands. They show counts and states, never what other people said."""

from datetime import datetime

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call, bullets
from bot.errors import UserError
from bot.features.people import service
from bot.gateway.turns import Reply
from i18n import tr, tr_noop
from memory import people
from memory.identity import audit, pairing
from memory.people import role_name
from memory.reports import naming

STANDINGS = (tr_noop("blocked"), tr_noop("none"))  # what /people shows in place of a role


async def pair(call: Call[App]) -> str | Reply:
    if not call.argument:
        waiting = await call.app.store.read(pairing.pending)
        return bullets([f"{p.code}: {p.name} ({p.account})" for p in waiting], tr("Nobody is waiting."))
    code, _, role = call.argument.partition(" ")
    role = role.strip().lower() or "member"
    return Reply.written(lambda db: escape_markdown(service.pair(db, call.principal, code, role)))


async def list_people(call: Call[App]) -> str:
    known = map(service.described, await call.app.store.read(call.app.access.everyone))
    lines = [f"#{p['id']} {p['name']}: {tr(p['role'])} ({', '.join(p['accounts'])})" for p in known]
    return bullets(
        [line for line in lines if call.argument.casefold() in line.casefold()], tr("Nobody matches.")
    )


async def set_role(call: Call[App]) -> Reply:
    access = call.app.access
    who, _, role = call.argument.rpartition(" ")
    if not who:
        raise UserError(tr("Write /role PERSON admin, member, child, guest or none. /people lists everyone."))

    def change(db: Connection) -> str:
        person = access.find_person(db, who, create=True, asker=call.principal)
        service.set_role(db, call.principal, access, person, role.lower())
        now = access.person(db, person.account.scope).role
        name = escape_markdown(person.name)
        return (
            tr("{name} now has the {role} role.", name=name, role=role_name(now))
            if now
            else tr("{name} now has no role.", name=name)
        )

    return Reply.written(change)


async def block(call: Call[App]) -> Reply:
    def change(db: Connection) -> str:
        person = call.app.access.find_person(db, call.argument, create=True, asker=call.principal)
        service.block(db, call.principal, person, call.name == "block")
        name = escape_markdown(person.name)
        return (
            tr("{name} is blocked.", name=name)
            if call.name == "block"
            else tr("{name} is unblocked.", name=name)
        )

    return Reply.written(change)


async def reload(call: Call[App]) -> Reply:
    await call.app.reload()
    text = tr("I have reloaded access lists, context files and skills. Other settings need a restart.")
    return Reply(text, store=lambda db: audit.record(db, call.principal.id, "reload"))


async def show_audit(call: Call[App]) -> str:
    actions = await call.app.store.read(audit.latest, 30)
    names = {account.scope: account.name for account in await call.app.store.read(people.everyone)}
    # The number stays, as commands such as /role take it.
    numbered = {scope: f"person {scope} ({name})" for scope, name in names.items()}
    zone = call.person.zone
    lines = [
        f"{datetime.fromtimestamp(a.time, zone):%Y-%m-%d %H:%M} {names.get(a.actor)}: "
        f"{a.action} {naming.with_owners(a.detail, numbered)}"
        for a in actions
    ]
    return bullets(lines, tr("No admin has done anything yet."))


async def claim(call: Call[App]) -> Reply:
    return Reply.written(lambda db: service.claim(db, call.principal, call.argument, call.envelope.direct))
