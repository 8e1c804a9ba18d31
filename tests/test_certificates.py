"""A start loads the certificates by itself, beside its imports."""

import asyncio
import os
import ssl
import sys
from contextlib import AsyncExitStack

import trustme

from tests.support import ROOT

ASK = """
import sys
from bot.cli.home import run_app

async def ask(app):
    import aiohttp, os
    from proxies.sessions import pool_through, session_through

    print(os.environ["SSL_CERT_FILE"])
    for url in sys.argv[1:]:
        for open_session in (pool_through, session_through):
            try:
                async with open_session(None) as session, session.get(url) as response:
                    print(response.status)
            except aiohttp.ClientConnectorCertificateError:
                print("refused")

run_app(ask)
"""


async def answer(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
    writer.close()


async def test_the_authorities_in_the_bundle_are_trusted_and_no_others(house, tmp_path):
    known, bundle, urls = trustme.CA(), tmp_path / "bundle.pem", []
    known.cert_pem.write_to_path(bundle)
    house.write_config()
    async with AsyncExitStack() as stack:
        for authority in (known, trustme.CA()):
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(tls)
            server = await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls)
            stack.callback(server.close)
            urls.append(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        env = house.env | {"SSL_CERT_FILE": os.fspath(bundle)}
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", ASK, *urls, env=env, cwd=ROOT, stdout=asyncio.subprocess.PIPE
        )
        printed, _ = await process.communicate()
    assert printed.decode().splitlines() == [str(bundle), "204", "204", "refused", "refused"]
