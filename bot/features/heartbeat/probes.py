"""The operator's own checks: a URL that must answer, or a command that must succeed."""

import asyncio
import os
import signal
from contextlib import suppress
from subprocess import DEVNULL, PIPE, STDOUT

import aiohttp

from bot.tasks import at_most
from i18n import english
from proxies.sessions import session_for
from scheduler.config import Probe

LONGEST_READ = 1 << 20


async def fault(probe: Probe) -> str:
    """What is wrong, or nothing. It never quotes the URL or the command, which may hold a secret."""
    try:
        async with asyncio.timeout(probe.timeout):
            problem, text = await (_fetch(probe.url) if probe.url else _run(probe.command))
    except TimeoutError:
        return english("No answer within {timeout:g} s.", timeout=probe.timeout)
    except aiohttp.ClientSSLError:
        return english("Its certificate was refused.")
    except (aiohttp.ClientError, OSError) as error:
        fault = (
            english("It cannot be reached ({cause}).")
            if probe.url
            else english("It cannot be run ({cause}).")
        )
        return fault.format(cause=type(error).__name__)
    return problem or (
        "" if probe.contains in text else english("Its answer lacks {contains!r}.", contains=probe.contains)
    )


async def _fetch(url: str) -> tuple[str, str]:
    async with session_for(url, spare_loopback=True) as http, http.get(url) as response:
        if not 200 <= response.status < 300:
            return english("It answered HTTP {status}.", status=response.status), ""
        return "", await _start_of(response.content)


async def _run(command: str) -> tuple[str, str]:
    child = await asyncio.create_subprocess_shell(
        command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, start_new_session=True
    )
    assert child.stdout
    try:
        text = await _start_of(child.stdout)
        while await child.stdout.read(LONGEST_READ):
            pass
        code = await child.wait()
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        await at_most(1, child.communicate())  # it has not ended until its output is read
        raise
    last_line = text.strip().rpartition("\n")[2][:200].replace("`", "'").replace("\0", "")
    if not code:
        return "", text
    fault = english("It exited with {code}: `{line}`") if last_line else english("It exited with {code}.")
    return fault.format(code=code, line=last_line), text


async def _start_of(stream: asyncio.StreamReader | aiohttp.StreamReader) -> str:
    try:
        data = await stream.readexactly(LONGEST_READ)
    except asyncio.IncompleteReadError as end:
        data = end.partial
    return data.decode(errors="replace")
