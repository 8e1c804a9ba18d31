"""The app in a real Chromium, at the size of a phone."""

import asyncio
import json

import pytest
from aiohttp.web import Response
from playwright.async_api import async_playwright, expect

from bot.features.app.site import Site
from bot.web import chat
from bot.web.mounts import mounts
from memory.chats import posts
from memory.chats.posts import Post
from tests.bot.app import sample
from tests.bot.app.members import PHONE, chromium, link_for, phone, sign_in, signed_in, write
from tests.bot.app.test_chat import photo
from tests.bot.web.conftest import serving
from tests.servers.model import Reply, last_text
from tests.support import require_program, until

HOSTILE = "zebrafinch \"'></textarea><img src=x class=injected>{{7*7}}" + "W" * 80
COMES_BACK = "document.dispatchEvent(new Event('visibilitychange'))"
# What a phone cannot show, a finger cannot hit, an eye cannot read, or a screen reader cannot name.
FAULTS = """() => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  const shown = [...document.querySelectorAll("main *, nav *")]
    .filter((one) => one.checkVisibility() && !one.closest(".unseen"));
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((part) => (colour.startsWith("rgb") ? part / 255 : +part));
    return [r, g, b].map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
      .reduce((sum, c, n) => sum + c * [0.2126, 0.7152, 0.0722][n], 0.05);
  };
  const behind = (one) => {
    const colour = getComputedStyle(one).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(one.parentElement) : colour;
  };
  const faults = [];
  for (const one of shown) {
    const box = one.getBoundingClientRect();
    const hasText = [...one.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    const pair = [light(getComputedStyle(one).color), light(behind(one))];
    const isControl = one.matches("button, input, select, textarea, summary, nav a");
    const name = one.ariaLabel || one.labels?.[0]?.innerText
      || (!one.matches("textarea, select") && one.innerText);
    if (box.right > innerWidth + 1) faults.push(["too wide", one.outerHTML]);
    if (hasText && Math.max(...pair) / Math.min(...pair) < 4.5) faults.push(["faint", one.outerHTML]);
    if (isControl && box.height < 40) faults.push(["too small", one.outerHTML]);
    if (isControl && !name) faults.push(["nameless", one.outerHTML]);
    if (one.matches(".injected")) faults.push(["injected", one.outerHTML]);
  }
  return faults;
}"""


@pytest.mark.slow
async def test_two_members_side_by_side_in_light_and_dark(house):
    async with serving(house) as web, signed_in(house, "ben") as member, chromium() as browser:
        await sample.fill(member, HOSTILE)
        narrow = {"viewport": {"width": 340, "height": 640}}
        async with (
            phone(browser, house, "ben", color_scheme="light", **narrow) as ben,
            phone(browser, house, "cat", color_scheme="dark", **narrow) as cat,
        ):
            stall = asyncio.Event()
            house.model.script(Reply("A zebrafinch is **small**, and it sings all day.", stall=stall))
            await write(ben, "What is it?")
            await expect(ben.locator("#preview")).to_contain_text("A zebrafinch")
            await write(cat, "Hello")
            await expect(cat.locator("#posts .prose")).to_contain_text("Hello from the model.")
            assert "zebrafinch" not in await cat.content()
            stall.set()
            await expect(ben.get_by_role("log")).to_contain_text("is small, and it sings all day.")
            assert "Hello" not in await ben.locator("#posts").inner_text()

            pages = [addon.menu.path for _, addon in Site(web.app).frame.addons if addon.menu]
            for path in [*pages, "/more"]:
                for tab in (ben, cat):
                    assert (await tab.goto(f"/app{path}")).ok
                    if path == "/":
                        await tab.locator("#posts .prose").first.wait_for()
                assert "zebrafinch" not in (await cat.content()).lower(), path
                for scheme in ("dark", "light"):
                    await ben.emulate_media(color_scheme=scheme)
                    assert await ben.evaluate(FAULTS) == [], (path, scheme)
                assert await cat.evaluate(FAULTS) == [], path
            colours = {await tab.evaluate("getComputedStyle(document.body).color") for tab in (ben, cat)}
            assert len(colours) == 2


