import re

import pytest

from agent.web import gate
from tests.bot.removal.helpers import erase
from tests.bot.test_people import press
from tests.servers.model import Reply, last_text
from tests.servers.site import running_site
from tests.support import require_program

FORM = """<title>Order</title><form action="/thanks"><input name="dish" aria-label="Dish">
<select name="size" aria-label="Size"><option>Small<option>Large</select><button>Send</button></form>
<p id="cookie"></p><script>cookie.textContent = "Cookie: " + (document.cookie || "none")</script>"""


@pytest.fixture
async def site(house, monkeypatch):
    asked = set()

    async def only_loopback(host, port):
        asked.add(host)
        return ["127.0.0.1"] if host in ("127.0.0.1", "other.test") else []

    monkeypatch.setattr(gate, "resolve", only_loopback)
    async with running_site() as site:
        program = require_program("chromium", "apt install chromium")
        house.config["browser"] = {"enabled": True, "program": program, "sandbox": False}
        house.config["web"] = {"allow_hosts": [site.host]}
        yield site
    assert not [host for host in asked if "google" in host or "gstatic" in host], "Chromium called home"


async def use(house, name, message, tool, **arguments):
    """The tool's result, or the question that it raised."""
    house.model.script(Reply(calls=[("use_tool", {"name": f"browser_{tool}", "arguments": arguments})]))
    house.model.respond = lambda body: "That is all."
    answer = await house.ask(name, message)
    return last_text(house.model.requests[-1]) if answer == "That is all." else answer


def ref(page, label):
    return re.search(rf'"{label}".*?\[ref=(\w+)\]', page)[1]


@pytest.mark.slow
async def test_a_form_is_filled_in_a_profile_of_the_persons_own_which_erasure_removes(house, site):
    url = site.serve("/order", FORM)
    site.serve("/thanks", "<h1>Thank you</h1>", **{"Set-Cookie": "guest=ben; Max-Age=9999"})
    house.config["browser"]["max_open"] = 1
    async with house.app():
        assert "No page is open" in await use(house, "ben", "Look", "snapshot")
        page = await use(house, "ben", f"Open {url}", "navigate", url=url)
        assert page.startswith("<untrusted>") and "Cookie: none" in page
        page = await use(house, "ben", "Order crêpes", "type", ref=ref(page, "Dish"), text="crêpes")
        page = await use(house, "ben", "Make it Large", "type", ref=ref(page, "Size"), text="Large")
        assert "no element e999" in await use(house, "ben", "Click", "click", ref="e999")
        assert "Thank you" in await use(house, "ben", "Send it", "click", ref=ref(page, "Send"))
        assert [dict(r.query) for r in site.requests if r.query] == [{"dish": "crêpes", "size": "Large"}]
        await use(house, "ben", "Show me", "screenshot")
        (picture,) = house.home.glob("workspaces/*/.results/*/*.png")
        assert picture.read_bytes().startswith(b"\x89PNG")

        assert "Cookie: none" in await use(house, "cat", f"Open {url}", "navigate", url=url)
        assert "Cookie: guest=ben" in await use(house, "ben", f"Open {url}", "navigate", url=url)
        assert "Everything is erased" in await erase(house, "ben")
        assert len(list(house.home.glob("files/*/browser"))) == 1 and not picture.exists()


async def test_no_request_of_a_page_reaches_an_unlisted_address_and_composed_text_asks_first(house, site):
    async with running_site() as other, house.app():
        by_name = other.url("/").replace("127.0.0.1", "other.test")
        script = f"""fetch("{by_name}"); new WebSocket("ws://{other.host}/");
            new Worker(URL.createObjectURL(new Blob(['fetch("{other.url("/worker")}")'])))"""
        nosy = f'<img src="{other.url("/a")}"><img src="{by_name}"><iframe src="{other.url("/b")}"></iframe>'
        url = site.serve("/", f'{nosy}<input aria-label="Word"><script>{script}</script>')
        redirect = site.serve("/away", status=302, Location=other.url("/"))
        for refused in (other.url("/"), by_name, redirect):
            assert "not a public address" in await use(house, "ben", refused, "navigate", url=refused)
        local = (house.home / "config.toml").as_uri()
        assert "Give an http" in await use(house, "ben", local, "navigate", url=local)
        page = await use(house, "ben", url, "navigate", url=url)
        assert "Blocked: 127.0.0.1 is not a public" in page and "Blocked: other.test" in page
        assert not other.requests

        assert "which can then read it?\n\nzq001x" in await use(
            house, "ben", "Go on", "type", ref=ref(page, "Word"), text="zq001x"
        )
        await press(house, "ben", "Deny")
        assert "all that I have written in it" in await use(
            house, "ben", "Go on", "navigate", url=f"{url}?q=zq001x"
        )
        assert not [request for request in site.requests if request.query]
