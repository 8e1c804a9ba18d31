"""Allows a child more tools and commands, or takes some away from anyone. `Person.may_use` applies it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from i18n import tr
from memory import people
from memory.identity import audit
from memory.people import MESSAGE_GUESTS, Person, role_name

if TYPE_CHECKING:
    from bot.app import App

MOST = 200
GROUPS = {
    "web": ("web_search", "web_extract", "browser_*"),
    "shell": ("terminal", "process", "execute_code"),
    "files": ("read_file", "write_file", "patch", "search_files", "send_file"),
    "tasks": ("schedule_task", "delegate_task"),
    "guests": (MESSAGE_GUESTS,),
}


def describe(person: Person) -> str:
    """In plain text."""
    rules = list(dict.fromkeys(rule for account in person.accounts for rule in account.permissions))
    allowed = [name for name, _ in rules if person.may_use("member", name)]
    denied = [name for name, allows in rules if not allows and name not in allowed]
    sentences = [
        tr("{name} has the tools of the {role} role.", name=person.name, role=role_name(person.role))
        if person.role
        else tr("{name} has no role.", name=person.name),
        tr("Allowed: {tools}.", tools=_grouped(allowed))
        if allowed and (denied or person.role == "child")
        else "",
        tr("Switched off: {tools}.", tools=_grouped(denied)) if denied else "",
    ]
    return " ".join(filter(None, sentences))


def groups_in_words() -> str:
    return tr("The groups are {groups}.", groups=", ".join(GROUPS))


def change(db: Connection, actor: Principal, app: "App", person: Person, action: str, words: str) -> str:
    """`action` is allow, deny or reset. `words` name groups, tools, patterns of tools, or commands."""
    actor.require_over(person)
    wanted = words.replace(",", " ").split()
    if action not in ("allow", "deny", "reset") or (action == "reset") == bool(wanted):
        raise UserError(f"{tr('Say what to allow or deny, or reset everything.')} {groups_in_words()}")
    names = dict.fromkeys(name for word in wanted for name in _meant(app, word))
    for account in person.accounts:
        kept = [rule for rule in account.permissions if names and rule[0] not in names]
        rules = [*kept, *((name, action == "allow") for name in names)]
        if len(rules) > MOST:
            raise UserError(
                tr("A person can have {most} such settings. Use a pattern, or reset them.", most=MOST)
            )
        people.change(db, account.scope, permissions=rules)
    audit.record(db, actor.id, "tools", f"person {person.id}: {' '.join([action, *wanted])}")
    return describe(app.access.person(db, person.account.scope))


def _meant(app: "App", word: str) -> Sequence[str]:
    if group := GROUPS.get(word.lower()):
        return group
    if word.startswith("/"):
        command = app.commands.get(word[1:].lower())
        if not command or command.hidden:
            raise UserError(tr("There is no such command. /help lists them."))
        if command.role is None:
            raise UserError(tr("Everybody may use /{name}, so it cannot be changed.", name=command.name))
        return [f"/{command.name}"]
    if len(word) > 100 or not app.agent.toolbox.knows(word):
        raise UserError(f"{tr('No tool is called {name!r}.', name=word[:100])} {groups_in_words()}")
    return [word]


def _grouped(names: list[str]) -> str:
    for group, members in GROUPS.items():
        if set(members) <= set(names):
            names = [name for name in names if name not in members] + [group]
    return ", ".join(sorted(set(names)))
