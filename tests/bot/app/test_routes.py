"""Walks the app's router, so that each route that a feature adds is tried by those who must not use it."""

import re
from itertools import product

import pytest

from bot.features.app.site import Site
from bot.web.config import DashboardConfig
from bot.web.site import Site as Dashboard
from memory.identity import personal, tokens
from tests.bot.app import sample
from tests.bot.app.members import client, signed_in
from tests.bot.web.conftest import serving

PRIVATE = "zebrafinch"
ACTIONS = ("pause", "delete", "done", "decline")


@pytest.fixture(autouse=True)
def without_speech(house):
    """Starting a talk would load the real models."""
    house.config["media"] = {"whisper": ""}


def routes(site):
    return [(route.method, route.resource.canonical.removeprefix("/app")) for route in site.router.routes()]


def filled(path, numbers):
    """Each path that names one of these rows."""
    choices = [ACTIONS if name == "action" else numbers for name in re.findall(r"{(\w+)", path)]
    return [re.sub(r"{.*?}", "{}", path).format(*values) for values in product(*choices)]


async def call(http, method, path, fields):
    """The status and the body. Of a stream, the first event."""
    body = b""
    headers = {"Sec-Fetch-Dest": "iframe"}  # without which a canvas is shown to nobody
    async with http.stream(
        method, path, headers=headers, **{"params" if method == "GET" else "data": fields}
    ) as response:
        async for chunk in response.aiter_bytes():
            body += chunk
            if "event-stream" in response.headers.get("Content-Type", "") and b"\n\n" in body:
                break
    return response.status_code, body.decode(errors="replace")


def stored(db, scope):
    rows = [pair for pair in personal.rows_of(db, [scope]) if pair[0] not in ("inbox", "outbox", "audit")]
    return rows + [("tokens", {"id": one.id}) for one in tokens.listed(db, "device") if one.scope == scope]


async def test_only_these_routes_need_no_sign_in(house):
    async with house.app() as app:
        paths = {path for _, path in Site(app).public}
    assert paths == {f"/app/{name}" for name in ("manifest.json", "worker.js", "sign-in", "sign-in/name")}


async def test_each_route_refuses_the_signed_out_the_blocked_and_other_sites(house):
    async with serving(house) as web, signed_in(house, "ben") as ben, client(web.url) as nobody:
        await sample.fill(ben, PRIVATE)
        every = [(method, filled(path, [1])[0]) for method, path in routes(Site(web.app))]
        assert len(every) > 30

        async def statuses(http, wanted=("GET", "POST")):
            found = [await call(http, method, path, {}) for method, path in every if method in wanted]
            assert not any(PRIVATE in body.lower() for _, body in found)
            return {status for status, _ in found}

        assert await statuses(nobody) == {401}
        [cookie] = ben.http.cookies.jar
        for kind in ("session", "api", "app-code"):
            nobody.cookies.set(cookie.name, await web.token("ben", kind))
            assert (await nobody.get("/")).status_code == 401

        ben.http.headers["Origin"] = "https://example.org"
        assert await statuses(ben.http, ["POST"]) == {403}
        ben.http.headers["Origin"] = web.url
        assert (await ben.http.get("/", headers={"Host": "example.org"})).status_code == 421

        await house.ask("ann", "/block ben")
        assert await statuses(ben.http) == {401}
        await house.ask("ann", "/unblock ben")
        assert PRIVATE in await ben.page("/memory")


async def test_no_route_shows_or_changes_another_persons_data_even_for_an_admin(house):
    async with serving(house) as web, signed_in(house, "ben") as ben, signed_in(house, "ann") as ann:
        await sample.fill(ben, PRIVATE)
        for path in (
            "/lists",
            "/reminders",
            "/memory",
            "/connections",
            "/chat/events",
            "/chat/files/1",
            "/canvas",
        ):
            assert PRIVATE in (await call(ben.http, "GET", path, {}))[1].lower(), path
        before = await web.app.store.read(stored, ben.scope)
        [own_device] = [
            row["id"] for name, row in await web.app.store.read(stored, ann.scope) if name == "tokens"
        ]
        numbers = sorted({row["id"] for _, row in before if isinstance(row.get("id"), int)})
        fields = dict.fromkeys(("account", "owner", "scope", "person"), ben.scope)
        fields |= {
            "text": "Mine",
            "name": "Mine",
            "when": "in 2 days",
            "before": 999,
            "first": 1,
            "key": "a" * 32,
        }

        for method, pattern in routes(Site(web.app)):
            for path in set(filled(pattern, numbers)) - {f"/devices/{own_device}/sign-out"}:
                status, body = await call(ann.http, method, path, fields)
                assert status < 500 and status != 401 and PRIVATE not in body.lower(), (path, status, body)
        assert await web.app.store.read(stored, ben.scope) == before


async def test_no_route_fails_on_bad_input(house):
    names = ("text", "name", "when", "q", "from", "kind", "account", "secret", "language", "timezone", "code")
    async with serving(house) as web, signed_in(house, "ben") as ben:
        await sample.fill(ben, PRIVATE)
        site = Site(web.app)
        every = routes(site) + [(method, path.removeprefix("/app")) for method, path in site.public]
        for (method, pattern), value in product(every, ("", "\0 {0} -1 ../\u202e'\"<", "9" * 500)):
            for path in filled(pattern, ["1", "9" * 18]):
                status, body = await call(ben.http, method, path, dict.fromkeys(names, value))
                assert status < 500, (path, value, body)


async def test_a_device_opens_none_of_the_operators_pages(house):
    async with serving(house) as web, signed_in(house, "ann") as ann:
        [cookie] = ann.http.cookies.jar
        assert cookie.path == "/app" and cookie.has_nonstandard_attr("HttpOnly")
        names = cookie.name, cookie.name.replace("-app", "")
        web.http.headers["Cookie"] = "; ".join(f"{name}={cookie.value}" for name in names)
        web.http.headers.update({"Origin": web.url, "Authorization": f"Bearer {cookie.value}"})
        pages = Dashboard(web.app, DashboardConfig()).pages
        for method, path, _ in (route for page in pages for route in page.routes):
            assert (await call(web.http, method, filled(path, [1])[0], {}))[0] == 401, path
        assert (await web.http.get("/v1/models")).status_code == 401
