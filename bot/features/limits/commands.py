"""`/rules`, `/tools` and `/oversight`."""

import re
from datetime import datetime

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call, bullets
from bot.errors import UserError
from bot.features.limits import oversight, permissions, rules
from bot.gateway.turns import Reply
from i18n import tr
from i18n.formats import day_in_words
from memory import provenance
from memory.people import Person

LONGEST_SHOWN = 2000


async def house_rules(call: Call[App]) -> str | Reply:
    actor = call.principal
    match call.argument.split(maxsplit=1):
        case []:
            lines = [f"{one.id}: {one.rule}" for one in await call.app.store.read(rules.listed)]
            return bullets(
                lines, tr("There are no house rules. An admin can write one with `/rules add TEXT`.")
            )
        case [action, text] if action.lower() == "add":
            return Reply.written(lambda db: rules.add(db, actor, text))
        case [action, number] if action.lower() == "remove" and re.fullmatch(r"[0-9]{1,9}", number):
            return Reply.written(lambda db: rules.remove(db, actor, int(number)))
    raise UserError(tr("Write `{command}`.", command=f"/rules {tr(call.usage)}"))


async def tools(call: Call[App]) -> str | Reply:
    if not (said := re.fullmatch(r"(?is)(.+?)(?:\s(allow|deny|reset)(\s.*)?)?", call.argument)):
        write = tr("Write `{command}`.", command=f"/tools {tr(call.usage)}")
        raise UserError(f"{write} {permissions.groups_in_words()}")
    who, action, names = said.groups("")

    def answer(db: Connection) -> str:
        person = call.app.access.find_person(db, who, asker=call.principal)
        if not action:
            return permissions.describe(person)
        return permissions.change(db, call.principal, call.app, person, action.lower(), names)

    return Reply.written(lambda db: escape_markdown(answer(db)))


async def oversee(call: Call[App]) -> Reply:
    if not (said := re.fullmatch(r"(?is)(.+?)(?:\s(on|off|read)(?:\s([1-9][0-9]{0,5}))?)?", call.argument)):
        raise UserError(tr("Write `{command}`.", command=f"/oversight {tr(call.usage)}"))
    who, action, page = said[1], (said[2] or "").lower(), int(said[3] or 1)

    def answer(db: Connection) -> str:
        person = call.app.access.find_person(db, who, asker=call.principal)
        if action == "read":
            written = oversight.read(db, call.principal, person, page)
            reply.sources = provenance.rows("messages", written[: oversight.PAGE])
            return _page(call, person, written, page)
        if action:
            return escape_markdown(oversight.change(db, call.principal, person, action == "on"))
        return escape_markdown(oversight.describe(db, person))

    reply = Reply.written(answer)
    return reply


def _page(call: Call[App], child: Person, written: list[oversight.Written], page: int) -> str:
    lines = []
    for one in reversed(written[: oversight.PAGE]):
        text = " ".join(one.text.split())
        cut = " […]" if len(text) > LONGEST_SHOWN else ""
        when = datetime.fromtimestamp(one.time, call.person.zone)
        lines.append(f"{day_in_words(when, '{0:%d %b}', 'MMMd')} {when:%H:%M}: {text[:LONGEST_SHOWN]}{cut}")
    older = (
        "\n\n" + tr("`{command}` shows older ones.", command=f"/oversight {child.id} read {page + 1}")
        if written[oversight.PAGE :]
        else ""
    )
    return bullets(lines, tr("There are no messages to show.")) + older
