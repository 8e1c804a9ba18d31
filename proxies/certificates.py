"""The certificates by which aiohttp checks servers."""

import os
import ssl
from collections.abc import Callable
from functools import cache


def import_aiohttp() -> Callable[[], None]:
    """Import it without the system's bundle, which the returned function loads.

    By itself it reads that twice, which is a tenth of a start. The function can run in a thread.
    """
    chosen = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        from aiohttp import connector
    finally:
        if chosen is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = chosen
    return connector._SSL_CONTEXT_VERIFIED.load_default_certs


@cache
def trusted() -> ssl.SSLContext | bool:
    """For a connector's `ssl`. It is aiohttp's own, unless Python finds no certificates, as on macOS."""
    if ssl.get_default_verify_paths().cafile or os.environ.get("SSL_CERT_DIR"):
        return True
    import certifi

    return ssl.create_default_context(cafile=certifi.where())
