"""Reads HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY, in the forms that desktop tools export."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

SCHEMES = {"http": "http", "https": "https", "socks4": "socks4", "socks4a": "socks4"}
SCHEMES |= dict.fromkeys(("socks", "socks5", "socks5h"), "socks5")
PORTS = {"http": 80, "https": 443, "socks4": 1080, "socks5": 1080}
LOOPBACK = "localhost,127.0.0.0/8,::1"

_EXEMPTION = re.compile(r"(?:\w+://)?(?:\[(.+)\]|([^:/]+)|([^/]+))(?::(\d{1,5}))?(/\d{1,3})?/?")
_SHORT_RANGE = re.compile(r"(\d+(?:\.\d+){0,2})(?:(?:\.\*)+|(/\d+))")  # 192.168.* and 169.254/16


class BadProxy(ValueError):
    """Its text names the variable and not the value, which can hold a password."""


def proxy_for(url: str, env: Mapping[str, str] = os.environ, *, spare_loopback: bool = False) -> str | None:
    """The proxy for this address, with a port and one of the schemes in `PORTS`."""
    target = urlsplit(url)
    host = (target.hostname or "").rstrip(".")
    settings = _read(env) or _of_system(host)
    name = target.scheme if settings.get(target.scheme) else "all"
    if not settings.get(name):
        return None
    exemptions = _exemptions(f"{settings.get('no', '')},{LOOPBACK if spare_loopback else ''}")
    written = re.search(r":(\d{1,5})$", target.netloc)  # a bad port is for whoever dials to report
    port = int(written[1]) if written else PORTS.get(target.scheme)
    if any(_covers(hosts, host) and its_port in (None, port) for hosts, its_port in exemptions):
        return None
    return _address(name, settings[name])


def export(saved: Mapping[str, str]) -> None:
    """Add the `saved` settings to this process's own, and spell all as libraries and programs read them."""
    settings = _read(saved) | {name: value for name, value in _read(os.environ).items() if value}
    for name, value in settings.items():
        if name == "no":
            value = ",".join(_spelled(*exemption) for exemption in _exemptions(value))
        elif value:
            value = with_remote_lookup(_address(name, value))
        os.environ[f"{name}_proxy"] = os.environ[f"{name.upper()}_PROXY"] = value


def variables_for(url: str) -> dict[str, str]:
    """For a library or program that reads NO_PROXY itself, and may not know ranges or ports."""
    exempt = _read(os.environ).get("no")
    if not exempt or exempt == "*" or not url.startswith(("http://", "https://")) or proxy_for(url):
        return {}
    return dict.fromkeys(("no_proxy", "NO_PROXY"), f"{exempt},{urlsplit(url).hostname}")


def with_remote_lookup(proxy: str) -> str:
    """curl and its like leave names to a SOCKS proxy only when the scheme says so."""
    return proxy.replace("socks5://", "socks5h://", 1).replace("socks4://", "socks4a://", 1)


def _read(env: Mapping[str, str]) -> dict[str, str]:
    """Lower case wins, as in curl."""
    names = ("http", "https", "all", "no")
    found = {name: env.get(f"{name}_proxy", env.get(f"{name.upper()}_PROXY")) for name in names}
    return {name: value.strip() for name, value in found.items() if value is not None}


def _of_system(host: str) -> dict[str, str]:
    """macOS has settings outside the environment."""
    from urllib.request import getproxies, proxy_bypass

    return {} if proxy_bypass(host) else getproxies()


def _address(name: str, value: str) -> str:
    with suppress(ValueError, KeyError):
        parts = urlsplit(value if "://" in value else f"http://{value}")
        scheme = SCHEMES[parts.scheme]
        if parts.hostname and not re.search(r"\s", value) and "@" not in "".join(parts[2:]):
            port = "" if parts.port else f":{PORTS[scheme]}"
            return f"{scheme}://{parts.netloc.rstrip(':')}{port}"
    raise BadProxy(
        f"{name.upper()}_PROXY is not a proxy's address. Write it like http://host:3128 or "
        "socks5://user:password@host:1080, with any signs in the password percent-encoded."
    )


Hosts = IPv4Network | IPv6Network | str  # a range, a domain with its subdomains, or "*"


def _exemptions(listed: str) -> list[tuple[Hosts, int | None]]:
    """Each with its port, if it names one. What cannot be read is skipped, as other programs do."""
    found: list[tuple[Hosts, int | None]] = []
    for match in filter(None, map(_EXEMPTION.fullmatch, re.split(r"[\s,;'\"]+", listed.lower()))):
        if hosts := _hosts((match[1] or match[2] or match[3]) + (match[5] or "")):
            found.append((hosts, int(match[4]) if match[4] else None))
    return found


def _hosts(text: str) -> Hosts | None:
    if short := _SHORT_RANGE.fullmatch(text):
        given = short[1].count(".") + 1
        text = short[1] + ".0" * (4 - given) + (short[2] or f"/{8 * given}")
    with suppress(ValueError):
        return ip_network(text.partition("%")[0], strict=False)
    if text in ("*", "<local>"):
        return "localhost" if text == "<local>" else text
    domain = text.lstrip("*").strip(".")
    return domain if re.fullmatch(r"[a-z0-9_.-]+", domain) and re.search("[a-z]", domain) else None


def _covers(hosts: Hosts, host: str) -> bool:
    if isinstance(hosts, str):
        return hosts == "*" or f".{host}".endswith(f".{hosts}")
    try:
        return ip_address(host) in hosts
    except ValueError:
        return False


def _spelled(hosts: Hosts, port: int | None) -> str:
    if isinstance(hosts, str):
        return f"{hosts}:{port}" if port else hosts
    at, prefix = f":{port}" if port else "", f"/{hosts.prefixlen}" if hosts.num_addresses > 1 else ""
    if hosts.version == 6 and (at or prefix):  # in any other spelling, httpx cannot make a client
        return f"all://[{hosts.network_address}]{at}{prefix}"
    return f"{hosts.network_address}{at}{prefix}"
