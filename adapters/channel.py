"""What an adapter does and what it is given. Pacing, retries, commands and access live outside it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from adapters.envelope import Address, Attachment, Envelope, Sender
from adapters.page import Page
from adapters.past import Past
from i18n import english


class ChannelError(Exception):
    """Its text is one plain sentence that holds no secret."""


class Unreachable(ChannelError):
    """The platform did not take the request, so trying again is safe."""


class RateLimited(ChannelError):
    def __init__(self, retry_after: float) -> None:
        super().__init__(
            english("the platform asked for a pause of {retry_after:g} s", retry_after=retry_after)
        )
        self.retry_after = retry_after


class OutcomeUnknown(ChannelError):
    """The request left but no answer came, so it may have taken effect."""


class Refused(ChannelError):
    """The platform will never take this request: the bot is blocked, the chat is gone, a file is too big."""

    unknown_chat = False  # the bot's account has no such chat


class MustWriteFirst(Refused):
    """The bot may write here only after the person has. The message waits, or goes to their other account."""

    def __init__(self) -> None:
        super().__init__(english("the platform lets me write there only after they have written"))


class Misconfigured(ChannelError):
    """Probably only the operator can fix this. The text says what to change and where."""


class ChannelConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    """The settings that every `[channels.NAME]` section has. Ids may be typed as numbers or strings."""

    type: str = ""  # the platform, when the section's name is not one
    allow: list[str] | Literal["workspace"] = []  # user ids of members; empty admits nobody
    admins: list[str] = []  # user ids of admins
    rooms: list[str] = []  # ids of the groups that Mynah may take part in
    answer_edits: bool = False  # answer a corrected message again


def checked_url(setting: str, url: str) -> str:
    url = url.strip().rstrip("/")
    if not re.match(r"https?://[^/]", url):
        raise ValueError(f"{setting} must be a URL that starts with https:// or http://")
    return url


def check_ids(ids: Sequence[str], pattern: str, kind: str) -> None:
    """A name in place of an id would silently admit nobody."""
    if ids == "workspace":
        raise ValueError(f'allow = "workspace" is for Slack; list each {kind}')
    for each in ids:
        if not re.fullmatch(pattern, each, re.ASCII):
            raise ValueError(f"{each!r} is not a {kind}")


class Pace(Struct, frozen=True):
    per_second: float
    burst: int = 1


class Limits(Struct, frozen=True, kw_only=True):
    """What the platform allows in one chat. `None` is no limit."""

    writes: Pace | None = None  # messages sent, edited or deleted
    drafts: Pace | None = None  # set where previews have an allowance apart from `writes`
    overall: Pace | None = None  # over all chats together
    preview_interval: float = 1.0
    previews_stay: bool = False  # a preview is a message on the platform, which a crash could leave behind
    preview_lifetime: float | None = None  # a preview fades unless it is shown again within this time
    typing_interval: float | None = None  # how often the indicator must be renewed


class Button(Struct, frozen=True):
    """Pressing it sends `command`, at most 64 bytes, as an envelope from whoever pressed."""

    label: str
    command: str


class Outgoing(Struct, frozen=True, kw_only=True):
    key: str  # at most 25 characters, the same at each try: for idempotent sends and for `find`
    page: Page
    buttons: Sequence[Button] = ()
    file: Path | None = None  # sent as an image or a document; `page` is then empty
    voice: bool = False  # the file is speech in Ogg/Opus, to be sent as a voice note where there are any
    replaces: str | None = None  # a preview's message, to edit into this one; if it is gone, send anew
    answers: str = ""  # the id of the envelope that this replies to, if any
    failed: bool = False  # it tells of a turn that failed
    asks: bool = False  # its reader can type a button's number in place of pressing it


class Preview(Struct, frozen=True, kw_only=True):
    key: str  # as in `Outgoing`; the same for all previews of one reply
    page: Page  # the whole text to show; it usually, but not always, extends the one before
    replaces: str | None = None  # what the previous `preview` call returned, perhaps before a restart
    recipient: str = ""  # the user id of the person who asked
    answers: str = ""  # as in `Outgoing`
    tools: Sequence[str] = ()  # those that are at work


class MenuEntry(Struct, frozen=True):
    name: str
    description: str  # in English; `tr` translates it
    admin_only: bool = False


class Host(Protocol):
    """The rest of Mynah, as a running adapter sees it."""

    @property
    def menu(self) -> Sequence[MenuEntry]:
        """The commands, for the platform's native menu."""

    async def locales(self) -> dict[str, str]:
        """The home's locale under "", and that of each chat whose readers have one of their own."""

    async def accept(self, envelopes: Sequence[Envelope], cursors: Mapping[str, str] | None = None) -> None:
        """Commit envelopes and the adapter's catch-up positions together. Acknowledge only after this.

        Pass every message on, in order: repeats, bots, strangers and unknown rooms are sorted out here.
        """

    async def cursors(self) -> dict[str, str]:
        """All that `accept` has stored for this channel."""

    async def deleted(self, envelope_id: str) -> None:
        """The platform says that this message was deleted."""

    async def undelivered(self, chat: str, reason: str) -> None:
        """The platform took a message for this chat, and now says that it did not arrive."""

    async def moved(self, old_chat: str, new_chat: str) -> None:
        """A room has a new id."""

    async def added(self, chat: str, name: str) -> None:
        """The bot was added to this room. Repeating it is harmless."""

    async def invited(self, sender: Sender) -> None:
        """Somebody who is not admitted wants a chat, and cannot write until the bot joins it."""

    async def allowed_rooms(self) -> set[str]:
        """The ids of the rooms that the config or an admin allowed."""

    async def admits(self, user_id: str) -> bool:
        """Whether this user is a member or an admin."""

    async def admins(self) -> set[str]:
        """The ids of the admins' direct chats here; for one who has yet to write, their user id."""

    async def is_busy(self, address: Address) -> bool:
        """Whether a turn in this chat is unfinished, or a message for it is unsent."""

    def receiving(self) -> None:
        """Call on each proof that messages can arrive (a finished poll, a pong), at least once a minute."""

    def troubled(self, reason: str) -> None:
        """Report a fault that the adapter is retrying by itself. The next `receiving` clears it."""


