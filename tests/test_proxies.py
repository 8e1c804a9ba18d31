import json
import os
from unittest.mock import patch

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from agent.processes import start_python
from agent.web.config import WebConfig
from agent.web.fetch import WebError, fetch
from bot.features.web_tools.search import search
from proxies import settings
from proxies.settings import BadProxy, proxy_for
from tests.agent.test_mcp import serving
from tests.harness import House
from tests.servers.model import DEFAULT_ANSWER
from tests.servers.platforms import SERVERS
from tests.servers.site import running_site
from tests.servers.socks import socks_proxy
from tests.support import ROOT

PROXY = "http://proxy:3128"
EXEMPT = (
    "localhost, 10.0.0.0/8;192.168.*,169.254/16 ::1,fd00::/8,[2001:db8::1]:8443,*.corp.test,.lan,wiki:8080"
)


@pytest.fixture(autouse=True)
def own_environment():
    kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with patch.dict(os.environ, kept, clear=True):
        yield


@pytest.fixture
async def proxy():
    async with socks_proxy() as proxy:
        settings.export({"ALL_PROXY": f"socks://{proxy.address}/"})
        yield proxy


@pytest.fixture
async def site():
    async with running_site() as site:
        yield site


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"ALL_PROXY": "socks://127.0.0.1:7890/"}, "socks5://127.0.0.1:7890"),
        ({"all_proxy": " SOCKS5H://me:a%40b@[::1] "}, "socks5://me:a%40b@[::1]:1080"),
        ({"HTTPS_PROXY": "proxy:3128", "ALL_PROXY": "socks://other"}, PROXY),
        ({"HTTPS_PROXY": "other:1", "https_proxy": PROXY}, PROXY),
        ({"https_proxy": "", "all_proxy": "proxy"}, "http://proxy:80"),
        ({"HTTP_PROXY": PROXY}, None),
        ({"ALL_PROXY": PROXY, "NO_PROXY": "a.test,*"}, None),
    ],
)
def test_the_forms_of_a_proxy(env, expected):
    assert proxy_for("https://example.test/", env) == expected


@pytest.mark.parametrize("exported", [False, True])
def test_the_forms_of_an_exemption(exported):
    os.environ.update(ALL_PROXY=PROXY, NO_PROXY=EXEMPT)
    if exported:
        settings.export({})
        httpx.Client().close()  # it parses the variables
    direct = "localhost:81 10.2.3.4 192.168.7.1 169.254.0.9 [::1]:81 [fd00::7] [2001:db8::1]:8443"
    direct += " a.b.CORP.test. nas.lan wiki:8080"
    proxied = "11.0.0.1 192.169.0.1 [fe00::7] [2001:db8::1] notcorp.test lan.test wiki 10.0.0.1.test"
    hosts = f"{direct} {proxied}".split()
    assert [host for host in hosts if proxy_for(f"https://{host}/")] == proxied.split()
    assert settings.variables_for("https://10.2.3.4/")["no_proxy"].endswith(",10.2.3.4")
    assert settings.variables_for("https://11.0.0.1/") == {}


@given(st.lists(st.sampled_from([*"*.:/[],%@ é-", "10", "300", "fd00", "::", "a", "http://", "<local>"])))
def test_exporting_changes_no_exemption_and_breaks_no_library(pieces):
    urls = [f"http://{host}" for host in ("10.10.10.10", "[fd00::]", "[::]:10", "a", "a:10", "b.a")]
    os.environ.update(all_proxy=PROXY, no_proxy="".join(pieces))
    before = list(map(proxy_for, urls))
    settings.export({})
    assert list(map(proxy_for, urls)) == before
    httpx.Client(verify=False).close()


def test_the_environment_wins_over_the_file_in_either_case():
    os.environ["HTTPS_PROXY"] = PROXY
    settings.export({"https_proxy": "other:1", "ALL_PROXY": "socks://other"})
    assert (proxy_for("https://a.test"), os.environ["ALL_PROXY"]) == (PROXY, "socks5h://other:1080")


@pytest.mark.parametrize("value", ["ftp://u:secret@proxy", "u:secret@proxy:99999", "http://u:1/secret@proxy"])
def test_a_bad_address_is_named_and_not_shown(value):
    with pytest.raises(BadProxy, match="HTTPS_PROXY") as raised:
        settings.export({"https_proxy": value})
    assert "secret" not in str(raised.value)


async def test_a_bad_address_stops_the_start(house):
    (house.home / ".env").write_text("ALL_PROXY=socks6://proxy\n")
    done = await house.cli("ask", "Hello")
    assert done.status and done.stderr.startswith("mynah: ALL_PROXY is not") and not house.model.requests


@pytest.mark.parametrize("name", SERVERS)
async def test_a_platform_and_the_model_go_through_the_proxy_in_the_env_file(tmp_path, model, name):
    async with socks_proxy() as proxy, SERVERS[name]() as platform:
        house = await House(tmp_path / "home", model, platform).admit()
        house.config["model"]["base_url"] = model.url.replace("127.0.0.1", "model.invalid")
        (house.home / ".env").write_text(f"ALL_PROXY=socks://{proxy.address}/\n")
        async with house.serve():
            assert await house.ask("ann", "Hello") == DEFAULT_ANSWER
        house.close()
    assert {host for host, _ in proxy.asked} == {"127.0.0.1", "model.invalid"}


async def test_the_web_tools_go_through_socks_and_keep_their_guard(proxy, site):
    url = site.serve("/search", '{"results": [{"url": "https://a.test"}]}', "application/json")
    with pytest.raises(WebError):
        await fetch(url, WebConfig())
    assert not proxy.asked
    config = WebConfig(allow_hosts=[site.host], search="searxng", search_url=url)
    assert (await fetch(url, config)).media_type == "application/json"
    assert len(await search("pears", config)) == 1 and len(proxy.asked) == 2

    os.environ.update(all_proxy=f"socks://{proxy.address.replace('operator', 'nobody')}")
    for attempt in (fetch(url, config), search("pears", config)):
        with pytest.raises(WebError, match="at the operator's proxy"):
            await attempt
    assert len(site.requests) == 2


async def test_an_mcp_server_is_reached_through_socks(proxy, site, tmp_path):
    async with serving(tmp_path, url=site.url("/mcp")) as server:
        await server.tools()
    assert site.requests and proxy.ports == {URL(site.url("")).port}


@pytest.mark.parametrize("exempt", ["", "127.0.0.0/8"])
async def test_a_model_is_downloaded_through_socks_unless_its_range_is_exempt(proxy, site, tmp_path, exempt):
    settings.export({"NO_PROXY": exempt})
    child = await start_python(
        "-m",
        "agent.models.local.hub",
        env={"HF_ENDPOINT": site.url(""), "HF_HUB_OFFLINE": "0", "PYTHONPATH": str(ROOT)},
    )
    wanted = {"name": "someone/model", "path": str(tmp_path / "model.gguf"), "replacing": None}
    child.stdin.write(json.dumps(wanted).encode() + b"\n")
    assert b"404" in await child.stdout.readline()
    await child.wait()
    assert site.requests and bool(proxy.asked) != bool(exempt)