async def test_a_member_uses_the_chat_and_the_lists_by_keyboard(house):
    desktop = {"is_mobile": False, "has_touch": False}
    async with serving(house), chromium() as browser, phone(browser, house, "ben", **desktop) as tab:
        question = {"question": "Which?", "options": ["Tea", "Coffee"]}
        house.model.script(Reply(calls=[("clarify", question)]))
        house.model.respond = lambda body: Reply(f"Heard: {last_text(body)}")
        await tab.locator("#files").set_input_files(
            {"name": "a.png", "mimeType": "image/png", "buffer": photo()}
        )
        await tab.keyboard.type("Pour me one")
        await tab.keyboard.press("Enter")
        await expect(tab.locator("#posts img")).to_have_js_property("naturalWidth", 320)
        await tab.get_by_role("button", name="Coffee").press("Enter")
        await expect(tab.locator("#posts .prose").last).to_contain_text("Heard")
        await expect(tab.locator("#posts .prose").last).to_contain_text("Coffee")
        await expect(tab.get_by_role("button", name="Coffee")).to_have_count(0)

        await tab.get_by_label("Write to Mynah").fill("/remi")
        await tab.get_by_role("button", name="/remind").press("Enter")
        await tab.get_by_role("link", name="Lists").press("Enter")
        await tab.get_by_text("New list").press("Enter")
        await tab.get_by_label("Name").fill("packing")
        await tab.keyboard.press("Enter")
        await tab.get_by_label("Add an item").fill("tent, stove")
        await tab.keyboard.press("Enter")
        await tab.get_by_role("checkbox", name="stove").wait_for()
        await expect(tab.get_by_label("Add an item")).to_be_focused()
        await tab.get_by_role("checkbox", name="tent").press("Space")
        await expect(tab.get_by_role("checkbox")).to_have_text(["stove"])
        await tab.get_by_role("button", name="Delete").press("Enter")
        await tab.keyboard.press("Escape")
        await tab.get_by_role("link", name="Chat").press("Enter")
        await expect(tab.get_by_label("Write to Mynah")).to_have_value("/remind ")
        assert "stove" in await house.ask("ben", "/list")

        await house.ask("ann", "/block ben")
        await expect(tab.get_by_role("alert")).to_contain_text("You are signed out")
        await expect(tab.locator("#posts .post")).to_have_count(0)


@pytest.mark.slow
async def test_an_old_link_opens_the_app_and_an_old_tab_follows_the_devices_owner(house):
    async with serving(house), chromium() as browser:
        link = await link_for(house, "ben")
        async with phone(browser, house, link=link) as tab:
            await tab.goto("/")
            await tab.get_by_role("link", name="Open the app").click()
            await expect(tab.locator("#welcome")).to_contain_text("Hello, Ben")
            await tab.goto(link, wait_until="commit")  # it leads on, perhaps before it has loaded
            await expect(tab.locator("#notice")).to_contain_text("still signed in as Ben")
            await expect(tab.locator("#welcome")).to_be_visible()

            await sign_in(await tab.context.new_page(), await link_for(house, "cat"))
            await tab.evaluate(COMES_BACK)
            await expect(tab.locator("#welcome")).to_contain_text("Hello, Cat")
            await write(tab, "/remember I keep bees")
            await expect(tab.locator("#posts")).to_contain_text("I will remember")
            await tab.goto("/app/memory")
            await expect(tab.locator("#page")).to_contain_text("I keep bees")
            await house.ask("ann", "/block cat")
            await tab.evaluate(COMES_BACK)
            await expect(tab.locator("#sign-in")).to_contain_text("You have no access")


