"""What a test can do on any platform's server, as its users would."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Shown:
    """One of the bot's standing messages, as a reader sees it after all edits."""

    id: str
    text: str  # without markup
    styles: set[str] = field(default_factory=set)  # the names of `adapters.page.Style` that it uses
    thread: str = ""
    buttons: list[str] = field(default_factory=list)  # labels
    files: dict[str, bytes] = field(default_factory=dict)
    pings_everyone: bool = False
    voice: bool = False  # its file is a voice note


class PlatformServer(ABC):
    """An async context manager. Users are named ("ann", "ben"); the server makes them on first use."""

    name: str  # the platform, as in `[channels.NAME]`
    violations: list[str]  # requests that broke the platform's rules, unprovoked rate limits included
    sends: str  # matches "METHOD path" of the requests that show something in a chat
    # What the platform itself lacks. The conformance suite checks that the adapter declares no less.
    has_previews = has_edits = has_buttons = has_rooms = has_threads = True
    hears_rooms = True  # the bot gets a room's messages that do not mention it
    keeps_messages = True  # what is written while the bot is away reaches it later
    redelivers = True  # so does what the bot was handed, and had not stored when it died
    may_repeat = False  # nobody can tell whether a send without a response arrived
    has_rate_limit = True
    styles = frozenset({"bold", "italic", "strike", "code", "block", "link", "quote"})
    _failing = (0, "")

    @abstractmethod
    async def __aenter__(self): ...

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    async def _listen(self, app):
        """Serve `app` on loopback, and return its URL."""
        app.middlewares.append(self._proxy)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def fail(self, status, *, receiving=False):
        """Answer the bot's sends, or all its requests, as a proxy with no server behind it. 0 ends that."""
        self._failing = (status, "" if receiving else self.sends)

    @web.middleware
    async def _proxy(self, request, handler):
        status, pattern = self._failing
        if status and re.search(pattern, f"{request.method} {request.path}"):
            return web.Response(status=status, text="<html>No server</html>", content_type="text/html")
        return await handler(request)

    @abstractmethod
    def settings(self) -> dict:
        """The channel's config section, without `allow`, `admins` and `rooms`."""

    @abstractmethod
    async def user(self, name) -> str:
        """The user's id."""

    @abstractmethod
    async def direct_chat(self, name) -> str:
        """The id of the user's chat with the bot."""

    async def room(self, *names) -> str:
        """Make a room with these users and the bot, and return its id."""
        raise NotImplementedError

    async def add_bot(self, *names) -> str:
        """Like `room`, with whatever the platform tells a running bot of being added."""
        return await self.room(*names)

    async def name_room(self, room, title):
        """Do it before the bot starts."""
        raise NotImplementedError

    async def leave(self, name, room):
        raise NotImplementedError

    async def thread(self, name, room) -> str:
        """Open a thread or topic, and return its id."""
        raise NotImplementedError

    @abstractmethod
    async def say(self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None) -> str:
        """Write in a room or the direct chat, also while the bot is down. `file` is (name, bytes)."""

    async def command(self, name, text, *, room=None):
        """Run "/name arguments" in the platform's native way."""
        await self.say(name, text, room=room, mention=bool(room))

    async def press(self, name, chat, message_id, label):
        """A button that an edit has removed can still be pressed, as in an app that is behind."""
        raise NotImplementedError

    @abstractmethod
    async def shown(self, chat) -> list[Shown]:
        """The bot's standing messages in a chat and its threads, oldest first."""

    async def previews(self, chat) -> list[str]:
        """Every text that the bot has had on show in the chat, drafts and overwritten edits included."""
        raise NotImplementedError

    async def rate_limit(self, seconds):
        """Answer the bot's writes with the platform's 429 for this long."""
        raise NotImplementedError

    @abstractmethod
    async def drop_connection(self):
        """Cut the connection that the bot receives on."""

    async def until_reachable(self):
        """Return once what people write would reach the bot. Without `keeps_messages`, that takes waiting."""
        assert self.keeps_messages

    @abstractmethod
    async def lose_next_response(self):
        """Take the bot's next lasting message, but cut the connection instead of answering."""
