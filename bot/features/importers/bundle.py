"""What another assistant's home holds, in Mynah's terms."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from adapters.registry import BUILT_IN
from agent.tool_calls import storable
from bot.features.importers.reading import Table, read_text
from memory.chats.imports import LAST_SECOND
from memory.knowledge import fact_files
from memory.knowledge.facts import Target

PLATFORMS = ("telegram", "discord", "slack", "matrix")  # whose settings and ids carry over
NOBODY = "User"  # stands for a sender who is not known
SILENCE = ("NO_REPLY", "[SILENT]", "HEARTBEAT_OK")


class Owner(Struct, frozen=True):
    """An account on a platform."""

    channel: str
    id: str

    def __str__(self) -> str:
        return f"{self.channel}:{self.id}"


class OldMessage(Struct, kw_only=True, gc=False):
    session: str
    id: str
    role: Literal["user", "assistant"]
    sender: str
    author: Owner | None  # who said it, or whom it answers
    time: float
    text: str


class OldJob(Struct, kw_only=True):
    id: str
    name: str
    prompt: str
    schedule: str
    zone: str = ""
    enabled: bool = True
    skills: list[str] = []
    channel: str = ""  # where its results go; if empty, to whoever owns the rest
    chat: str = ""
    thread: str = ""
    recipient: str = ""  # the user whose direct chat that is
    maker: Owner | None = None


class ImportBundle(Struct):
    source: str  # "hermes" or "openclaw"
    home: Path
    files: dict[str, str] = {}  # SOUL.md and the like
    facts: list[tuple[Target, str, Path]] = []  # the old bots record no owner for these
    skill_folders: list[Path] = []
    disabled_skills: list[str] = []
    bundled_skills: set[str] = set()  # they came with the old bot, and are written for its tools
    messages: dict[Owner | None, list[OldMessage]] = {}  # by the owner of their chat
    names: dict[Owner, str] = {}
    jobs: list[OldJob] = []
    sections: dict[str, Table] = {}  # for config.toml, by dotted name, with their secrets in place
    variables: dict[str, str] = {}  # the old bot's .env
    timezone: str = ""
    skipped: list[str] = []

    def skip_platform(self, name: str) -> None:
        known = "Mynah connects to it in another way: run `mynah setup`"
        self.skip(name, known if name in BUILT_IN else "Mynah has no such platform")

    def skip(self, what: str, why: str) -> None:
        self.skipped.append(f"{what}: {why}")

    def add_file(self, name: str, text: str) -> None:
        if text.strip():
            self.files[name] = f"{self.files.get(name, '')}\n\n{text.strip()}".lstrip()

    def add_facts(self, target: Target, path: Path, prefix: str = "") -> None:
        self.facts += [(target, prefix + text, path) for text in fact_files.read(read_text(path))]

    def add_message(self, owner: Owner | None, old: OldMessage) -> None:
        old.text = storable(old.text).strip()
        if not old.text or old.text in SILENCE:
            return
        if not 0 <= old.time < LAST_SECOND:
            raise ValueError(f"message {old.id} has the impossible time {old.time}")
        old.sender = " ".join(storable(old.sender).split())[:100] if old.role == "user" else "Assistant"
        if old.author and old.role == "user" and old.sender not in (old.author.id, NOBODY):
            self.names[old.author] = old.sender
        self.messages.setdefault(owner, []).append(old)

    def add_channel(
        self, name: str, settings: Table, allow: Iterable[object], rooms: Iterable[object] = ()
    ) -> None:
        lists: Table = {}
        for key, given in (("allow", allow), ("rooms", rooms), ("admins", settings.get("admins", ()))):
            ids = [user_id(name, entry) for entry in given if str(entry).strip()]
            for one in dict.fromkeys(ids):
                if one == "*" or (name in ("telegram", "discord") and not one.lstrip("-").isdigit()):
                    self.skip(f"{name}: {one} in `{key}`", "Mynah admits only by id")
                else:
                    lists.setdefault(key, []).append(one)
        settings = settings | {"admins": []} | lists
        if name == "matrix" and not settings.get("password"):
            self.skip(name, "a login cannot be shared between two bots; run `mynah setup --channel matrix`")
        else:
            self.sections[f"channels.{name}"] = non_empty(settings)


def non_empty(table: Table) -> Table:
    return {key: value for key, value in table.items() if value}


def user_id(channel: str, entry: object) -> str:
    """Without the prefixes that allow-lists take."""
    text = str(entry).strip()
    for prefix in (f"{channel}:", "tg:", "user:", "channel:", "room:", "group:"):
        text = text.removeprefix(prefix)
    return text