@pytest.mark.slow
async def test_all_history_can_be_read_and_follows_a_forgetting(house):
    house.config["chat"]["message_chars"] = 100
    async with serving(house) as web, signed_in(house, "ben") as ben, chromium() as browser:
        count = 2 * chat.PAGE + 5

        def add(db):
            for n in range(count):
                posts.add(db, Post(scope=ben.scope, address=f"web:{ben.scope}", key=str(n), text=f"Line {n}"))

        await web.app.store.write(add)
        async with phone(browser, house, "ben") as tab:
            await expect(tab.get_by_text(f"Line {count - 1}")).to_be_in_viewport()
            for shown in (2 * chat.PAGE, count):
                await tab.get_by_role("button", name="Earlier messages").click()
                await expect(tab.locator("#posts .post")).to_have_count(shown)
            await expect(tab.locator("#posts .text")).to_have_text([f"Line {n}" for n in range(count)])
            await expect(tab.get_by_role("button", name="Earlier messages")).to_be_hidden()

            await write(tab, "/remember My locker code is 8263")
            await expect(tab.get_by_role("log")).to_contain_text("I will remember")
            await ben.submit(f"/memory/{ben.last('facts')}/forget")
            await expect(tab.locator("#posts")).not_to_contain_text("8263")

            await write(tab, "word " * 30)
            await expect(tab.locator("#unsent")).to_contain_text("too long")
            await tab.get_by_role("button", name="Edit").click()
            await expect(tab.get_by_label("Write to Mynah")).to_have_value(("word " * 30).strip())


class Line:
    """A proxy before the server. It can be down, or lose the answers to messages."""

    def __init__(self):
        self.is_down = self.loses_answers = False
        self.lost = 0

    def install(self, app):
        def load():
            site = Site(app)

            async def handle(request):
                if self.is_down:
                    return Response(status=502)
                response = await site.handle(request)
                if self.loses_answers and request.path == "/app/chat" and response.status == 200:
                    self.lost += 1
                    return Response(status=504)
                return response

            return handle

        mounts(app)["app"] = load


@pytest.mark.slow
async def test_it_installs_and_a_message_written_offline_is_sent_once_and_as_its_writer(house, tmp_path):
    line = Line()
    program = require_program("chromium", "apt install chromium")
    async with serving(house, line.install) as web, async_playwright() as playwright:
        # Only a profile that lasts can install an app.
        device = await playwright.chromium.launch_persistent_context(
            tmp_path / "profile", executable_path=program, **PHONE
        )
        device.set_default_timeout(60_000)
        tab = await device.new_page()
        await sign_in(tab, await link_for(house, "ben"))
        await tab.evaluate("navigator.serviceWorker.ready.then(() => true)")
        devtools = await device.new_cdp_session(tab)
        assert (await devtools.send("Page.getInstallabilityErrors"))["installabilityErrors"] == []

        line.is_down = True
        await tab.goto(f"{web.url}/app/lists")
        await expect(tab.get_by_role("alert")).to_contain_text("No connection")
        await tab.locator("#files").set_input_files(
            {"name": "a.txt", "mimeType": "text/plain", "buffer": b"quince"}
        )
        await write(tab, "From the train")
        await expect(tab.locator("#unsent")).to_contain_text("From the train")
        await tab.reload()
        await expect(tab.locator("#unsent")).to_contain_text("Not sent yet")

        await device.clear_cookies()
        line.is_down = False
        await sign_in(tab, await link_for(house, "cat"))
        await write(tab, "Hello")
        await expect(tab.locator("#posts .prose")).to_have_count(1)
        assert "From the train" not in await tab.content() + json.dumps(house.model.requests)

        line.loses_answers = True
        await sign_in(tab, await link_for(house, "ben"))
        await until(lambda: line.lost >= 2)
        line.loses_answers = False
        await write(tab, "/whoami")
        await expect(tab.locator("#posts .prose")).to_have_count(2)
        await expect(tab.locator("#posts .own")).to_contain_text(["a.txt", "From the train", "/whoami"])
        await expect(tab.locator(".post.own")).to_have_count(3)
        assert "quince" in json.dumps(house.model.requests)

        await tab.goto(f"{web.url}/app/devices")
        await tab.locator("li", has_text="This device").get_by_role("button").click()
        await tab.get_by_role("dialog").get_by_role("button", name="Sign out").click()
        await expect(tab.get_by_label("Sign-in link")).to_be_visible()
        assert await tab.evaluate("caches.keys()") == []
        await device.close()