class Channel(ABC):
    """One connected account. Its methods raise only `ChannelError`s, and never retry a send themselves."""

    has_edits = True  # it implements `edit`
    has_previews = True  # it implements `preview`
    has_rooms = True
    lists_members = (
        True  # otherwise `is_member` misses people, and one who is being answered there counts too
    )
    answer_seconds = 0  # a question waits at least this long, where people read late
    # More buttons than this reach `send` as numbered lines of the page. The intake reads the typed number.
    most_buttons: int | None = None
    sends_voice = False  # it sends `Outgoing.voice` as a voice note
    answers_strangers = True  # it is false where a sender can be forged: then only the admins get the code
    check_interrupts = False  # `check` takes the one connection that is allowed, also from a running Mynah
    checks_senders = False  # it implements `sender`
    reports_tools = False  # it passes `Preview.tools` on by itself, so the page has no line for them

    def __init__(self, name: str, config: ChannelConfig, folder: Path) -> None:
        """`folder` is for the adapter's own files, and does not exist until the adapter makes it."""
        self.name = name
        self.config = config
        self.folder = folder

    @abstractmethod
    async def run(self, host: Host) -> None:
        """Connect, catch up, and receive until cancelled. On an error it is called again, with back-off."""

    @abstractmethod
    def limits(self, address: Address) -> Limits: ...

    @abstractmethod
    def paginate(self, markdown: str) -> list[Page]:
        """Split a reply into pages that each fit one message. Blank text gives none."""

    @abstractmethod
    async def send(self, address: Address, message: Outgoing) -> str:
        """Post a lasting message and return its id. Before `run` has connected this may be `Unreachable`."""

    async def preview(self, address: Address, preview: Preview) -> str | None:
        """Show a reply in progress. Return the message's id if it stays, or `None` if it fades by itself."""
        raise Refused(f"{self.name} has no previews")

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        """Give a lasting message this text and these buttons. Repeating it is harmless.

        If the message is gone or cannot be changed, this is `Refused`.
        """
        raise Refused(f"{self.name} cannot edit messages")

    async def probe(self, address: Address) -> None:  # noqa: B027 (optional to override)
        """Make a send that cannot show anything, such as an empty one. `Refused` proves that sends work.

        Delivery does this during an outage, since each real try whose outcome is unknown risks a repeat.
        """

    async def find(self, address: Address, message: Outgoing, since: float) -> bool | None:
        """Settle a send of unknown outcome, first tried at `since`.

        `True`: it arrived. `False`: it did not, or sending it again is harmless. `None`: nobody can tell.
        """
        return False if message.replaces else None

    async def find_preview(self, address: Address, preview: Preview, since: float) -> str | None:
        """The id of a first preview that was tried at `since`, or `None` if it did not arrive.

        Where sends are idempotent, `preview` may be shown to learn it. If nobody can tell, this is `Refused`.
        """
        raise Refused(f"{self.name} cannot look messages up")

    async def delete(self, address: Address, message_id: str) -> None:
        """Remove a preview's message. One that is already gone is no error."""
        raise Refused(f"{self.name} cannot delete messages")

    async def delete_received(self, address: Address, envelope_id: str) -> None:
        """Remove a person's message. Where a bot may not, this is `Refused`."""
        raise Refused(f"{self.name} lets only its sender delete a message")

    async def typing(self, address: Address) -> None:
        """Show that a reply is on its way; called only if `Limits.typing_interval` is set."""
        raise Refused(f"{self.name} has no typing indicator")

    async def described(self, attachment: Attachment) -> Attachment:
        """With its name and type, where a platform tells those only with the download."""
        return attachment

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """Fetch a file. A larger one is `Refused`."""
        raise Refused(f"{self.name} has no files")

    async def is_member(self, chat: str, user_id: str) -> bool:
        """Whether the user is in that room right now."""
        return False

    async def past(self, address: Address, before: float, limit: int) -> Past | None:
        """The last `limit` messages of a room or of one of its threads. `None` if bots cannot read them."""
        return None

    async def sender(self, user_id: str) -> Sender | None:
        """The user's current status, on a platform where that can change their rights."""
        return None

    async def direct_chat(self, user_id: str) -> str:
        """The id of the bot's direct chat with this user, opened if need be."""
        return user_id

    async def check(self) -> list[str]:
        """Try the credentials and permissions without receiving; return lines for the operator.

        They name the account and give the invite link. A fault is `Misconfigured` or `Unreachable`.
        """
        return []

    async def close(self) -> None:  # noqa: B027 (optional to override)
        """Release the connections that outlive `run`."""
