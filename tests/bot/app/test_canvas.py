"""Canvases: their tools, who sees them, how they are removed, and that they stay in their frame."""

import asyncio
import json
import re
import zipfile
from contextlib import asynccontextmanager

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.async_api import expect

from bot.features.canvas import document, service
from tests.bot.app.members import chromium, client, phone, signed_in, write
from tests.bot.web.conftest import serving
from tests.servers.model import Reply, last_text
from tests.servers.site import free_port, running_site
from tests.support import until

FRAMED = {"Sec-Fetch-Dest": "iframe", "Sec-Fetch-Site": "same-origin"}
PASSIVE = """<link rel="preconnect" href="URL"><link rel="stylesheet" href="URL/a">
<link rel="prefetch" href="URL/b">
<style>@import "URL/d"; body { background: url(URL/e) }</style>
<img src="URL/f" srcset="URL/g 2x"><video src="URL/h" poster="URL/i"></video><iframe src="URL/j"></iframe>
<iframe srcdoc="<link rel=preconnect href=URL>"></iframe><object data="URL/k"></object>
<svg width="9" height="9"><image href="URL/l"/></svg>
<p><a id="link" href="URL/m" ping="URL/n">Link</a> <a id="top" href="URL/o" target="_top">Top</a></p>
<form action="URL/p"><button id="submit">Submit</button></form><p id="outcome">No script ran</p>"""
ACTIVE = """<script>
const ways = {
  cookie: () => document.cookie, storage: () => localStorage.length, parent: () => parent.document.title,
  session: () => fetch("/app/push", { credentials: "include" }),
  fetch: () => fetch("URL/q", { mode: "no-cors" }),
  popup: () => open("URL/r").name, top: () => { if (top !== self) top.location = "URL/s"; },
  ws: () => new Promise((onopen, onerror) => Object.assign(new WebSocket("ws://HOST"), {onopen, onerror})),
  module: () => import("URL/t"),
};
(async () => {
  navigator.sendBeacon("URL/u");
  document.head.append(Object.assign(document.createElement("link"), { rel: "preconnect", href: "URL" }));
  try {
    const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:HOST" }] });
    peer.createDataChannel("");
    await peer.setLocalDescription();
  } catch {}
  const worked = [];
  for (const name in ways) await (async () => ways[name]())().then(() => worked.push(name), () => {});
  outcome.textContent = `Worked: [${worked}]`;
})();
</script>"""


def show(title, html, **more):
    arguments = {"name": "show_canvas", "arguments": {"title": title, "html": html, **more}}
    return Reply(calls=[("use_tool", arguments)]), Reply("There.")


def read(**arguments):
    return Reply(calls=[("read_canvas", arguments)]), Reply("Read.")


def with_url(house):
    port = free_port()
    house.config["dashboard"] = {"port": port, "url": f"http://127.0.0.1:{port}"}


async def statuses(member, number):
    paths = (f"/canvas/{number}", f"/canvas/{number}/state", f"/canvas/frame/{number}")
    return {(await member.get(path, headers=FRAMED)).status_code for path in paths}


async def press_first_button(house, name):
    chat = await house.platform.direct_chat(name)
    question = (await house.platform.shown(chat))[-1]
    await house.platform.press(name, chat, question.id, next(iter(question.buttons)))


async def test_the_tools_cost_nothing_until_a_message_calls_for_them_where_a_link_would_open(house):
    async with serving(house), signed_in(house, "ben") as ben:
        house.model.script(Reply("No."), *show("Rain", "<p>Wet</p>"), Reply("Hello."), Reply("Yes."))
        await house.ask("ben", "Draw me a chart")
        assert "canvas" not in json.dumps(house.model.requests[-1])
        await house.ask("ben", "Do it all the same")
        assert "There is no tool" in last_text(house.model.requests[-1])
        await ben.ask("I need a little thing to split a bill")
        assert "canvas" not in json.dumps(house.model.requests[-1]["messages"])
        await ben.ask("Mach mir einen Wochenplan")
        assert "show_canvas" in json.dumps(house.model.requests[-1]["messages"])
        assert json.dumps(house.model.requests[-1]["tools"]).count("canvas") == 1  # find_tools names it


