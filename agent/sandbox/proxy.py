"""A command's only way out: a gate that speaks HTTP, and lets only approved hosts through."""

import asyncio
import shlex
import socket
import tempfile
from collections.abc import AsyncIterator, Hashable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path

import h11
from aiohttp import BasicAuth
from yarl import URL

from agent.sandbox import hosts
from agent.shares.slots import Slots
from agent.web import addresses
from agent.web.fetch import DIAL_SECONDS, WebError
from agent.web.gate import BACKLOG, MAX_REFUSALS, Gate, Stream, relay

LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}
PORT = 3128  # in the sandbox's own network namespace
FOR_ONE_HOP = (b"connection", b"keep-alive", b"upgrade", b"host", b"proxy-")
NO_PYTHON = "The network needs python3 in the sandbox. The operator can change image under [sandbox]."
Header = tuple[bytes, bytes]


class CommandProxy(Gate):
    def __init__(
        self, approved: Sequence[str], allowed: Sequence[str], slots: Slots, scope: Hashable
    ) -> None:
        super().__init__(allowed, slots, scope)
        self.unapproved: set[str] = set()
        self._approved = approved

    @asynccontextmanager
    async def on_socket(self) -> AsyncIterator[Path]:
        """Listen on a Unix socket for the length of the block."""
        with tempfile.TemporaryDirectory(prefix="mynah-") as folder:
            path = Path(folder).resolve() / "proxy"
            listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=BACKLOG)
            async with self.listening(listener):
                path.chmod(0o666)  # a container may have another user; the folder keeps the rest out
                yield path

    def variables(self, port: int) -> str:
        """A shell line that points programs at the proxy."""
        # The command's own servers are dialled directly, unless the name is meant for the host's.
        own = [
            name
            for name, address in LOOPBACK.items()
            if name not in self._approved and not addresses.is_listed(name, None, address, self._allowed)
        ]
        values = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{port}")
        values["no_proxy"] = ",".join(own)
        settings = [f"{form}={value}" for name, value in values.items() for form in (name, name.upper())]
        return shlex.join(["export", *settings, "NODE_USE_ENV_PROXY=1"])

    def forwarding(self, path: str) -> str:
        """The same, for a sandbox with no network but the socket, which it finds at `path`."""
        source = Path(__file__).with_name("forwarder.py").read_text()
        start = shlex.join(["python3", "-I", "-S", "-c", source, str(PORT), path])
        check = f"command -v python3 >/dev/null || {{ echo {shlex.quote(NO_PYTHON)}; exit 126; }}"
        return f"{check}; {start} || exit 126; {self.variables(PORT)}"

    async def serve(self, client: Stream) -> None:
        with suppress(h11.ProtocolError):
            inner = h11.Connection(h11.SERVER)
            if isinstance(request := await _next_event(inner, client), h11.Request):
                try:
                    await self._answer(client, inner, request)
                except WebError as error:
                    is_refusal = str(error) in self.refusals
                    await _fail(client, HTTPStatus.FORBIDDEN if is_refusal else HTTPStatus.BAD_GATEWAY, error)

    async def _answer(self, client: Stream, inner: h11.Connection, request: h11.Request) -> None:
        is_tunnel = request.method == b"CONNECT"
        url, host, port = self._destination(("https://" if is_tunnel else "") + request.target.decode())
        if is_tunnel:
            async with await self.dial(client, host, port, self.upstream_for(host, port)) as remote:
                await client.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                await remote.write(inner.trailing_data[0])
                await relay(client, remote)
            return
        if url.scheme != "http":
            raise self.refuse(f"The proxy takes http:// addresses, and CONNECT for {url.scheme}.")
        authority = URL.build(scheme="http", host=host, port=port).host_port_subcomponent or ""
        target, headers = url.raw_path_qs, [(b"Host", authority.encode()), *_end_to_end(request)]
        upstream = self.upstream_for(host, port, "http")
        if upstream and upstream.startswith("http"):  # many allow a tunnel only to port 443
            await self.checked_addresses(host, port)
            if login := BasicAuth.from_url(URL(upstream)):
                headers.append((b"Proxy-Authorization", login.encode().encode()))
            remote, target = await _connect_to_proxy(client, URL(upstream)), f"http://{authority}{target}"
        else:
            remote = await self.dial(client, host, port, upstream)
        async with remote:
            await _exchange(
                client, inner, remote, h11.Request(method=request.method, target=target, headers=headers)
            )

    def _destination(self, target: str) -> tuple[URL, str, int]:
        """Checked before any look-up, since a name that is looked up can itself carry data out."""
        try:
            url = URL(target, encoded=True)
            host, port = hosts.host_of(url.raw_host or ""), url.port
        except (ValueError, IndexError):
            host = port = None
        if not (host and port):
            raise self.refuse("The proxy was asked for an address that it cannot read.")
        if not hosts.covers(self._approved, host):
            if len(self.unapproved) < MAX_REFUSALS:
                self.unapproved.add(host)
            raise self.refuse(f"{host} is not among the approved hosts.")
        return url, host, port


async def _connect_to_proxy(client: Stream, proxy: URL) -> Stream:
    try:
        async with asyncio.timeout(DIAL_SECONDS):
            streams = await asyncio.open_connection(proxy.host, proxy.port, ssl=proxy.scheme == "https")
    except OSError:
        raise WebError("The operator's proxy cannot be reached.") from None
    return Stream(*streams, client.deadline)


async def _exchange(client: Stream, inner: h11.Connection, remote: Stream, request: h11.Request) -> None:
    """One request and its response. A second on the same connection could be for another host."""
    outer = h11.Connection(h11.CLIENT)
    await remote.write(outer.send(request))

    async def upload() -> None:
        with suppress(OSError):  # a server may answer and close before it has read all
            await _pass_on(inner, client, outer, remote)

    with suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as both:
            uploading = both.create_task(upload())
            await _pass_on(outer, remote, inner, client)
            uploading.cancel()


async def _pass_on(reading: h11.Connection, source: Stream, writing: h11.Connection, sink: Stream) -> None:
    event = None
    while not isinstance(event, h11.EndOfMessage | h11.ConnectionClosed):
        event = await _next_event(reading, source)
        if isinstance(event, h11.Response | h11.InformationalResponse):
            headers = _end_to_end(event) if isinstance(event, h11.Response) else []
            event = type(event)(status_code=event.status_code, reason=event.reason, headers=headers)
        await sink.write(writing.send(event) or b"")


async def _next_event(connection: h11.Connection, stream: Stream) -> h11.Event:
    while not isinstance(event := connection.next_event(), h11.Event):
        connection.receive_data(await stream.read())
    return event


def _end_to_end(message: h11.Request | h11.Response) -> list[Header]:
    headers: Iterable[Header] = message.headers.raw_items()
    is_chunked = b"transfer-encoding" in dict(message.headers)
    dropped = (*FOR_ONE_HOP, b"content-length") if is_chunked else FOR_ONE_HOP
    kept = [header for header in headers if not header[0].lower().startswith(dropped)]
    return [*kept, (b"Connection", b"close")]


async def _fail(client: Stream, status: HTTPStatus, error: WebError) -> None:
    body = f"{error}\n".encode()
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\nContent-Length: {len(body)}"
    await client.write(f"{head}\r\n\r\n".encode() + body)
