"""Members who are signed in to the app, with an HTTP client or in Chromium.

async def test_something(house):
    async with serving(house), signed_in(house, "ben") as ben:
        assert await ben.ask("Hello")
        async with chromium() as browser, phone(browser, house, "ben") as tab:
            await write(tab, "Hello")
"""

import json
import re
import secrets
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
from playwright.async_api import async_playwright, expect

from tests.support import require_program, until

PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}
expect.set_options(timeout=60_000)


def link_in(text):
    return re.search(r"http\S+/app/sign-in#[\w-]+", text)[0]


async def link_for(house, name):
    return link_in(await house.ask(name, "/app"))


@dataclass
class Member:
    house: object
    http: httpx.AsyncClient  # its paths are below /app
    scope: int

    async def say(self, text, files=None, **fields):
        fields = {"text": text, "key": secrets.token_hex(16)} | fields
        return await self.http.post("/chat", data=fields, files=files)

    def replies(self):
        query = "select text from posts where address = :address and not from_person order by id"
        return [text for (text,) in self.house.query(query, address=f"web:{self.scope}")]

    async def ask(self, text, files=None, **fields):
        """As `House.ask`."""
        before = len(self.replies())
        (await self.say(text, files, **fields)).raise_for_status()
        await until(lambda: self.replies()[before:] and self.house.is_quiet())
        return "\n".join(self.replies()[before:])

    def last(self, table):
        """The id of the newest row that they made."""
        return self.house.query(f"select max(id) from {table} where author = :me", me=self.scope)[0][0]

    async def page(self, path):
        return (await self.http.get(path)).raise_for_status().text

    async def submit(self, path, **fields):
        """The notice of a form that is taken."""
        response = await self.http.post(path, data=fields)
        assert response.is_success, response.text
        return response.json()["notice"]

    async def refusal(self, path, **fields):
        response = await self.http.post(path, data=fields)
        assert response.is_client_error, response.text
        return response.json()["error"]

    async def events(self, first=0):
        """Each event's name and data."""
        async with self.http.stream("GET", "/chat/events", params={"first": first}) as response:
            async for line in response.aiter_lines():
                if line.startswith("event: "):
                    name = line.removeprefix("event: ")
                elif line.startswith("data: "):
                    yield name, json.loads(line.removeprefix("data: "))


def client(url, **headers):
    """Signed out. It speaks no TLS, so it need not load the certificates."""
    headers |= {"Origin": url}
    return httpx.AsyncClient(
        base_url=f"{url}/app", headers=headers, timeout=60, trust_env=False, verify=False
    )


@asynccontextmanager
async def using(house, link, **headers):
    async with client(link_in(link).partition("/app/")[0], **headers) as http:
        (await http.post("/sign-in", data={"code": link})).raise_for_status()
        yield Member(house, http, int(re.search(r'data-account="(\d+)"', (await http.get("/")).text)[1]))


@asynccontextmanager
async def signed_in(house, name):
    async with using(house, await link_for(house, name)) as member:
        yield member


@asynccontextmanager
async def chromium(*arguments):
    program = require_program("chromium", "apt install chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=list(arguments))
        yield browser
        await browser.close()


@asynccontextmanager
async def phone(browser, house, name="", link="", **options):
    """A tab with its own cookies, at the member's chat. A script error or an alert fails the test."""
    link = link or await link_for(house, name)
    context = await browser.new_context(base_url=link.partition("/app/")[0], **PHONE | options)
    context.set_default_timeout(60_000)
    tab = await context.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: faults.append(dialog.message))
    await sign_in(tab, link)
    yield tab
    await context.close()
    assert not faults


async def sign_in(tab, link):
    await tab.goto(link)
    await expect(tab.locator("#pasting")).to_be_hidden()
    await tab.locator("#sign-in button").click()
    await tab.locator("#welcome:visible, #posts .post").first.wait_for()


async def write(tab, text):
    await tab.locator("#composer textarea").fill(text)
    await tab.locator("#composer .primary").click()