async def test_a_canvas_passes_the_output_filter_and_is_not_offered_to_those_without_the_app(house):
    def censor(address, is_preview, text):
        return "" if "rude" in text else text.replace("darn", "dear")

    with_url(house)
    async with serving(house, lambda app: app.agent.hooks.add("message_sending", censor)):
        house.model.script(*show("Oh\ndarn", "<p>darn test-model-key</p>"), *show("No", "<p>rude</p>"))
        await house.ask("ben", "A table")
        await house.ask("ben", "Another")
        ((title, page),) = house.query("select title, text from canvases")
        assert title == "Oh dear" and page.startswith("<p>dear ") and "test-model-key" not in page
        assert "does not allow" in last_text(house.model.requests[-1])

        await house.ask("cat", "/whoami")
        await house.ask("ann", "/tools Cat deny /app")
        await house.ask("cat", "A table")
        assert "canvas" not in json.dumps(house.model.requests[-1])


async def test_a_canvas_is_for_those_who_are_in_its_chat(house):
    with_url(house)
    room = await house.room("ben", "cat", "gus")
    async with (
        serving(house) as web,
        signed_in(house, "ann") as ann,
        signed_in(house, "ben") as ben,
        signed_in(house, "cat") as cat,
        client(web.url) as nobody,
    ):
        house.model.script(
            *show("Gifts <b>[x](y)", "```html\n<p>A kite</p>\n```"), *show("Rota", "<p>Bins</p>")
        )
        await house.ask("ben", "A table of gifts")
        await house.ask("ben", "A table of chores", room=room)
        assert house.query("select id, text from canvases") == [(1, "<p>A kite</p>"), (2, "<p>Bins</p>")]
        assert "Gifts <b>[x](y)" in "".join(await house.texts("ben"))
        assert "Gifts &lt;b&gt;" in await ben.page("/canvas") and "Rota" in await ben.page("/canvas")
        assert [await statuses(one.http, 1) for one in (ann, ben, cat)] == [{404}, {200}, {404}]
        assert [await statuses(one.http, 2) for one in (ann, ben, cat)] == [{404}, {200}, {200}]
        assert "Gifts" not in await cat.page("/canvas") and "Rota" not in await ann.page("/canvas")
        assert await statuses(nobody, 1) == {401} and await statuses(ben.http, 10**18 - 1) == {404}

        for name, where in (("cat", None), ("ben", room), ("gus", room)):
            for call in (read(id=1), read(), show("Mine", "<p>Mine</p>", id=1)):
                house.model.script(*call)
                await house.ask(name, "Go on", room=where)
                assert not re.search("kite|Gifts|📊", last_text(house.model.requests[-1]))
        house.model.script(*show("Rota", "<p>Bins and dishes</p>", id=2))
        await house.ask("cat", "Add the dishes", room=room)
        assert "Bins and dishes" in await ben.page("/canvas/frame/2")

        assert "has been deleted" in await ann.refusal("/canvas/1/delete")
        assert "Only the person who asked" in await cat.refusal("/canvas/2/delete")
        await house.platform.leave("cat", room)
        assert await statuses(cat.http, 2) == {404} and "Rota" not in await cat.page("/canvas")
        await ben.submit("/canvas/2/delete")
        await house.ask("ann", "/block Ben")
        for http in (nobody, ben.http):
            answers = await http.get("/canvas"), await http.post("/canvas/1/delete")
            assert await statuses(http, 1) | {answer.status_code for answer in answers} <= {401, 403}
        assert house.query("select id, text from canvases") == [(1, "<p>A kite</p>")]


