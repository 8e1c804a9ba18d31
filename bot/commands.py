"""A command is declared once, with its role. Help and each platform's menu are made from that."""

import difflib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from adapters.channel import MenuEntry
from adapters.envelope import Envelope
from bot.gateway.turns import Reply, Run
from memory.people import Person, Role
from memory.rooms import Room
from memory.scopes import Audience

if TYPE_CHECKING:
    from bot.app import App

COMMAND = re.compile(r"\s*/([a-z][\w-]*)(?:\s+(.*))?", re.I | re.S | re.A)


@dataclass(frozen=True)
class Call:
    app: "App"
    run: Run
    envelope: Envelope
    name: str
    argument: str  # all that follows the name
    person: Person
    room: Room | None
    audience: Audience

    @property
    def lane(self) -> str:
        """The chat's own lane, which is also that of its sessions."""
        return self.run.turn.address


Handler = Callable[[Call], Awaitable[str | Reply]]


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    handler: Handler  # may raise `UserError`; it runs again after a crash, so change things in `Reply.store`
    usage: str = ""  # its arguments, for help
    role: Role | None = "member"  # with `None`, a room's guests may also use it in a direct chat
    immediate: bool = False  # it skips the chat's queue
    in_order: bool = False  # it changes the transcript, so it never passes a turn that waits out an outage
    private: bool = False  # asked in a room, it is answered in the sender's direct chat
    hidden: bool = False  # left out of help and menus


def parse_command(text: str) -> tuple[str, str] | None:
    match = COMMAND.fullmatch(text)
    return (match[1].lower(), (match[2] or "").strip()) if match else None


class Commands:
    def __init__(self) -> None:
        self._commands: dict[str, Command] = {}
        # Each may take a command that nobody declared, such as a skill's name.
        self.fallbacks: list[Callable[[Call], Awaitable[str | Reply | None]]] = []
        # Each may give a stranger a role because of what they wrote, and then returns true.
        self.doors: list[Callable[[Connection, Envelope], bool]] = []

    def add(self, name: str, description: str, handler: Handler, **options: Any) -> None:
        """`options` are the other fields of `Command`."""
        self._commands[name] = Command(name, description, handler, **options)

    def get(self, name: str) -> Command | None:
        return self._commands.get(name)

    def claims(self, db: Connection, envelope: Envelope) -> bool:
        return any(door(db, envelope) for door in self.doors)

    def listed(self) -> list[Command]:
        shown = (command for command in self._commands.values() if not command.hidden)
        return sorted(shown, key=lambda command: (command.role == "admin", command.name))

    def menu(self) -> list[MenuEntry]:
        return [MenuEntry(c.name, c.description, c.role == "admin") for c in self.listed()]

    async def answer(self, run: Run, envelope: Envelope) -> Reply:
        name, argument = parse_command(envelope.text) or ("", "")
        standing = await run.standing()
        person = standing.person
        call = Call(run.app, run, envelope, name, argument, person, standing.room, standing.audience)
        if not (command := self.get(name)):
            for fallback in self.fallbacks if person.role else ():
                if (answer := await fallback(call)) is not None:
                    return _reply(answer)
            nearest = difflib.get_close_matches(name[:64], [command.name for command in self.listed()], 1)
            hint = f"Did you mean /{nearest[0]}?" if nearest else "/help lists them."
            return Reply(f"There is no command /{name[:64]}. {hint}", failed=True)
        if command.role and not person.is_at_least(command.role):
            return Reply(f"/{name} needs the {command.role} role.", failed=True)
        if command.private and not envelope.direct:
            # Even a refusal can tell too much.
            reply = await run.guarded(_run(call, command))
            reply.only_for = person.account
            return reply
        return await _run(call, command)


def _reply(answer: str | Reply) -> Reply:
    return Reply(answer) if isinstance(answer, str) else answer


async def _run(call: Call, command: Command) -> Reply:
    return _reply(await command.handler(call))
