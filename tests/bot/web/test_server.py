import json
import random
import socket
from contextlib import suppress

import httpx
import pytest

from bot.config import Config
from bot.errors import ConfigError
from bot.web.config import DashboardConfig
from bot.web.site import Site
from memory.identity import tokens
from memory.scopes import OPERATOR
from tests.bot.web.conftest import address_of, serving
from tests.support import until


def port_holder():
    """Below the ports that the system hands out, so that no other test gets this one once it is free."""
    for port in random.sample(range(20_000, 30_000), 100):
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", port))
    raise AssertionError("no port is free")


def routes(web):
    pages = Site(web.app, DashboardConfig()).pages
    found = [
        (method, path.replace("{id}", "1").replace("{scope}", "2"))
        for page in pages
        for method, path, _ in page.routes
    ]
    return [
        (method, path.partition("{action:")[0] + path.partition("{action:")[2].split("|")[0])
        for method, path in found
    ]


async def test_every_page_and_action_needs_a_sign_in_and_our_own_origin(web):
    api_token = await web.token()
    for method, path in routes(web):
        headers = {"Origin": web.url, "Authorization": f"Bearer {api_token}"}
        headers["Cookie"] = f"mynah{httpx.URL(web.url).port}={api_token}"
        assert (await web.http.request(method, path, headers=headers)).status_code == 401, path
    await web.sign_in()
    del web.http.headers["Origin"]
    for path in [path for method, path in routes(web) if method == "POST"] + ["/sign-in", "/sign-out"]:
        for headers in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "http://"}):
            assert (await web.http.post(path, headers=headers)).status_code == 403, path
    assert (await web.http.get("/v1/models")).status_code == 401


async def test_an_empty_home_has_every_page_and_bad_values_are_refused_plainly(web):
    await web.sign_in()
    for method, path in routes(web):
        if path != "/chat/events":
            for query in ("", "?skip=-1&owner=x&before=1e9&at=" + "9" * 30, "?q=%22%00(*&owner=99999999999"):
                answer = await web.http.request(method, path + query)
                assert answer.status_code in (200, 400, 404), (path, query)
    page = await web.http.get("/")
    assert (
        "Nothing is running" in page.text and "default-src 'none'" in page.headers["Content-Security-Policy"]
    )
    assert (await web.http.get("/static/%2e%2e/site.py")).status_code == 404


async def test_only_our_host_names_are_served(house):
    house.config["dashboard"] = {"port": 0}
    async with serving(house) as web:
        for host, status in [
            ("localhost:1", 401),
            ("[::1]", 401),
            ("other.test", 421),
            ("a:b", 421),
            ("", 421),
        ]:
            assert (await web.http.get("/", headers={"Host": host})).status_code == status, host


async def test_behind_a_proxy_the_configured_name_is_served(house):
    with port_holder() as spare:
        port = spare.getsockname()[1]
    house.config["dashboard"] = {"port": port, "url": "https://Mynah.test/"}
    async with serving(house) as web:
        assert web.url == "https://mynah.test"
        web.http.base_url = f"http://127.0.0.1:{port}"
        headers = {"Host": "mynah.test", "Origin": web.url}
        answer = await web.http.post("/sign-in", data={"code": await web.link()}, headers=headers)
        assert all(word in answer.headers["Set-Cookie"] for word in ("Secure", "HttpOnly", "Strict"))


async def test_a_code_works_once_and_in_time_and_signing_out_ends_the_session(web):
    web.http.headers["Origin"] = web.url
    link, stale = await web.link(), await web.app.store.write(tokens.issue, OPERATOR, "code", "", -1)
    codes = (stale, await web.token(), link, link)
    answers = [await web.http.post("/sign-in", data={"code": code}) for code in codes]
    assert [answer.status_code for answer in answers] == [400, 400, 200, 400]
    cookie = {"Cookie": answers[2].headers["Set-Cookie"].partition(";")[0]}
    assert (await web.http.get("/", headers=cookie)).status_code == 200
    await web.http.post("/sign-out")
    assert (await web.http.get("/", headers=cookie)).status_code == 401


