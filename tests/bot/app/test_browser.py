"""The app in a real Chromium, at the size of a phone."""

import asyncio

from playwright.async_api import expect

from tests.bot.app.members import chromium, phone, write
from tests.bot.web.conftest import serving
from tests.servers.model import Reply


async def test_the_chat_streams_and_the_app_is_installable(house):
    async with serving(house), chromium() as browser, phone(browser, house, "ben") as tab:
        house.model.script(
            Reply("The first half, **and** the second half.", stall=(stall := asyncio.Event()))
        )
        await write(tab, "Hello")
        await expect(tab.locator("#preview")).to_contain_text("The first")
        stall.set()
        await expect(tab.locator("#posts .prose")).to_contain_text("The first half, and the second half.")
        await tab.evaluate("navigator.serviceWorker.ready.then(() => true)")
        devtools = await tab.context.new_cdp_session(tab)
        found = (await devtools.send("Page.getInstallabilityErrors"))["installabilityErrors"]
        assert {error["errorId"] for error in found} <= {"in-incognito"}
        await tab.goto("/app/devices")
        await tab.get_by_text("Show a sign-in code").click()
        await tab.locator(".qr").wait_for()
