"""The browser's only way out, for every kind of request: a gate that speaks SOCKS5."""

from collections.abc import Sequence
from contextlib import suppress

from agent.shares.slots import Slots
from agent.web.fetch import WebError
from agent.web.gate import Gate, Stream, relay

CONNECT_BY_NAME = b"\x05\x01\x00\x03"  # Chromium sends addresses as names too
GRANTED, REFUSED = (bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0]) for code in (0, 2))
CONNECTIONS = 128
NOWHERE = "nowhere.invalid"
# Always refused. Chromium contacts these whatever its flags, and reports each form to the first.
CHROMIUM_HOSTS = ("content-autofill.googleapis.com", "update.googleapis.com", NOWHERE)


class BrowserGate(Gate):
    def __init__(self, allowed: Sequence[str]) -> None:
        super().__init__(allowed, Slots(CONNECTIONS, CONNECTIONS))

    async def serve(self, client: Stream) -> None:
        read = client.reader.readexactly
        await read((await read(2))[1])
        await client.write(b"\x05\x00")
        if await read(4) != CONNECT_BY_NAME:
            return
        host = (await read((await read(1))[0])).decode()
        port = int.from_bytes(await read(2))
        if host not in CHROMIUM_HOSTS:
            with suppress(WebError):
                async with await self.dial(client, host, port, self.upstream_for(host, port)) as remote:
                    await client.write(GRANTED)
                    await relay(client, remote)
                return
        await client.write(REFUSED)