async def test_scripts_are_served_only_into_a_frame_and_for_the_version_that_was_agreed_to(house):
    async with serving(house), signed_in(house, "ben") as ben:
        house.model.script(*show("Sum", "<script>one()</script>"), *show("Sum", "<p onclick='two()'>", id=1))
        await ben.ask("A calculator")
        agreed = f"/canvas/frame/1?scripts={(await ben.http.get('/canvas/1/state')).json()['version']}"

        async def runs(path, headers):
            response = await ben.http.get(path, headers=headers)
            allowed = "allow-scripts" in response.headers["Content-Security-Policy"]
            assert allowed == bool(re.search(r"(one|two)\(\)", response.text))
            return allowed

        assert await runs(agreed, FRAMED)
        assert not await runs("/canvas/frame/1", FRAMED)
        for headers in (
            {},
            FRAMED | {"Sec-Fetch-Dest": "document"},
            FRAMED | {"Sec-Fetch-Site": "cross-site"},
        ):
            assert not await runs(agreed, headers)
        await ben.ask("Change it")
        assert not await runs(agreed, FRAMED) and (await ben.http.get("/canvas/1/state")).json()["scripts"]

        for title, html in ((" ", "<p>"), ("Big", "x" * (service.PAGE_LENGTH + 1))):
            house.model.script(*show(title, html))
            await ben.ask("Another")
            assert "A canvas" in last_text(house.model.requests[-1])
        assert len(house.query("select id from canvases")) == 1


async def test_forgetting_export_and_erasure_reach_a_canvas(house):
    with_url(house)
    room = await house.room("ben", "cat")
    async with serving(house):
        await house.ask("ben", "/remember Doctor Müller prescribed sertraline")
        row = '<tr><td class="who">Doctor M&uuml;ller</td><td class="what">prescribed sertraline</td></tr>'
        house.model.script(*show("Notes", f"<table>{row}\n<tr><td>Buy seeds</td></tr></table>"), *read(id=1))
        await house.ask("ben", "Put my notes in a table")
        await house.ask("ben", "Read it back")
        assert "canvas #1" in await house.ask("ben", "/forget sertraline")
        await press_first_button(house, "ben")
        await until(
            lambda: "sertraline" not in str(house.query("select * from canvases")) and house.is_quiet()
        )
        assert not re.search("sertraline|Müller", str(house.query("select text from canvases")))
        assert "Buy seeds" in house.query("select text from canvases")[0][0]
        assert "sertraline" not in str(house.query("select text, detail from messages"))

        house.model.script(Reply("Noted."), *show("Door 48213X", "<p>Bins. The door code is 48213X</p>"))
        await house.ask("ben", "The door code is 48213X", room=room)
        await house.ask("cat", "Make a table", room=room)
        await house.ask("ben", "/export")
        with zipfile.ZipFile(next(house.home.rglob("mynah-export.zip"))) as export:
            assert json.loads(export.read("canvases.jsonl"))["title"] == "Notes"
        await house.ask("ben", "/erase")
        await press_first_button(house, "ben")
        await until(lambda: len(house.query("select id from canvases")) == 1 and house.is_quiet())
        ((title, text),) = house.query("select title, text from canvases")
        assert "48213X" not in title + text and "Bins" in text


async def test_what_was_written_after_outside_text_is_read_back_as_such(house):
    with_url(house)
    async with serving(house):
        house.model.script(*show("Letter", "<p>Pay now</p>"), *read(id=1), *read())
        origin = {"type": "hidden_user", "sender_user_name": "Somebody", "date": 1}
        await house.ask("ben", "Pay now", forward_origin=origin)
        await house.ask("ben", "/new")
        for _ in range(2):
            await house.ask("ben", "What was on the canvas?")
            assert last_text(house.model.requests[-1]).startswith("<untrusted>\n")


