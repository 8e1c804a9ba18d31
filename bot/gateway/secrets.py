"""Keeps a secret that somebody types out of the inbox, and queues the deletion of its message."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.envelope import Envelope
from bot.config.vault import Vault
from bot.gateway.incoming import CommandRules, Incoming, parse_command
from memory import inbox
from memory.inbox import Turn
from memory.turn_kinds import TurnKind


class Exposed(Struct):
    envelope: str  # the id of the message that holds the secret


DELETE_SECRET = TurnKind("delete-secret", Exposed, instant=True)


@dataclass
class SecretFilter:
    _commands: Mapping[str, CommandRules]
    _vault: Vault
    # Each is given an account and its plain message. If that is a secret, it returns the command to take it.
    awaited: list[Callable[[Connection, int, str], str | None]] = field(default_factory=list)

    def command_with_secret(self, db: Connection, account: int, text: str, direct: bool = True) -> str:
        """The command that a message is or stands for, if it holds a secret."""
        if self._holds_secret(text):
            return text
        if not direct or parse_command(text)[0]:
            return ""
        return next(filter(None, (matches(db, account, text) for matches in self.awaited)), "")

    def encrypted(self, db: Connection, account: int, incoming: Incoming) -> Incoming:
        envelope = self._without_quoted_secret(incoming.envelope)
        if not (command := self.command_with_secret(db, account, envelope.text, envelope.direct)):
            return replace(incoming, envelope=envelope)
        envelope = replace(envelope, text=f"/{parse_command(command)[0]}", forwarded="", quote=None)
        return replace(incoming, envelope=envelope, encrypted=self._vault.encrypt(command))

    def text_of(self, incoming: Incoming) -> str:
        return self._vault.decrypt(incoming.encrypted) if incoming.encrypted else incoming.envelope.text

    def _without_quoted_secret(self, envelope: Envelope) -> Envelope:
        if not (envelope.quote and self._holds_secret(envelope.quote.text)):
            return envelope
        return replace(envelope, quote=replace(envelope.quote, text="[a secret]"))

    def _holds_secret(self, text: str) -> bool:
        name, argument = parse_command(text)
        command = self._commands.get(name)
        return bool(command and command.holds_secret and command.holds_secret(argument))


def queue_deletion(db: Connection, command: Turn) -> None:
    """Behind the command, which the platform's notice of the deletion would stop."""
    place = {"lane": command.lane, "address": command.address, "scope": command.scope}
    origin = {"source": DELETE_SECRET.name, "source_id": str(command.id), "author": command.author}
    inbox.add(db, DELETE_SECRET.turn(Exposed(command.source_id), **place, **origin))
