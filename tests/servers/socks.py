"""A SOCKS5 proxy with a login. Whatever host it is asked for, it dials loopback."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress

LOGIN = "operator:pass%40word"


class SocksProxy:
    def __init__(self):
        self.address = ""  # with the login, and with no scheme
        self.asked = []  # (host, port)

    @property
    def ports(self):
        return {port for _, port in self.asked}

    async def serve(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        with closing(writer), suppress(OSError, EOFError):
            await reader.readexactly(1)
            await counted()
            writer.write(b"\5\2")
            await reader.readexactly(1)
            is_known = (await counted(), await counted()) == (b"operator", b"pass@word")
            writer.write(b"\1\0" if is_known else b"\1\1")
            if not is_known:
                return
            is_name = (await reader.readexactly(4))[3] == 3
            host = (await counted()).decode() if is_name else ".".join(map(str, await reader.readexactly(4)))
            port = int.from_bytes(await reader.readexactly(2))
            self.asked.append((host, port))
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"\5\0\0\1" + bytes(6))
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)


@asynccontextmanager
async def socks_proxy():
    proxy = SocksProxy()
    with closing(await asyncio.start_server(proxy.serve, "127.0.0.1", 0)) as server:
        proxy.address = f"{LOGIN}@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield proxy
