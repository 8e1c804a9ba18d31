"""The names of the hosts that a command may reach."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address

from yarl import URL

from agent.tools.base import ToolError
from i18n import english

ANY_HOST = "*"
MAX_HOSTS = 20
NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,20}")
IN_URL = re.compile(
    r"""\bhttps?://(?:[^\s/@'"]{1,500}@)?([\w.-]+|\[[\da-f:]+\])(?=[\s/:?#'");|&>]|$)""", re.I
)


def host_of(text: str) -> str | None:
    """The host of a URL or of `host:port` in one spelling: ASCII, so that look-alike letters show."""
    with suppress(ValueError):
        return ip_address(text).compressed if "%" not in text else None
    with suppress(ValueError, IndexError):  # yarl raises either
        host = (URL(text if "://" in text else f"//{text}").raw_host or "").rstrip(".")
        if ":" in host:
            return host_of(host) if "%" not in host and ip_address(host) else None
        return host if NAME.fullmatch(host) else None
    return None


def wanted(command: str, given: Iterable[str] = ()) -> list[str]:
    """The hosts to ask for: those `given`, or else those of the command's URLs."""
    hosts = [_pattern(word) for entry in given for word in entry.replace(",", " ").split()]
    hosts = hosts or [host for found in IN_URL.findall(command) if (host := host_of(found))]
    if len(set(hosts)) > MAX_HOSTS:
        raise ToolError(f'At most {MAX_HOSTS} hosts can be named. Ask for any with hosts=["{ANY_HOST}"].')
    return [ANY_HOST] if ANY_HOST in hosts else list(dict.fromkeys(hosts))


def covers(approved: Sequence[str], host: str) -> bool:
    return any(fnmatchcase(host, pattern) or host == f"www.{pattern}" for pattern in approved)


def in_words(hosts: Sequence[str]) -> str:
    if not hosts or ANY_HOST in hosts:
        return english("any public host")
    return ", ".join(f"`{host}`" for host in hosts)


def _pattern(word: str) -> str:
    if word == ANY_HOST:
        return word
    below = "*." if word.startswith("*.") else ""
    host = host_of(word.removeprefix(below))
    if not host or (below and "." not in host):
        raise ToolError(f"{word[:100]!r} is not a host. Write a name, *.name for all below it, or * for any.")
    return below + host
