import asyncio
import gzip
import json
import os
from ipaddress import IPv4Address
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.tools.base import ToolError
from agent.web import addresses
from agent.web.addresses import refusal
from agent.web.config import WebConfig
from bot.features.web_tools.service import url_approval
from bot.features.web_tools.tools import Web
from memory.transcripts import Detail, Entry, ToolCall
from tests.servers.site import running_site

IN_A_CHAT = SimpleNamespace(audience=SimpleNamespace(scope=1))

PROSE = "Feed the starter twice a day with equal weights of flour and water, and keep it somewhere warm. "
ARTICLE = f"""<html><head><title>Sourdough</title><script>track()</script></head><body>
<nav><a href="/login">Log in</a></nav><article><h1>A starter</h1><p>{PROSE * 3}</p>
<p>Café crème goes well with it.
See <a href="../flour">which flour</a> to buy. {PROSE}</p></article></body></html>"""
PDF = b"""%PDF-1.1
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/Contents 4 0 R
/Resources<</Font<</F<</Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj
4 0 obj<</Length 32>>stream
BT /F 9 Tf (Bins on Monday)Tj ET
endstream endobj
trailer<</Root 1 0 R>>
startxref
0
%%EOF"""


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def site():
    async with running_site() as site:
        yield site


@pytest.fixture
async def web(site):
    web = Web(WebConfig(allow_hosts=[site.host]))
    yield web
    await web.reader.close()


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255
    ::1 :: fe80::1%eth0 fc00::1 fec0::1 ff02::1
    ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1""".split(),  # noqa: SIM905
)
def test_addresses_that_are_not_public_are_refused(address):
    assert "allow_hosts" in refusal("example.com", 80, address)


@given(st.ip_addresses(v=4))
def test_an_address_is_judged_the_same_inside_ipv6(ip: IPv4Address):
    verdicts = {refusal("h", 80, form) for form in (str(ip), f"::ffff:{ip}", f"64:ff9b::{ip}")}
    assert len(verdicts) == 1


def test_public_and_listed_hosts_pass():
    assert refusal("example.com", 443, "93.184.216.34") is None
    assert refusal("example.com", 443, "2606:2800:220:1::1") is None
    for entry in ("NAS.lan", "nas.lan:80", "10.0.0.5", "10.0.0.0/24"):
        assert refusal("nas.lan.", 80, "10.0.0.5", [entry]) is None
    for entry in ("lan", "nas.lan:81", "10.0.1.0/24"):
        assert refusal("nas.lan", 80, "10.0.0.5", [entry])


async def test_pages_pdfs_and_text_become_readable(site, web):
    page = site.serve("/bread/starter", ARTICLE)
    text = await web.web_extract(IN_A_CHAT, site.serve("/old", status=301, Location="/bread/starter"))
    assert text.startswith(f"{page}\nSourdough") and f"[which flour]({site.url('/flour')})" in text
    assert "track()" not in text and "Log in" not in text
    latin = site.serve("/latin", ARTICLE.encode("cp1252"), "text/html; charset=windows-1252")
    assert "Café crème" in await web.web_extract(IN_A_CHAT, latin)
    assert "Bins on Monday" in await web.web_extract(
        IN_A_CHAT, site.serve("/a.pdf", PDF, "application/octet-stream")
    )
    assert (await web.web_extract(IN_A_CHAT, site.serve("/j", '{"a": "<b>"}', "application/json"))).endswith(
        '{"a": "<b>"}'
    )
    assert "Open at 9" in await web.web_extract(IN_A_CHAT, site.serve("/tiny", "<p>Open at 9</p>"))
    with pytest.raises(ToolError, match="it is not a page"):
        await web.web_extract(IN_A_CHAT, site.serve("/p", b"\x89PNG\0\0", "image/png"))


async def test_each_hop_is_put_to_the_rules_before_it_is_dialled(site, web, monkeypatch):
    async with running_site() as second:
        asked = []

        def rules(host, port, address, allowed):
            asked.append(f"{address}:{port}")
            return "Not that one." if asked[-1] == second.host else None

        monkeypatch.setattr(addresses, "refusal", rules)
        with pytest.raises(ToolError, match="Not that one"):
            await web.web_extract(
                IN_A_CHAT, site.serve("/go", status=302, Location=second.serve("/", "hello"))
            )
        assert asked == [site.host, second.host] and not second.requests


async def test_a_proxy_is_used(site, web, monkeypatch):
    async with running_site() as proxy:
        proxy.serve("/page", "by proxy", "text/plain")
        monkeypatch.setenv("http_proxy", proxy.url(""))
        assert "by proxy" in await web.web_extract(IN_A_CHAT, site.url("/page"))
        monkeypatch.setattr(addresses, "refusal", lambda *_: "Not that one.")
        with pytest.raises(ToolError, match="Not that one"):
            await web.web_extract(IN_A_CHAT, site.url("/page"))
        assert len(proxy.requests) == 1 and not site.requests


async def test_failures_name_their_cause(site, web):
    web.config.max_bytes = 100_000
    causes = {
        site.url("/none"): "status 404",
        site.serve("/loop", status=302, Location="/loop"): "redirects more than",
        site.serve("/ftp", status=302, Location=f"ftp://{site.host}/"): "Only http",
        site.serve("/big", gzip.compress(bytes(10**7)), **{"Content-Encoding": "gzip"}): "larger than",
        "http://[broken": "failed",
    }
    for url, cause in causes.items():
        with pytest.raises(ToolError, match=cause):
            await web.web_extract(IN_A_CHAT, url)
    answer = asyncio.Event()
    site.pages["/slow"] = lambda request: answer.wait()
    web.config.timeout = 0.05
    with pytest.raises(ToolError, match="took more than"):
        await web.web_extract(IN_A_CHAT, site.url("/slow"))
    answer.set()


async def test_a_page_that_takes_too_long_is_stopped_and_the_next_is_read(web):
    from agent.web.fetch import Download, WebError

    with pytest.raises(WebError, match="too complex"):
        await web.reader.text(Download("http://a.test/", "text/html", None, ARTICLE.encode() * 3000), 0.01)
    assert await web.reader.text(Download("http://a.test/", "text/plain", None, b"next"), 60) == "next"


HIT = {"title": "Rye &amp; oats", "url": "https://example.com/rye"}


@pytest.mark.parametrize(
    ("engine", "answer", "header"),
    [
        ("searxng", {"results": [HIT | {"content": "Dark bread"}]}, None),
        (
            "brave",
            {"web": {"results": [HIT | {"description": "<strong>Dark</strong> bread"}]}},
            "X-Subscription-Token",
        ),
        ("tavily", {"results": [HIT | {"content": "Dark bread", "score": 1}]}, "Authorization"),
    ],
)
async def test_configured_engines(site, engine, answer, header):
    url = site.serve("/search", json.dumps(answer), "application/json")
    web = Web(WebConfig(search=engine, search_url=url, api_key="k3y"))
    assert await web.web_search(IN_A_CHAT, "rye & #oats") == "Rye & oats\nhttps://example.com/rye\nDark bread"
    (request,) = site.requests
    assert await web.web_search(IN_A_CHAT, "x" * 400)
    with pytest.raises(ToolError, match="1 to 400 characters"):
        await web.web_search(IN_A_CHAT, "x" * 401)
    assert (request.query.get("q") or (await request.json())["query"]) == "rye & #oats"
    assert [name for name, value in request.headers.items() if "k3y" in value] == ([header] if header else [])
    site.serve("/search", status=403)
    with pytest.raises(ToolError, match="api_key" if header else "search.formats"):
        await web.web_search(IN_A_CHAT, "rye")


async def test_braves_answer_to_a_bad_key_names_the_key(site):
    url = site.serve("/search", '{"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}', status=422)
    with pytest.raises(ToolError, match="check api_key"):
        await Web(WebConfig(search="brave", search_url=url, api_key="k3y")).web_search(IN_A_CHAT, "rye")


async def test_the_keyless_engine(site, monkeypatch):
    from ddgs.engines import ENGINES
    from ddgs.engines.duckduckgo import Duckduckgo

    from bot.features.web_tools.search import KEYLESS_ENGINES

    assert set(KEYLESS_ENGINES.split(",")) & set(ENGINES["text"])
    page = '<div class="result__body"><h2>Rye</h2><a href="https://example.com/rye">Dark bread</a></div>'
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": Duckduckgo})
    monkeypatch.setattr(Duckduckgo, "search_url", site.serve("/html/", f"<html><body>{page}</body></html>"))
    assert await Web(WebConfig()).web_search(IN_A_CHAT, "rye") == "Rye\nhttps://example.com/rye\nDark bread"
    site.serve("/html/", status=429)
    with pytest.raises(ToolError, match="another engine"):
        await Web(WebConfig()).web_search(IN_A_CHAT, "rye")


def result(text, tool="web_extract", **detail):
    return Entry(role="tool", sender=tool, text=text, detail=Detail(**detail))


def asks(url, *history, delegated=False):
    tainted = any(entry.detail.untrusted for entry in history)
    context = SimpleNamespace(history=history, summary=None, opened_by_model=delegated, tainted=tainted)
    context.scheduled = context.delegated = False
    return url_approval(context, {"url": url})


def test_only_a_composed_address_after_outside_text_asks():
    person = Entry(role="user", text="Look at shop.example/menu, please. 看https://cn.example/a吧")
    page = result("See [it](https://news.example/a?id=1). Or https://b.example/.", untrusted=True)
    assert not asks("https://any.example/?q=1", person)
    for url in (
        "shop.example/menu/",
        "https://cn.example/a",
        "https://news.example/a?id=1#top",
        "https://b.example",
    ):
        assert not asks(url, person, page)
    for url in ("https://news.example/a?id=12", "https://news.example/a", "https://ews.example/a?id=1"):
        assert asks(url, person, page)
    assert asks("https://b.example/?d=secret", person, page).grant == "web:b.example"


def test_an_address_does_not_become_known_by_being_echoed():
    url, page = "https://b.example/?d=secret", result("a page", untrusted=True)
    call = Entry(role="assistant", text="", detail=Detail(tool_calls=[ToolCall("1", "t", json.dumps([url]))]))
    assert asks(url, page, result(url, "read_file"))
    assert asks(url, page, result(url, "execute_code", untrusted=True))
    assert asks(url, Entry(role="user", text=url, detail=Detail(untrusted=True)), delegated=True)
    assert asks(url, page, result(f"Refused: {url}", untrusted=True, failed=True))
    assert asks(url, page, call, result(url, untrusted=True))
    assert not asks(url, result(url, "read_file"), page, call)
