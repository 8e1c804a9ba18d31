"""One scope's Chromium, with that scope's profile."""

import asyncio
import os
import shutil
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from agent.shares.disk import require_room
from agent.shares.space import MB, DiskUsage, NoRoom
from agent.web.config import WebConfig
from bot.features.browser.config import BrowserConfig
from bot.features.browser.gate import NOWHERE, BrowserGate

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page

FLAGS = (
    # Nothing may go round the gate: not loopback, UDP or name look-ups.
    "--proxy-bypass-list=<-loopback>",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # It asks Google who is signed in, at a host that people may also want to visit.
    f"--gaia-url=https://{NOWHERE}",
    "--disk-cache-size=20000000",
)
VARIABLES = ("PATH", "HOME", "LANG", "TZ", "TMPDIR")
SITE_DATA = ("Cache", "Code Cache", "File System", "IndexedDB", "Service Worker", "WebStorage")


class BrowserSession:
    def __init__(self, program: str, config: BrowserConfig, web: WebConfig, profile: Path) -> None:
        self.gate = BrowserGate(web.allow_hosts)
        self.lock = asyncio.Lock()
        self.used = 0.0  # when, by the monotonic clock
        self._program = program
        self._config = config
        self._web = web
        self._profile = profile
        self._stack = AsyncExitStack()
        self._browser: BrowserContext | None = None

    @property
    def is_open(self) -> bool:
        return self._browser is not None

    @property
    def url(self) -> str:
        return self._browser.pages[-1].url if self._browser and self._browser.pages else ""

    async def page(self) -> "Page":
        """The newest tab. The browser is started if need be."""
        marker = self._profile / "in-use"
        if not (self._browser and self._browser.pages and marker.exists()):  # it died, or was erased
            await self.close()
            self._profile.mkdir(parents=True, exist_ok=True)
            marker.touch()
            self._browser = await self._launch()
        return self._browser.pages[-1]

    async def require_room(self) -> None:
        """Over the quota, site data is deleted, as no tool of the user's can reach it. Cookies stay."""
        try:
            await asyncio.to_thread(require_room, self._profile, DiskUsage(MB, 1))
        except NoRoom:
            await self.close()
            for name in SITE_DATA:
                await asyncio.to_thread(shutil.rmtree, self._profile / "Default" / name, ignore_errors=True)
            raise

    async def close(self) -> None:
        self._browser = None
        await self._stack.aclose()

    async def _launch(self) -> "BrowserContext":
        from playwright.async_api import async_playwright

        port = await self._stack.enter_async_context(self.gate.on_loopback())
        playwright = await self._stack.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch_persistent_context(
            self._profile,
            executable_path=self._program,
            args=[f"--proxy-server=socks5://127.0.0.1:{port}", *FLAGS],
            env={name: os.environ[name] for name in VARIABLES if name in os.environ},
            chromium_sandbox=self._config.sandbox and os.geteuid() != 0,
            accept_downloads=False,
        )
        self._stack.push_async_callback(browser.close)
        browser.set_default_timeout(self._web.timeout * 1000)
        return browser
