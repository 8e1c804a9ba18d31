"""What the adapters share about HTTP: downloads, and whether a failed request may have arrived."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import aiohttp

from adapters.channel import ChannelError, OutcomeUnknown, RateLimited, Refused, Unreachable
from adapters.files import read_download
from i18n import english
from proxies.sessions import NEVER_CONNECTED

T = TypeVar("T")


async def retrying(request: Callable[[], Awaitable[T]]) -> T:
    """Wait out rate limits, for a request that nobody else would repeat."""
    while True:
        try:
            return await request()
        except RateLimited as limit:
            await asyncio.sleep(limit.retry_after)


async def file_from(platform: str, response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    if response.status >= 500:
        raise server_fault(platform, response.status)
    if response.status != 200:
        raise Refused(
            english(
                "{platform} did not hand the file over (HTTP {status})",
                platform=platform,
                status=response.status,
            )
        )
    return await read_download(response.content.iter_any(), max_bytes)


@contextmanager
def connection_faults(platform: str) -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        raise connection_fault(platform, error) from None


def connection_fault(platform: str, error: BaseException) -> ChannelError:
    """The error's own text is left out, because it can hold a URL with a token."""
    kind = type(error)
    if isinstance(error, NEVER_CONNECTED):
        return Unreachable(
            english("{platform} cannot be reached ({name})", platform=platform, name=kind.__name__)
        )
    return OutcomeUnknown(
        english("{platform} did not answer ({name})", platform=platform, name=kind.__name__)
    )


def server_fault(platform: str, status: int) -> ChannelError:
    """502 and 503 come from in front of the service; after any other 5xx it may have acted."""
    kind = Unreachable if status in (502, 503) else OutcomeUnknown
    return kind(english("{platform} is having trouble (HTTP {status})", platform=platform, status=status))
