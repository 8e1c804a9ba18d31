"""Tells the requests of our own pages from those that another site makes a browser send."""

import ipaddress

from aiohttp import web
from yarl import URL

from bot.web.config import DashboardConfig

WRONG_HOST = "To use this host name, set `url` under [dashboard].\n"


def is_our_host(request: web.Request, config: DashboardConfig) -> bool:
    """Against DNS rebinding, which needs a host name: a bare IP address is safe."""
    try:
        host = URL(f"http://{request.headers.get('Host', '')}").host or ""
        return host in ("localhost", URL(config.url).host) or bool(ipaddress.ip_address(host))
    except ValueError:
        return False


def is_our_origin(request: web.Request, config: DashboardConfig) -> bool:
    ours = {f"{scheme}://{request.headers['Host']}" for scheme in ("http", "https")}
    return (request.headers.get("Origin") or "none") in {*ours, config.url}


def cookie_name(request: web.Request, stem: str) -> str:
    """Browsers share cookies between ports, so two installs on one machine need two names."""
    port = request.headers["Host"].rpartition(":")[2]
    return f"{stem}{port if port.isascii() and port.isdecimal() else ''}"
