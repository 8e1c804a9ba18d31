"""Web Push, through a push service on loopback that checks the signature and decrypts."""

import asyncio
import json
import zipfile
from contextlib import aclosing

import pytest
from playwright.async_api import expect

from bot.features.push import channel
from bot.features.push.tables import subscriptions
from bot.gateway import delivery, waiting
from tests.bot.app.members import chromium, client, phone, signed_in, write
from tests.bot.limits.helpers import link
from tests.bot.web.conftest import address_of, serving
from tests.servers.model import Reply
from tests.servers.push import encoded, running_push_service
from tests.servers.site import free_port
from tests.support import until

# The browser's own would dial its maker's push service.
PUSH_MANAGER = """
const kept = () => JSON.parse(localStorage.subscription ?? "null");
PushManager.prototype.getSubscription = async () => kept() && {
  toJSON: () => kept().json,
  options: { applicationServerKey: new Uint8Array(kept().key).buffer },
  unsubscribe: async () => localStorage.removeItem("subscription"),
};
PushManager.prototype.subscribe = async function ({ applicationServerKey }) {
  const key = [...applicationServerKey];
  if (!kept()) localStorage.subscription = JSON.stringify({ key, json: await subscribeOnLoopback(key) });
  return this.getSubscription();
};
"""


@pytest.fixture
async def service(house, monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_PAUSE", 0.1)
    monkeypatch.setattr(delivery, "BACK_OFF_FACTOR", 1)
    async with running_push_service() as service:
        house.config["web"] = {"allow_hosts": [service.host]}
        yield service


def fields_of(device):
    return {"endpoint": device.endpoint, **device.subscription["keys"]}


async def subscribe(member, service):
    device = service.subscribe((await member.http.get("/push")).json()["key"])
    await member.submit("/push/on", **fields_of(device))
    return device


async def is_on(member):
    return (await member.http.get("/push")).json()["on"]


async def test_replies_and_reminders_reach_each_device_of_their_reader_alone(house, service):
    async with (
        serving(house),
        signed_in(house, "ben") as ben,
        signed_in(house, "ben") as bens_tablet,
        signed_in(house, "cat") as cat,
    ):
        first, second, cats = [await subscribe(member, service) for member in (ben, bens_tablet, cat)]
        house.model.script(Reply("**Rice** <b>and</b> beans"), Reply("😀\x01" * 3000), Reply("In Telegram"))
        await ben.ask("What is for dinner?")
        assert first.texts == second.texts == ["Rice <b>and</b> beans"]
        await ben.ask("Say more")
        assert len(first.texts[1]) == channel.SHOWN_CHARS and first.texts[1].endswith("…")
        await house.ask("ben", "And here?")
        assert len(first.texts) == 2

        await ben.ask("/remind in 2 hours take the bins out")
        ((job,),) = house.query("select id from jobs where text like '%bins%'")
        await ben.submit("/push/off")
        await ben.say(f"/jobs run {job}")
        await until(lambda: any("take the bins out" in text for text in second.texts[3:]))
        await until(house.is_quiet)
        assert len(first.texts) == 3 and not cats.tries
        assert [await is_on(member) for member in (ben, bens_tablet, cat)] == [False, True, True]
        assert not house.query("select 1 from outbox where address like 'web.push:%' and text != ''")


async def test_a_linked_accounts_device_is_not_told_of_a_chat_that_it_cannot_show(house, service):
    async with serving(house), signed_in(house, "ben") as ben, signed_in(house, "cat") as linked:
        await link(house, "ben", "cat")
        device = await subscribe(linked, service)
        await ben.ask("/remind in 2 hours take the bins out")
        await ben.say(f"/jobs run {ben.last('jobs')}")

        async def reminded_on_the_platform():
            return any("take the bins out" in text for text in await house.texts("ben"))

        await until(reminded_on_the_platform)
        assert not device.tries


@pytest.mark.slow
async def test_a_push_waits_out_an_outage_and_a_crash(house, service):
    house.config["dashboard"] = {"port": free_port()}
    async with house.serve():
        await address_of(house)
        async with signed_in(house, "ben") as ben:
            device = await subscribe(ben, service)
            device.status = 503
            house.model.script(Reply("Still here"))
            await ben.say("Hello")
            await until(lambda: device.tries)
            device.status, device.headers = 429, {"Retry-After": "1"}
            await until(lambda: len(device.tries) > 1)
        await house.kill()
        device.status = 201
        await house.start()
        await until(lambda: device.received and house.is_quiet())
    assert set(device.texts) == {"Still here"}
    assert len({headers["Topic"] for headers in device.tries}) == 1


async def test_nothing_is_pushed_that_was_seen_in_the_open_app(house, service, monkeypatch):
    async with serving(house), signed_in(house, "ben") as ben, signed_in(house, "cat") as cat:
        device = await subscribe(ben, service)
        async with aclosing(ben.events()) as events:
            await anext(events)
            monkeypatch.setattr(channel, "SEEN_WITHIN", 0.05)
            house.model.script(Reply("The phone is locked"), Reply("Seen"), Reply("Not seen"))
            await ben.ask("One")
            assert device.texts == ["The phone is locked"]

            device.status = 503
            await ben.say("Two")
            await until(lambda: device.tries[1:])
            await ben.say("Three")
            await until(lambda: "Not seen" in ben.replies())
            ((post,),) = house.query("select id from posts where text = 'Seen'")
            await cat.submit("/push/seen", post=post + 100)
            await ben.submit("/push/seen", post=post)
            await until(lambda: device.tries[-1]["Topic"] != device.tries[1]["Topic"])
            device.status = 201
            await until(house.is_quiet)
    assert device.texts == ["The phone is locked", "Not seen"]


async def test_an_ended_subscription_is_told_to_its_owner_and_a_refusal_to_the_admins(house, service):
    async with serving(house), signed_in(house, "ben") as ben:
        device = await subscribe(ben, service)
        device.status = 410
        house.model.script(Reply("Private"), Reply("Private"))
        await ben.ask("Hello")
        assert "Notifications no longer reach" in (await house.texts("ben"))[-1]
        assert not await is_on(ben) and not await house.texts("ann")

        device, elsewhere = await subscribe(ben, service), service.subscribe("")
        device.status, device.headers = 307, {"Location": elsewhere.endpoint}
        await ben.ask("Hello")
        (alert,) = await house.texts("ann")
        assert "Ben" in alert and "HTTP 307" in alert and "Private" not in alert and "/send/" not in alert
        assert not elsewhere.tries


@pytest.mark.parametrize("ending", ["sign out", "block", "erase"])
async def test_what_waits_is_not_pushed_to_somebody_who_has_left(house, service, ending):
    async with serving(house), signed_in(house, "ben") as ben:
        device = await subscribe(ben, service)
        device.status = 503
        house.model.script(Reply("Private"))
        await ben.say("Hello")
        await until(lambda: device.tries)
        if ending == "sign out":
            await ben.submit(
                f"/devices/{house.query('select device from push_subscriptions')[0][0]}/sign-out"
            )
        elif ending == "block":
            await house.ask("ann", "/block Ben")
        else:
            await house.ask_meanwhile("ben", "/export")
            with zipfile.ZipFile(next(house.home.rglob("mynah-export.zip"))) as export:
                assert {"endpoint", "auth"}.isdisjoint(json.loads(export.read("push_subscriptions.jsonl")))
            await house.platform.say("ben", "/erase")
            chat = await house.platform.direct_chat("ben")

            async def asked():
                return next((one for one in await house.platform.shown(chat) if one.buttons), None)

            question = await until(asked)
            await house.platform.press("ben", chat, question.id, next(iter(question.buttons)))
            await until(lambda: not house.query("select 1 from push_subscriptions"))
        await until(house.is_quiet)  # which it would never be while the push was still tried
        assert not house.query("select 1 from outbox where state = 'undeliverable'")
        for path in ("/push/on", "/push/off", "/push/seen"):
            response = await ben.http.post(path, data=fields_of(device))
            assert response.status_code in (401, 403)
        assert (await ben.http.get("/push")).status_code == response.status_code


async def test_only_a_whole_subscription_at_an_allowed_address_is_taken(house, service):
    async with (
        serving(house) as web,
        running_push_service() as unlisted,
        signed_in(house, "ben") as ben,
        signed_in(house, "cat") as cat,
        client(web.url) as nobody,
    ):
        private = unlisted.subscribe("")
        for endpoint in (private.endpoint, private.endpoint.replace("http:", "https:")):
            refusal = await ben.refusal("/push/on", **fields_of(private) | {"endpoint": endpoint})
            assert "not a public address" in refusal
        device = await subscribe(ben, service)
        good, host = fields_of(device), service.host
        endpoints = ["", "/send", f"ftp://{host}/", f"http://me:pw@{host}/", f"http://{host}/a b\r\nX: y"]
        endpoints += ["http://[/", "http://127.0.0.1:99999/", f"http://{host}/{'x' * 2000}"]
        faults = [{"endpoint": endpoint} for endpoint in endpoints]
        faults += [{name: bad} for name in ("p256dh", "auth") for bad in ("", "é", "A" * 87, "A")]
        for fault in faults:
            assert "no usable address" in await ben.refusal("/push/on", **good | fault), fault
        assert (await nobody.post("/push/on", data=good)).status_code == 401
        await cat.submit("/push/off")
        assert await is_on(ben)

        # The guard also holds when sending, as a name can come to mean another address.
        moving = subscriptions.update().values(endpoint=private.endpoint)
        await web.app.store.write(lambda db: db.execute(moving).rowcount)
        house.model.script(Reply("Hello"))
        await ben.ask("Hello")
        assert not private.tries and "not a public address" in (await house.texts("ann"))[-1]

        await ben.submit("/push/on", **good)
        await cat.submit("/push/on", **good)  # she has taken his browser over
        assert not await is_on(ben)


@pytest.mark.slow
async def test_a_push_arrives_in_chromium_once_the_app_is_closed(house, service):
    devices = []

    def subscribe_on_loopback(key):
        devices.append(service.subscribe(encoded(bytes(key))))
        return devices[-1].subscription

    async with (
        serving(house) as web,
        chromium() as browser,
        phone(browser, house, "ben", permissions=["notifications"]) as tab,
    ):
        context = tab.context
        await context.expose_function("subscribeOnLoopback", subscribe_on_loopback)
        await context.add_init_script(f"if (window.PushManager) {{ {PUSH_MANAGER} }}")
        await tab.reload()
        await tab.get_by_role("button", name="Turn notifications on").click()
        await expect(tab.locator("#notice")).to_contain_text("Notifications are on")
        await expect(tab.locator("#push-bell")).to_be_hidden()
        (device,) = devices

        device.status = 503  # so the outbox empties only if the open app says that the reply was seen
        house.model.script(
            Reply("Read at once"), Reply("The bread is <ready>", stall=(stall := asyncio.Event()))
        )
        await write(tab, "Hello")
        await until(lambda: house.query("select 1 from outbox where state = 'merged'") and house.is_quiet())

        await write(tab, "Tell me when it is done")
        await expect(tab.locator("#preview")).to_contain_text("The")
        await tab.goto("/app/manifest.json")
        await web.app.delivery.until_idle("web.push:1")
        device.status = 201
        stall.set()
        await until(lambda: device.received)

        devtools, workers = await context.new_cdp_session(tab), []
        devtools.on("ServiceWorker.workerRegistrationUpdated", lambda e: workers.extend(e["registrations"]))
        await devtools.send("ServiceWorker.enable")
        await until(lambda: workers)
        push = {"origin": web.url, "registrationId": workers[0]["registrationId"]}
        await devtools.send(
            "ServiceWorker.deliverPushMessage", push | {"data": json.dumps(device.received[0])}
        )
        shown = (
            "navigator.serviceWorker.ready.then(w => w.getNotifications()).then(all => all.map(n => n.body))"
        )
        assert await until(lambda: tab.evaluate(shown)) == ["The bread is <ready>"]

        await tab.goto("/app/devices")
        await tab.get_by_role("button", name="Turn notifications off").click()
        await expect(tab.get_by_role("button", name="Turn notifications on")).to_be_focused()
        assert not house.query("select 1 from push_subscriptions")
