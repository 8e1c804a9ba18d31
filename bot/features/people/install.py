"""Declares the admins' commands, and `/claim`."""

from functools import partial

from bot.app import App
from bot.features.people import commands
from memory.identity import admin_codes


def install(app: App) -> None:
    add = partial(app.commands.add, role="admin", immediate=True, private=True)
    add("pair", "Admit a stranger by their code, or list the codes", commands.pair, usage="[CODE [ROLE]]")
    add("people", "List people and their roles", commands.list_people, usage="[NAME]")
    add("role", "Give someone a role", commands.set_role, usage="PERSON admin|member|child|guest|none")
    add("block", "Ignore someone everywhere", commands.block, usage="PERSON")
    add("unblock", "Stop ignoring someone", commands.block, usage="PERSON")
    add("reload", "Read access lists, context files and skills again", commands.reload)
    add("audit", "Show the latest admin actions", commands.show_audit)
    add = partial(app.commands.add, role=None, immediate=True, admission_check=admin_codes.is_open)
    add("claim", "Enter the code that set-up printed", commands.claim, usage="CODE")