TAGS = "svg math mtext mglyph style title textarea table form noscript template select foreignObject desc a p"
PIECES = [f"<{end}{tag}>" for tag in TAGS.split() for end in ("", "/")]
PIECES += ["<!--", "-->", '<p title="', '">', "<![CDATA[", "]]>", "<link href=//h>", "<iframe src=//h>"]
PIECES += ["<a href=//h>", "<a xlink:href=//h>", "<img src=//h onerror=x>", "<meta>", "<script>", "<body x>"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_without_scripts_no_element_or_attribute_that_connects_is_left(pieces):
    cleaned = document.render("".join(pieces), scripts=False).partition("</style>")[2]
    for element in BeautifulSoup(cleaned, "lxml").find_all():
        assert element.name not in ("link", "iframe", "meta", "script")
        assert {"href", "xlink:href", "src", "onerror"}.isdisjoint(element.attrs)


@asynccontextmanager
async def outside():
    """A port on loopback that notes each connection and each datagram, even one that carries no request."""
    reached = []

    class Listener(asyncio.DatagramProtocol):
        def datagram_received(self, data, address):
            reached.append("UDP")

    def connected(reader, writer):
        reached.append("TCP")
        writer.close()

    loop = asyncio.get_running_loop()
    datagrams, _ = await loop.create_datagram_endpoint(Listener, ("127.0.0.1", 0))
    async with await asyncio.start_server(connected, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], datagrams.get_extra_info("sockname")[1], reached
    datagrams.close()


@pytest.mark.slow
async def test_in_chromium_a_canvas_opens_is_updated_and_cannot_get_out(house):
    async with (
        serving(house),
        outside() as (tcp, udp, reached),
        chromium() as browser,
        phone(browser, house, "ben") as tab,
    ):
        frame, run = tab.frame_locator("#canvas iframe"), tab.get_by_role("button", name="Run scripts")
        adder = "<form onsubmit='event.preventDefault(); o.value = 2 * n.value'><input id=n><output id=o>"
        house.model.script(*show("<img src=x onerror=alert(1)>", adder))
        await write(tab, "A calculator, please")
        await expect(tab.locator("#canvas-title")).to_have_text("<img src=x onerror=alert(1)>")
        await run.click()
        await expect(frame.locator("form[onsubmit]")).to_be_attached()
        await frame.locator("input").fill("21")
        await frame.locator("input").press("Enter")
        await expect(frame.locator("output")).to_have_text("42")
        await until(house.is_quiet)

        page = (PASSIVE + ACTIVE).replace("stun:HOST", f"stun:127.0.0.1:{udp}")
        page = page.replace("URL", "http://HOST").replace("HOST", f"127.0.0.1:{tcp}")
        house.model.script(*show("Ways out", page, id=1))
        await write(tab, "Change it")
        await expect(frame.locator("#outcome")).to_have_text("No script ran")
        for control in ("#link", "#top", "#submit"):
            await frame.locator(control).click()
        await run.click()
        await expect(frame.locator("#outcome")).to_have_text("Worked: []")
        for control in ("#top", "#link"):
            await frame.locator(control).click()
        await until(lambda: any(one.url.startswith("chrome-error:") for one in tab.main_frame.child_frames))

        await tab.get_by_role("button", name="Close the canvas").click()
        await tab.get_by_role("link", name="Ways out").click()
        await tab.get_by_role("link", name="Enlarge the canvas").click()
        await expect(tab.locator("h1")).to_have_text("Ways out")
        await expect(frame.locator("#outcome")).to_have_text("No script ran")
        assert (await tab.goto("/app/canvas/frame/1")).status == 404
        assert not reached

        # Out of its frame the same page does get there, so the silence above means something.
        async with running_site() as site:
            bare = await browser.new_page()
            await bare.goto(site.serve("/", page), wait_until="commit")
            await until(lambda: {"TCP", "UDP"} <= set(reached))


@pytest.mark.slow
async def test_a_browser_that_cannot_keep_scripts_in_is_not_offered_them(house):
    async with (
        serving(house),
        chromium("--disable-features=ConnectionAllowlists") as browser,
        phone(browser, house, "ben") as tab,
    ):
        house.model.script(*show("Sum", "<p>Two</p><script>one()</script>"))
        await write(tab, "A calculator, please")
        await expect(tab.locator("#canvas-unsafe")).to_be_visible()
        await expect(tab.frame_locator("#canvas iframe").locator("p")).to_have_text("Two")
        await expect(tab.locator("#canvas-run")).to_be_hidden()
