"""Runs in the sandbox before the command: `python3 -c SOURCE PORT SOCKET`.

Programs can use a proxy only on a port, and Mynah can reach into an empty network namespace only with a Unix
socket, so this joins the two. It decides nothing. It imports nothing of ours, and suits Python 3.7.
"""

from __future__ import annotations

import asyncio
import os
import socket
import sys
from contextlib import closing, suppress


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while not reader.at_eof():
        writer.write(await reader.read(1 << 16))
        await writer.drain()
    writer.write_eof()


async def forward(listener: socket.socket, path: str) -> None:
    async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            from_proxy, to_proxy = await asyncio.open_unix_connection(path)
            with closing(to_proxy):
                await asyncio.gather(copy(reader, to_proxy), copy(from_proxy, writer))

    await (await asyncio.start_server(join, sock=listener)).serve_forever()


def main(port: int, path: str) -> None:
    """Returns once the port is open, and leaves a child to serve it."""
    listener = socket.socket()
    try:
        with socket.socket(socket.AF_UNIX) as trial:
            trial.connect(path)
        listener.bind(("127.0.0.1", port))
    except OSError as error:
        sys.exit(f"The sandbox cannot reach Mynah's proxy: {error.strerror}.")
    listener.listen()
    if not os.fork():
        nothing = os.open(os.devnull, os.O_RDWR)
        for standard in range(3):
            os.dup2(nothing, standard)
        asyncio.run(forward(listener, path))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
