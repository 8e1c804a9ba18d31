"""The admins' commands. They show counts and states, never what other people said."""

from datetime import datetime

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call, bullets
from bot.errors import UserError
from bot.features.people import service
from bot.gateway.turns import Reply
from memory import people, sessions
from memory.identity import admin_codes, audit, pairing

NEW_CODE = "`mynah setup --code` prints a new one."


async def pair(call: Call[App]) -> str | Reply:
    if not call.argument:
        waiting = await call.app.store.read(pairing.pending)
        return bullets([f"{p.code}: {p.name} ({p.account})" for p in waiting], "Nobody is waiting.")
    code, _, role = call.argument.partition(" ")
    role = role.strip().lower() or "member"
    return Reply.written(lambda db: escape_markdown(service.pair(db, call.principal, code, role)))


async def list_people(call: Call[App]) -> str:
    known = map(service.described, await call.app.store.read(call.app.access.everyone))
    lines = [f"#{p['id']} {p['name']}: {p['role']} ({', '.join(p['accounts'])})" for p in known]
    return bullets([line for line in lines if call.argument.casefold() in line.casefold()], "Nobody matches.")


async def set_role(call: Call[App]) -> Reply:
    access = call.app.access
    who, _, role = call.argument.rpartition(" ")
    if not who:
        raise UserError("Write /role PERSON admin, member, child, guest or none. /people lists everyone.")

    def change(db: Connection) -> str:
        person = access.find_person(db, who, create=True, asker=call.principal)
        service.set_role(db, call.principal, access, person, role.lower())
        now = access.person(db, person.account.scope).role
        return f"{escape_markdown(person.name)} now has {f'the {now}' if now else 'no'} role."

    return Reply.written(change)


async def block(call: Call[App]) -> Reply:
    def change(db: Connection) -> str:
        person = call.app.access.find_person(db, call.argument, create=True, asker=call.principal)
        service.block(db, call.principal, person, call.name == "block")
        return f"{escape_markdown(person.name)} is {call.name}ed."

    return Reply.written(change)


async def reload(call: Call[App]) -> Reply:
    await call.app.reload()
    text = "I have reloaded access lists, context files and skills. Other settings need a restart."
    return Reply(text, store=lambda db: audit.record(db, call.principal.id, "reload"))


async def show_audit(call: Call[App]) -> str:
    actions = await call.app.store.read(audit.latest, 30)
    names = {account.scope: account.name for account in await call.app.store.read(people.everyone)}
    zone = call.person.zone
    lines = [
        f"{datetime.fromtimestamp(a.time, zone):%Y-%m-%d %H:%M} {names.get(a.actor)}: {a.action} {a.detail}"
        for a in actions
    ]
    return bullets(lines, "No admin has done anything yet.")


async def claim(call: Call[App]) -> Reply:
    """The code that `mynah setup` printed makes its sender an admin."""

    def promote(db: Connection) -> str:
        if not admin_codes.redeem(db, call.argument):
            raise UserError(f"That code is unknown, used or expired. {NEW_CODE}")
        if not call.envelope.direct:
            return f"Others could read that code here, so it is void. {NEW_CODE} Send it in our direct chat."
        if call.person.is_child:
            return f"A child cannot become an admin, so that code is void. {NEW_CODE}"
        account = people.change(db, call.principal.id, role="admin")
        sessions.end_epochs(db, [account.scope])
        audit.record(db, account.scope, "claim", f"person {account.person} as admin")
        return "You are now my admin. Ask me anything, or send /help."

    return Reply.written(promote)
