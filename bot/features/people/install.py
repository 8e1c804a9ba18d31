"""Declares the admins' commands, and `/claim`."""

from functools import partial

from bot.app import App
from i18n import tr_noop
from memory.identity import admin_codes
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.people.commands import block, claim, list_people, pair, reload, set_role, show_audit


def install(app: App) -> None:
    add = partial(app.commands.add, role="admin", immediate=True, private=True)
    add(
        "pair",
        tr_noop("Admit a stranger by their code, or list the codes"),
        pair,
        usage=tr_noop("[CODE [ROLE]]"),
    )
    add("people", tr_noop("List people and their roles"), list_people, usage=tr_noop("[NAME]"))
    add(
        "role",
        tr_noop("Give someone a role"),
        set_role,
        usage=tr_noop("PERSON admin|member|child|guest|none"),
    )
    add("block", tr_noop("Ignore someone everywhere"), block, usage=tr_noop("PERSON"))
    add("unblock", tr_noop("Stop ignoring someone"), block, usage=tr_noop("PERSON"))
    add("reload", tr_noop("Read access lists, context files and skills again"), reload)
    add("audit", tr_noop("Show the latest admin actions"), show_audit)
    add = partial(app.commands.add, role=None, immediate=True, admission_check=admin_codes.is_open)
    add("claim", tr_noop("Enter the code that set-up printed"), claim, usage=tr_noop("CODE"))