async def test_health_and_metrics(house, web):
    await house.ask("ben", "My secret is zq123x")
    await web.app.models.budget.settle()
    assert (await web.http.get("/healthz")).status_code == 200
    await until(lambda: not web.app.channels["telegram"].fault)
    assert (await web.http.get("/readyz")).status_code == 200
    web.app.channels["telegram"].receiving = lambda: None
    web.app.channels["telegram"].troubled("it is down")
    answer = await web.http.get("/readyz")
    assert (answer.status_code, answer.json()["down"]) == (503, ["telegram"])

    assert (await web.http.get("/metrics")).status_code == 401
    assert (await web.http.get("/metrics", headers=await web.bearer("ben"))).status_code == 403
    scraper = await web.bearer(kind="metrics")
    assert (await web.http.get("/v1/models", headers=scraper)).status_code == 401
    text = (await web.http.get("/metrics", headers=scraper)).text
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    assert float(samples['mynah_channel_up{channel="telegram"}']) == 0
    assert samples['mynah_turns_last_hour{state="done"}'] == samples["mynah_model_calls_today"] == "1"
    assert "ben" not in text.lower() and "zq123x" not in text


@pytest.mark.slow
async def test_a_busy_port_costs_one_line_and_is_taken_once_it_is_free(house):
    other = port_holder()
    house.config["dashboard"] = {"port": other.getsockname()[1]}
    async with house.serve(), httpx.AsyncClient(timeout=60, trust_env=False) as http:
        with other:
            await until(lambda: "cannot listen" in house.log)
            assert await house.ask("ben", "Hello") == "Hello from the model."
            refused = await house.cli("dashboard")
            assert refused.status == 1 and "its port" in refused.stderr and not refused.stdout
        url = await address_of(house)
        link = (await house.cli("dashboard", "--no-open")).stdout.strip()
        await http.post(f"{url}/sign-in", data={"code": link}, headers={"Origin": url})
        assert link.startswith(url) and (await http.get(url)).status_code == 200
        await house.cli("dashboard", "--sign-out")
        assert (await http.get(url)).status_code == 401
        house.process.terminate()
        assert await house.process.wait() == 0
        assert house.log.count("cannot listen") == 1 and "Traceback" not in house.log


async def test_tokens_are_made_listed_and_revoked_and_only_their_hashes_are_kept(house, web):
    account = f"telegram:{await house.platform.user('ben')}"
    secret = (await house.cli("tokens", "add", account, "--name", "laptop", "--days", "1")).stdout.strip()
    headers = {"Authorization": f"Bearer {secret}"}
    assert (await web.http.get("/v1/models", headers=headers)).status_code == 200
    assert not any(secret.encode() in file.read_bytes() for file in house.home.glob("mynah.db*"))
    [listed] = json.loads((await house.cli("tokens", "list", "--json")).stdout)
    assert listed["name"] == "laptop" and listed["expires"] == listed["created"] + 86_400
    await house.cli("tokens", "revoke", listed["id"])
    assert (await web.http.get("/v1/models", headers=headers)).status_code == 401


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("port = 70000", "port must"),
        ('host = ""', "host must"),
        ('url = "mynah.test"', "url must"),
        ('webhooks.door = {secret = "fifteen letters", prompt = "x"}', "16 characters"),
        ('webhooks.door = {secret = "whsec_!!!!!!!!!!!!!!!!", prompt = "x"}', "16 bytes"),
        ('webhooks.door = {secret = "sixteen letters!", prompt = "x", person = "Ann"}', "an account"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, lines, cause):
    (tmp_path / "config.toml").write_text(f"[dashboard]\n{lines}\n")
    with pytest.raises(ConfigError, match=cause):
        Config(tmp_path).section("dashboard", DashboardConfig)
