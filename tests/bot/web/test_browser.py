"""The dashboard in a real Chromium, with hostile text in every field."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests.bot.web import sample
from tests.servers.model import Reply, last_text
from tests.support import require_program, until

HOSTILE = " \"'></textarea></pre><img src=x class=injected onerror=alert(1)><script>alert(1)</script>{{7*7}}"
PAGES = ["/", "/chat", "/conversations", "/memory", "/skills", "/jobs", "/failures", "/people", "/limits"]
SEARCHES = ["/conversations?q=mushrooms", "/memory?q=mushrooms"]
expect.set_options(timeout=60_000)


@asynccontextmanager
async def browser_tab(**options):
    program = require_program("chromium", "apt install chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        tab = await browser.new_page(**options)
        tab.set_default_timeout(60_000)
        yield tab
        await browser.close()


@pytest.fixture
async def tab(web):
    """Signed in. A script error, a breach of the content policy or an alert fails the test."""
    faults = []

    async def answer(dialog):
        faults.extend([dialog.message] if dialog.type != "confirm" else [])
        await dialog.accept()

    async with browser_tab(base_url=web.url) as tab:
        tab.on("dialog", answer)
        tab.on("pageerror", faults.append)
        tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        await tab.goto(await web.link())
        await expect(tab.locator("h1")).to_have_text("Overview")
        yield tab
        assert not faults and not await tab.locator(".injected").count()


async def press(tab, label, notice):
    await tab.get_by_role("button", name=label, exact=True).first.click()
    await expect(tab.locator("#notice")).to_contain_text(notice)


async def test_every_page_shows_hostile_text_as_text_and_fits_a_phone(web, tab):
    details = await web.app.store.write(sample.fill, HOSTILE)
    await tab.set_viewport_size({"width": 375, "height": 700})
    for path in [*PAGES, *SEARCHES, *details.values()]:
        assert (await tab.goto(path)).status == 200
        assert not await tab.locator(".injected, main script").count(), path
        assert path == "/chat" or "<script>alert(1)</script>{{7*7}}" in await tab.text_content("main"), path
        assert await tab.evaluate("document.documentElement.scrollWidth") <= 375, path

    await tab.get_by_role("button", name="Sign out").click()
    await expect(tab.locator("h1")).to_have_text("Sign in to Mynah")
    assert (await tab.goto("/people")).status == 401
    await tab.get_by_label("Sign-in link").fill(HOSTILE)
    await press(tab, "Sign in", "has expired")
    await tab.get_by_label("Sign-in link").fill(await web.link())
    await tab.keyboard.press("Enter")
    await expect(tab.locator("h1")).to_have_text("Overview")


async def test_the_chat_streams_asks_stops_and_is_kept(house, tab):
    async def say(text):
        await tab.get_by_label("Message").fill(text)
        await tab.keyboard.press("Enter")

    go_on, last = asyncio.Event(), tab.locator("#posts .post").last
    reply = f"**First** words, and more words.{HOSTILE} [link](javascript:alert(1)) ![x](/static/mynah.svg)"
    house.model.script(Reply(reply, stall=go_on))
    await tab.goto("/chat")
    await say(f"Hello{HOSTILE}")
    await expect(tab.locator("#preview strong")).to_have_text("First")
    go_on.set()
    await expect(tab.locator("#posts .post.prose")).to_contain_text(HOSTILE)
    await expect(tab.locator("#preview")).to_be_hidden()
    assert last_text(house.model.requests[0]).endswith(f"Hello{HOSTILE}")
    assert not await tab.locator("#posts a, #posts img").count()

    house.model.script(
        Reply(calls=[("clarify", {"question": "Which?", "options": ["Tea", HOSTILE]})]), Reply("Poured.")
    )
    await say("A drink")
    await tab.get_by_role("button", name="onerror").click()
    await expect(last).to_have_text("Poured.")
    await expect(tab.locator("#posts .post", has_text="Which?")).to_contain_text(f"✓ {HOSTILE}")
    assert not await tab.locator("#posts button").count()

    for stop_from, word, outcome in (("/chat", "This", "Stopped."), ("/", "That", "Nothing is running")):
        house.model.script(Reply(f"{word} will be cut short.", stall=asyncio.Event()))
        await say(f"Go on{HOSTILE}")
        await expect(tab.locator("#preview")).to_contain_text(word)
        await tab.goto(stop_from)
        await tab.get_by_role("button", name="Stop").click()
        await expect(tab.locator("main")).to_contain_text(outcome)
        await until(lambda: not house.model.streaming)
        await tab.goto("/chat")
        await expect(last).to_contain_text("topped")
        await expect(tab.locator("#preview")).to_be_hidden()
    await expect(tab.locator("#posts .post").first).to_have_text(f"Hello{HOSTILE}")


async def test_the_same_words_sent_twice_in_a_moment_are_two_messages(house, tab):
    await tab.goto("/chat")
    await tab.evaluate("""() => {
        const form = document.getElementById("composer");
        for (const text of ["Yes", "Yes"]) {
            form.elements.text.value = text;
            form.requestSubmit();
        }
    }""")
    await expect(tab.locator("#posts .own")).to_have_text(["Yes", "Yes"])


async def test_searching_and_editing_a_fact(house, web, tab):
    await web.app.store.write(sample.fill, HOSTILE)
    await tab.get_by_role("link", name="Conversations").click()
    await tab.get_by_role("searchbox").fill(f"mushrooms market{HOSTILE}")
    await tab.keyboard.press("Enter")
    await expect(tab.get_by_role("searchbox")).to_have_value(f"mushrooms market{HOSTILE}")
    await tab.locator("mark", has_text="mushrooms").click()
    await expect(tab.locator(":target")).to_contain_text("no mushrooms")
    steps = ["user", "model", "tool", "model", "question", "tool", "model", "assistant"]
    await expect(tab.locator(".timeline > li[class]:not(.anchor)")).to_have_class(steps)

    await tab.goto("/memory?q=mushrooms")
    await tab.get_by_role("link", name="Wants no mushrooms").click()
    await expect(tab.locator(".graph")).to_contain_text("Is vegetarian")
    await tab.get_by_label("Text").fill(too_long := "x" * 4001)
    await press(tab, "Save", "at most 4,000")
    await expect(tab.get_by_label("Text")).to_have_value(too_long)
    await tab.get_by_label("Text").fill(text := f"Loves\nchanterelles{HOSTILE}")
    await press(tab, "Save", "Saved.")
    await expect(tab.get_by_label("Text")).to_have_value(text)
    await expect(tab.locator("section", has_text="History")).to_contain_text("Wants no mushrooms")
    assert house.query("select origin from facts where text = :text and replaced_by is null", text=text)
    await press(tab, "Forget", "forgotten")
    assert not house.query("select 1 from facts where text like '%mushrooms%' or text like 'Loves%'")


async def test_editing_and_rolling_back_a_skill_running_a_job_and_admitting_a_stranger(house, web, tab):
    details = await web.app.store.write(sample.fill, HOSTILE)
    await tab.goto(details["skill"])
    await tab.get_by_label("Description").fill(f"Dinners{HOSTILE}")
    await tab.get_by_label("Instructions").fill(f"Order pizza.{HOSTILE}")
    await press(tab, "Save as a new version", "version 3")
    await expect(tab.locator("#version3 .added").last).to_have_text(f"+Order pizza.{HOSTILE}")
    await tab.locator("#version1").get_by_role("button").click()
    await expect(tab.locator("#notice")).to_contain_text("back at version 1")
    first, *_, last = house.query("select body from skill_versions order by number")
    assert first == last and await tab.get_by_label("Instructions").input_value() == first.body
    await tab.locator("#version2 .tree a").click()
    await expect(tab.locator(".turn .timeline")).to_contain_text("no mushrooms")

    house.model.script(Reply("Sunny."))
    await tab.goto(details["job"])
    await press(tab, "Run now", "queued")
    await until(lambda: house.query("select 1 from job_runs where turn > 0 and outcome = 'ok'"))
    assert HOSTILE in last_text(house.model.requests[-1])
    await press(tab, "Pause", "paused")
    await press(tab, "Resume", "next on")

    await tab.goto("/people")
    await press(tab, "As a guest", f"A stranger{HOSTILE} now has the guest role")
    await tab.get_by_label("Role of A stranger").select_option("member")
    await expect(tab.locator("#notice")).to_contain_text("has the member role")
    await press(tab, "Block", "is blocked")
    await press(tab, "Revoke", "revoked")
    await press(tab, "Ignore", "ignores")
    assert house.query("select role from accounts where user_id = '999'") == [("member",)]
    assert not house.query("select 1 from tokens where kind = 'api' union select 1 from rooms where allowed")
