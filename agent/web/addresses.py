"""Which addresses the web tools, the browser and commands may reach."""

import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")


def refusal(host: str, port: int, address: str, allowed: Sequence[str] = ()) -> str | None:
    """Why `address`, which `host` resolved to, is out of bounds; `None` if it may be dialled."""
    ip = _unwrapped(ip_address(address))
    host = host.lower().rstrip(".")
    if is_listed(host, port, address, allowed):
        return None
    if not _is_public(ip):
        fault = "is not a public address"
    elif any(ip in network for network in own_networks()):
        fault = "is on Mynah's own network"
    else:
        return None
    return f"{host} {fault}. The operator can list it in allow_hosts under [web]."


def is_listed(host: str, port: int | None, address: str, allowed: Sequence[str]) -> bool:
    """Whether the operator has made an exception for it; with no `port`, on any."""
    name = re.escape(host)
    spellings = re.compile(rf"({name}|\[{name}\])(:{'[0-9]+' if port is None else port})?", re.I)
    ip = _unwrapped(ip_address(address))
    return any(spellings.fullmatch(entry) or _covers(entry, ip) for entry in allowed)


def own_networks() -> list[IPv4Network | IPv6Network]:
    """Those that this machine is on. A server's addresses are global, and so are a home's under IPv6."""
    import psutil

    networks = []
    interfaces = psutil.net_if_addrs()  # type: ignore[no-untyped-call]
    for own in (one for interface in interfaces.values() for one in interface):
        if own.family in (socket.AF_INET, socket.AF_INET6):
            ip = ip_address(own.address.partition("%")[0])
            length = int(ip_address(own.netmask or 0)).bit_count() or ip.max_prefixlen
            # DHCPv6 gives single addresses on what is still a /64.
            networks.append(ip_network(f"{ip}/{min(length, 64)}", strict=False))
    return networks


def _unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Some IPv6 addresses are only a way to reach an IPv4 one."""
    if isinstance(ip, IPv4Address):
        return ip
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    site_local = isinstance(ip, IPv6Address) and ip.is_site_local
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or site_local)


def _covers(entry: str, ip: IPv4Address | IPv6Address) -> bool:
    with suppress(ValueError):  # a name, not a network
        return ip in ip_network(entry, strict=False)
    return False
