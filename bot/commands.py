"""A command is declared once, with its role. Help and each platform's menu are made from that."""

import difflib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from adapters.channel import MenuEntry
from adapters.envelope import Envelope
from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.config.vault import Vault
from bot.gateway.incoming import CommandRules, Incoming, parse_command
from bot.gateway.intake import marked_text
from bot.gateway.secrets import SecretFilter
from bot.gateway.turns import Reply, Run
from i18n import speaking, tr
from memory import sessions
from memory.people import Person, role_name, role_to_ask_for
from memory.rooms import Room
from memory.scopes import Audience

A = TypeVar("A")  # the app, which this module only passes on
# The options of most commands for admins.
FOR_ADMINS: dict[str, Any] = {"role": "admin", "immediate": True, "private": True}
MOST_BULLETS = 100


def first_word(text: str) -> tuple[str, str]:
    """And the rest, after any kind of space."""
    first, rest = [*text.split(None, 1), "", ""][:2]
    return first, rest


@dataclass(frozen=True)
class Call(Generic[A]):
    app: A
    run: Run
    envelope: Envelope
    name: str
    argument: str  # all that follows the name
    principal: Principal
    usage: str = ""  # the command's arguments as help shows them, in English

    @property
    def person(self) -> Person:
        return self.principal.person

    @property
    def room(self) -> Room | None:
        return self.principal.room

    @property
    def audience(self) -> Audience:
        return self.principal.audience

    @property
    def lane(self) -> str:
        """The chat's own lane, which is also that of its sessions."""
        return self.run.turn.address

    @property
    def marked_argument(self) -> str:
        """For a model: the argument, with what it forwards fenced off as outside text."""
        return parse_command(marked_text(self.envelope))[1]

    async def settings(self) -> dict[str, Any]:
        """Those of the chat's current session."""
        session = await self.run.store.read(sessions.find_current, self.audience.scope, self.lane)
        return session.settings if session else {}


Handler = Callable[[Call[A]], Awaitable[str | Reply]]


@dataclass(frozen=True)
class Command(CommandRules, Generic[A]):
    """`CommandRules` has further options: who may use it, and whether it waits in the chat's queue."""

    name: str
    description: str
    handler: Handler[A]  # may raise `UserError`. It runs again after a crash: change things in `Reply.store`
    usage: str = ""  # its arguments, for help
    hint: str = ""  # a few words for the model, after the name, if it is often the answer to a request
    private: bool = False  # asked in a room, it is answered in the sender's direct chat
    hidden: bool = False  # left out of help and menus

    def is_for(self, person: Person) -> bool:
        return self.role is None or person.may_use(self.role, f"/{self.name}")


class Commands(dict[str, Command[A]]):
    """By name."""

    def __init__(self, app: A, vault: Vault) -> None:
        super().__init__()
        self._app = app
        self.secrets = SecretFilter(self, vault)
        self._fallbacks: list[Callable[[Call[A]], Awaitable[Reply | None]]] = []

    def add(self, name: str, description: str, handler: Handler[A], **options: Any) -> None:
        """`options` are the other fields of `Command`."""
        self[name] = Command(name, description, handler, **options)

    def add_fallback(self, handler: Callable[[Call[A]], Awaitable[Reply | None]]) -> None:
        """It is offered each command that nobody declared, such as a skill's name. `None` passes it on."""
        self._fallbacks.append(handler)

    def listed(self) -> list[Command[A]]:
        shown = (command for command in self.values() if not command.hidden)
        return sorted(shown, key=lambda command: (command.role == "admin", command.name))

    def menu(self) -> list[MenuEntry]:
        return [MenuEntry(c.name, c.description, c.role == "admin") for c in self.listed()]

    async def answer(self, run: Run, incoming: Incoming) -> Reply:
        envelope = incoming.envelope
        name, argument = parse_command(self.secrets.text_of(incoming))
        command = self.get(name)
        usage = command.usage if command else ""
        call = Call(self._app, run, envelope, name, argument, await run.principal(), usage)
        if not command:
            return await self._answer_unknown(call)
        if command.role and not call.person.is_at_least(command.role):
            role = role_name(role_to_ask_for(command.role))
            return Reply(tr("/{name} needs the {role} role.", name=call.name, role=role), failed=True)
        if not command.is_for(call.person):
            return Reply(tr("/{name} is off for you. An admin can allow it.", name=call.name), failed=True)
        if command.private and not envelope.direct:
            with speaking(call.person.locale):
                reply = await run.guarded(_run(call, command))  # even a refusal can tell the room too much
            reply.only_for = call.person.account
            return reply
        return await _run(call, command)

    async def _answer_unknown(self, call: Call[A]) -> Reply:
        for fallback in self._fallbacks if call.person.role else ():
            if reply := await fallback(call):
                return reply
        name = call.name[:64]
        nearest = difflib.get_close_matches(name, [command.name for command in self.listed()], 1)
        hint = tr("Did you mean /{nearest}?", nearest=nearest[0]) if nearest else tr("/help lists them.")
        return Reply(f"{tr('There is no command /{name}.', name=name)} {hint}", failed=True)


def bullets(lines: list[str], if_none: str = "", most: int = MOST_BULLETS) -> str:
    """Lines of plain text as a Markdown list."""
    more = [tr("and {count} more", count=len(lines) - most)] if len(lines) > most else []
    return "\n".join(f"- {escape_markdown(line)}" for line in lines[:most] + more) or if_none


async def _run(call: Call[A], command: Command[A]) -> Reply:
    answer = await command.handler(call)
    return Reply(answer) if isinstance(answer, str) else answer
