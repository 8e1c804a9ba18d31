"""The dashboard in a real Chromium, with hostile text in every field."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from memory.identity import tokens
from memory.models import usage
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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
    await tab.get_by_role("combobox", name="Role of A stranger").select_option("member")
    await tab.get_by_role("button", name="Change the role of A stranger").click()
    await expect(tab.locator("#notice")).to_contain_text("has the member role")
    await press(tab, "Block", "is blocked")
    await press(tab, "Revoke", "revoked")
    await press(tab, "Ignore", "ignores")
    assert house.query("select role from accounts where user_id = '999'") == [("member",)]
    assert not house.query("select 1 from tokens where kind = 'api' union select 1 from rooms where allowed")


@pytest.mark.slow
async def test_a_role_changes_only_once_confirmed_and_the_list_shows_what_is_saved(house, web, tab):
    await web.app.store.write(sample.fill)
    await tab.goto("/people")
    roles, change = tab.get_by_label("Role of Ben", exact=True), tab.get_by_label("Change the role of Ben")
    await expect(change).to_be_hidden()
    await roles.press("ArrowUp")
    await expect(roles).to_have_value("admin")
    await tab.evaluate("() => { window.confirm = (question) => { window.asked = question; return false; }; }")
    await change.click()
    await expect(roles).to_have_value("member")
    assert await tab.evaluate("asked") == "Give Ben the admin role?"

    await tab.reload()
    await tab.route("**/role", lambda route: route.abort())
    await roles.select_option("admin")
    await change.click()
    await expect(tab.locator("#connection")).to_contain_text("cannot be reached")
    await expect(roles).to_have_value("member")
    assert house.query("select role from accounts where name = 'Ben'") == [("member",)]

    await tab.goto("/limits")
    await tab.get_by_label("Tools of Ann").fill("terminal")
    await press(tab, "Deny", "terminal")


@pytest.mark.slow
async def test_the_chat_on_a_phone_shows_all_that_is_asked_and_keeps_a_draft(house, web, tab):
    command, option = "echo " + "0123456789" * 14, "A long way to say yes, " * 3
    asking = {"question": f"Run this?\n\n```\n{command}\n```", "options": [option, "No"]}
    house.model.script(Reply("Two drafts.", calls=[("clarify", asking)]), Reply("Done."))
    await tab.set_viewport_size({"width": 375, "height": 667})
    await tab.goto("/chat")
    field = tab.get_by_label("Message")
    await field.fill("Go")
    await field.press("Enter")
    await expect(tab.locator("#posts .post")).to_contain_text(["Go", "Two drafts.", command])
    for part in "#posts pre", "#scroller":
        assert await tab.locator(part).evaluate("part => part.scrollWidth <= part.clientWidth"), part
    await tab.get_by_role("button", name="A long way").dblclick()
    await expect(tab.locator("#posts .post")).to_contain_text(["Go", "Two drafts.", "✓ A long way", "Done."])
    assert len(house.query("select 1 from inbox where kind = 'command'")) == 1

    await field.fill("Half a thought")
    await tab.get_by_role("button", name="Menu").click()
    for link in await tab.locator("nav a").all():
        await expect(link).to_be_in_viewport(ratio=1)
    await tab.get_by_role("link", name="Limits").click()
    await expect(tab.locator("h1")).to_have_text("Limits")
    await tab.goto("/chat")
    await expect(field).to_have_value("Half a thought")

    await field.fill("x" * (too_long := web.app.chat_config.message_chars + 1))
    await press(tab, "Send", "too long")
    await expect(field).to_have_value("x" * too_long)
    notice, composer = [await tab.locator(part).bounding_box() for part in ("#notice", "#composer")]
    assert notice["y"] + notice["height"] < composer["y"]
    await field.fill("")
    await tab.set_viewport_size({"width": 667, "height": 320})
    assert (await tab.locator("#scroller").bounding_box())["height"] > 190


@pytest.mark.slow
async def test_a_tab_says_why_it_waits_has_lost_mynah_or_was_signed_out(house, web, tab):
    banner, field = tab.locator("#connection"), tab.get_by_label("Message")
    await web.app.store.write(usage.add, usage.today(), [usage.INSTALL], usage.Amount(1000))
    await expect(tab.locator("#checks")).to_contain_text("cap is reached")
    await expect(tab.locator("#verdict")).to_contain_text("to look at")
    await web.app.store.write(usage.add, usage.today(), [usage.INSTALL], usage.Amount(-1000))
    await tab.route(re.compile("/live|/checks"), lambda route: route.abort())
    await expect(banner).to_contain_text("cannot be reached")
    await tab.route("**/chat/events*", lambda route: route.fulfill(status=502))
    await tab.goto("/chat")
    await expect(banner).to_contain_text("cannot be reached")
    await tab.unroute_all()
    await expect(banner).to_be_hidden()

    house.model.script(Reply(status=429, headers={"Retry-After": "29"}))
    house.model.respond = lambda body: Reply("Secret words, and more.", stall=asyncio.Event())
    await field.fill("Hello")
    await field.press("Enter")
    await expect(tab.locator("#waiting")).to_contain_text("is limiting requests")
    await tab.get_by_role("button", name="Stop").click()
    await expect(tab.locator("#posts")).to_contain_text("Stopped.")
    await expect(tab.locator("#waiting")).to_be_empty()

    await field.fill("Again")
    await field.press("Enter")
    await expect(tab.locator("#preview")).to_contain_text("Secret")
    [session] = await web.app.store.read(tokens.listed, "session")
    await web.app.store.write(tokens.revoke, session.id)
    await expect(banner).to_contain_text("signed out")
    await expect(tab.locator(".post:visible")).to_have_count(0)
