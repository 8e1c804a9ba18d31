"""The Wyoming channel. Each satellite is a room with one speaker, and each transcript gets one answer."""

import asyncio
import logging
import re
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.handle import Handled, NotHandled
from wyoming.info import Attribution, HandleModel, HandleProgram, Info

from adapters.channel import Channel, Host, Limits, Misconfigured, MustWriteFirst, Outgoing, Refused
from adapters.envelope import Address, Envelope, Sender
from adapters.markdown.speech import sentences
from adapters.page import Page
from adapters.wyoming.config import WyomingConfig
from i18n import speaking, tr

log = logging.getLogger(__name__)
ANSWER_SECONDS = 60
IDLE_SECONDS = 60
POLL_SECONDS = 0.05
MOST_BYTES = 2**16  # of each part of an event
NO_SATELLITE = "assist"  # Home Assistant's own dialog names none

_MAKER = Attribution("Mynah", "")
# With no languages listed, Home Assistant offers it for all.
_MODEL = HandleModel("mynah", _MAKER, True, "Mynah", None, languages=[])
_INFO = Info(handle=[HandleProgram("Mynah", _MAKER, True, "Mynah", None, models=[_MODEL])])


class Context(Struct):
    satellite_id: str | None = None
    device_id: str | None = None


class Transcript(Struct):
    text: str
    context: Context | None = None


@dataclass
class Exchange:
    """A request that waits for its answer."""

    connection: asyncio.StreamReader
    said: list[str] = field(default_factory=list)
    asks: bool = False
    failed: bool = False


class BoundedReader(asyncio.StreamReader):
    """The library reads as many bytes as an event claims to have."""

    async def readexactly(self, n: int) -> bytes:
        if n > MOST_BYTES:
            raise ValueError("the event is too large")
        return await super().readexactly(n)


class WyomingChannel(Channel):
    config: WyomingConfig
    has_edits = has_previews = False

    def __init__(self, name: str, config: WyomingConfig, folder: Path) -> None:
        super().__init__(name, config, folder)
        self._exchanges: dict[str, Exchange] = {}
        self._one_at_a_time: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self, host: Host) -> None:
        serving: set[asyncio.Task[None]] = set()

        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            serving.add(task := asyncio.create_task(self._serve(host, reader, writer)))
            task.add_done_callback(serving.discard)

        try:
            server = await asyncio.get_running_loop().create_server(
                lambda: asyncio.StreamReaderProtocol(BoundedReader(MOST_BYTES), connected),
                self.config.host,
                self.config.port,
            )
        except OSError as error:
            raise Misconfigured(f"cannot listen on {self._place}: {error.strerror}") from None
        try:
            while True:
                host.receiving()
                await asyncio.sleep(60)
        finally:
            server.close()
            for task in serving:
                task.cancel()
            await asyncio.gather(*serving, return_exceptions=True)

    def limits(self, address: Address) -> Limits:
        return Limits()

    def paginate(self, markdown: str) -> list[Page]:
        return [Page(markdown)] if markdown.strip() else []

    async def send(self, address: Address, message: Outgoing) -> str:
        if message.file:
            raise Refused("a satellite cannot show files")
        exchange = self._exchanges.get(address.chat)
        if not exchange or exchange.connection.at_eof():
            raise MustWriteFirst
        exchange.said += sentences(message.page.text)
        if message.asks and message.buttons:
            exchange.said.append(", ".join(button.label for button in message.buttons) + "?")
        exchange.asks |= message.asks
        exchange.failed = message.failed
        return message.key

    async def is_member(self, chat: str, user_id: str) -> bool:
        return user_id == chat

    async def direct_chat(self, user_id: str) -> str:
        raise Refused("a satellite is a room, and has no private chat")

    async def check(self) -> list[str]:
        return [f"In Home Assistant, add the Wyoming Protocol integration with {self._place}"]

    @property
    def _place(self) -> str:
        return f"{self.config.host} port {self.config.port}"

    async def _serve(self, host: Host, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if not self.config.admits(peer := writer.get_extra_info("peername")[0]):
                log.warning("refused %s: add it to `clients` in [channels.%s] to admit it", peer, self.name)
                return
            while event := await _next_event(reader):
                if event.type == "describe":
                    await async_write_event(_INFO.event(), writer)
                elif event.type == "ping":
                    await async_write_event(Event("pong", event.data), writer)
                elif event.type == "transcript":
                    transcript = msgspec.convert(event.data, Transcript)
                    await async_write_event((await self._answer(host, reader, transcript)).event(), writer)
        except (ConnectionError, msgspec.ValidationError) as error:
            log.info("%s closed a connection: %s", self.name, type(error).__name__)
        except Exception:
            log.exception("%s failed to answer", self.name)
        finally:
            writer.close()

    async def _answer(
        self, host: Host, connection: asyncio.StreamReader, transcript: Transcript
    ) -> Handled | NotHandled:
        envelope = self._envelope(transcript)
        chat = envelope.address.chat
        locales = await host.locales()
        with speaking(locales.get(chat) or locales[""]):
            if not envelope.text:
                return NotHandled(tr("I did not catch that."))
            if chat not in await host.allowed_rooms():
                await host.accept([envelope])  # so that the admins are asked
                return NotHandled(tr("I may not listen here yet. An admin can allow it with /room."))
            async with self._one_at_a_time[chat]:
                exchange = self._exchanges[chat] = Exchange(connection)
                try:
                    await host.accept([envelope])
                    await _until_answered(host, envelope.address, exchange)
                finally:
                    del self._exchanges[chat]
        text = "\n".join(exchange.said)
        if exchange.failed:
            return NotHandled(text)
        return Handled(text, continue_conversation=exchange.asks or text.endswith(("?", "？")))

    def _envelope(self, transcript: Transcript) -> Envelope:
        context = transcript.context or Context()
        named = context.satellite_id or context.device_id or NO_SATELLITE
        chat = re.sub(r"[^\w.-]", "_", named, flags=re.ASCII)[:100]
        name = f"{chat.removeprefix('assist_satellite.').replace('_', ' ')} (voice satellite)"
        return Envelope(
            address=Address(self.name, chat),
            id=secrets.token_hex(12),
            sender=Sender(chat, name),
            # Nobody is signed in, so nothing is a command, such as one that links accounts.
            text=re.sub(r"^[\s/／]+", "", re.sub(r"[\x00-\x1f]", " ", transcript.text)).strip(),
            time=time.time(),
            direct=False,
            mentioned=True,
            aloud=True,
            chat_name=name,
        )


async def _next_event(reader: asyncio.StreamReader) -> Event | None:
    """`None` at the end, and for anything that is no event."""
    with suppress(TimeoutError, EOFError, LookupError, TypeError, AttributeError, RecursionError):
        async with asyncio.timeout(IDLE_SECONDS):
            return await async_read_event(reader)
    return None


async def _until_answered(host: Host, address: Address, exchange: Exchange) -> None:
    deadline = time.monotonic() + ANSWER_SECONDS
    while not (exchange.asks or exchange.connection.at_eof()) and await host.is_busy(address):
        if time.monotonic() > deadline:
            exchange.said.append(tr("That takes a while. I will tell you when you next speak to me."))
            return
        await asyncio.sleep(POLL_SECONDS)
