"""The `browser_*` tools."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from yarl import URL

from adapters.markdown import escape_markdown
from agent import workspace
from agent.context import TurnContext
from agent.shares.space import NoRoom
from agent.tools.base import Approval, Arguments, Tool, ToolError, tool
from agent.web.config import WebConfig
from bot.features.browser.config import BrowserConfig
from bot.features.browser.session import BrowserSession
from bot.features.web_tools.service import MAX_URL, url_approval, with_scheme
from i18n import english

if TYPE_CHECKING:
    from playwright.async_api import Locator, Page

IDLE_SECONDS = 600
SETTLE_MS = 2000  # the longest wait for a page's own requests, after it has loaded


@dataclass
class Browsers:
    _program: str
    _config: BrowserConfig
    _web: WebConfig
    _sessions: dict[int, BrowserSession] = field(default_factory=dict)  # by scope

    def tools(self) -> list[Tool]:
        @tool("execute", rare=True, keeps_state=True, untrusted=True, approval=url_approval)
        async def browser_navigate(context: TurnContext, url: str) -> str:
            """Open a page in a real browser, for sites that need JavaScript, clicks or forms."""
            url = with_scheme(url)
            if not url.lower().startswith(("http://", "https://")) or len(url) > MAX_URL:
                raise ToolError(f"Give an http:// or https:// address of at most {MAX_URL:,} characters.")
            return await self._act(context, lambda page: _visit(page, url), opens=True)

        @tool("read", rare=True, keeps_state=True, untrusted=True)
        async def browser_snapshot(context: TurnContext) -> str:
            """Read the browser's page as it is now, with a ref for each element."""
            return await self._act(context, lambda page: page.wait_for_load_state())

        @tool("execute", rare=True, keeps_state=True, untrusted=True)
        async def browser_click(context: TurnContext, ref: str) -> str:
            """Click the element with this ref, such as e5, on the browser's page."""

            async def click(page: "Page") -> None:
                await (await _element(page, ref)).click()

            return await self._act(context, click)

        @tool("execute", rare=True, keeps_state=True, untrusted=True, approval=self._typing_approval)
        async def browser_type(context: TurnContext, ref: str, text: str, submit: bool = False) -> str:
            """Fill the field, or choose the option of the list, with this ref. submit then presses Enter."""

            async def fill(page: "Page") -> None:
                element = await _element(page, ref)
                is_list = await element.evaluate("element => element.tagName === 'SELECT'")
                await (element.select_option(text) if is_list else element.fill(text))
                if submit:
                    await element.press("Enter")

            return await self._act(context, fill)

        @tool("write", rare=True, keeps_state=True, untrusted=True)
        async def browser_screenshot(context: TurnContext) -> str:
            """Save a picture of the browser's page in the workspace, to send or for vision_analyze."""
            path = f".results/{context.turn.author}/screenshot-{time.time_ns():x}.png"

            async def save(page: "Page") -> None:
                picture = await page.screenshot()
                await asyncio.to_thread(workspace.write_bytes, context.workspace, path, picture)

            await self._act(context, save, describe=False)
            return f"Saved {path}"

        return [browser_navigate, browser_snapshot, browser_click, browser_type, browser_screenshot]

    async def close_scopes(self, scopes: Sequence[int]) -> None:
        for session in [self._sessions[scope] for scope in scopes if scope in self._sessions]:
            async with session.lock:
                await session.close()

    async def close(self) -> None:
        await self.close_scopes(list(self._sessions))

    def _typing_approval(self, context: TurnContext, arguments: Arguments) -> Approval | None:
        """A page reads what is typed at once, and can talk the model into typing private words."""
        session = self._sessions.get(context.audience.scope)
        text = arguments["text"]
        asked = (e.text for e in context.history if e.role == "user" and e.turn == context.turn.id)
        if not context.opened_by_model and any(text in words for words in asked):
            return None
        host = URL(session.url if session else "").raw_authority.lower()
        question = english(
            "May I type this into a page of {host}, which can then read it?", host=escape_markdown(host)
        )
        return Approval(text, question, grant=f"web:{host}")

    async def _act(
        self,
        context: TurnContext,
        action: Callable[["Page"], Awaitable[object]],
        *,
        opens: bool = False,
        describe: bool = True,
    ) -> str:
        from playwright.async_api import Error

        scope = context.audience.scope
        profile = context.home / "files" / str(scope) / "browser"
        session = self._sessions.setdefault(
            scope, BrowserSession(self._program, self._config, self._web, profile)
        )
        async with session.lock:
            if not (opens or session.url):
                raise ToolError("No page is open. Use browser_navigate.")
            session.used = time.monotonic()
            session.gate.refusals.clear()
            await session.require_room()
            await self._free_a_slot(session)
            try:
                async with asyncio.timeout(3 * self._web.timeout):  # a busy page stalls some calls for good
                    await action(await session.page())
                    text = await _describe(session) if describe else ""
            except Error as error:
                cause = error.message.splitlines()[0]
                raise ToolError(" ".join(sorted(session.gate.refusals)) or cause) from None
            except TimeoutError:
                await session.close()
                raise ToolError("The page did not answer, so the browser was closed.") from None
            return "\n".join([*(f"Blocked: {reason}" for reason in sorted(session.gate.refusals)[:5]), text])

    async def _free_a_slot(self, session: BrowserSession) -> None:
        others = [s for s in self._sessions.values() if s is not session and (s.is_open or s.lock.locked())]
        if session.is_open or len(others) < self._config.max_open:
            return
        if not (idle := [other for other in others if not other.lock.locked()]):
            raise ToolError("All browsers are in use. Try again in a moment.")
        oldest = min(idle, key=lambda other: other.used)
        async with oldest.lock:
            await oldest.close()

    async def sweep(self) -> None:
        """Close the browsers that are over their disk quota, or idle."""
        for session in [session for session in self._sessions.values() if session.is_open]:
            with suppress(NoRoom):
                await session.require_room()
        before = time.monotonic() - IDLE_SECONDS
        await self.close_scopes([scope for scope, session in self._sessions.items() if session.used < before])


async def _visit(page: "Page", url: str) -> None:
    from playwright.async_api import Error

    try:
        await page.goto(url)
    except Error:
        # Chromium loads its error page a moment later, and that would interrupt the tab's next visit.
        await page.context.new_page()
        await page.close()
        raise


async def _element(page: "Page", ref: str) -> "Locator":
    element = page.locator(f"aria-ref={ref}")
    if not re.fullmatch(r"[a-z\d]+", ref) or not await element.count():
        raise ToolError(f"The page has no element {ref}. Use a ref from browser_snapshot.")
    return element


async def _describe(session: BrowserSession) -> str:
    from playwright.async_api import TimeoutError as StillBusy

    await asyncio.sleep(0.2)  # for the tab or the navigation that a script starts
    page = await session.page()
    with suppress(StillBusy):
        await page.wait_for_load_state("networkidle", timeout=SETTLE_MS)
    return f"{page.url}\n{await page.title()}\n{await page.aria_snapshot(mode='ai')}"
