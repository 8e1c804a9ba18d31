import re
import time
from contextlib import closing

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from bot.config.vault import KEY_FILE, KeyLost, Vault
from bot.features.connections.service import Login, SiteLogin
from tests.bot.connections.support import call, event, exported, places_with, press, tools_offered
from tests.harness import House
from tests.servers.model import Reply
from tests.servers.platforms import SERVERS
from tests.servers.site import running_site
from tests.support import until


async def test_a_secret_is_kept_only_encrypted_and_its_message_is_deleted(house, radicale):
    ben = radicale.account("ben")
    async with house.app():
        sent = await house.platform.say("ben", ben.command)
        await until(lambda: house.platform.deleted == [sent])
        assert "is connected. It has Home." in (await until(lambda: house.texts("ben")))[0]
        await house.ask("ben", "What was that again?", reply_to=sent)
        assert f"#1 calendar: {ben.user}" in await house.ask("ben", "/connections")
        assert not places_with(house, ben.password)
        await house.ask("ben", f"My password is {ben.password}, by the way")
        export = await exported(house, "ben")
    assert ben.password not in f"{house.model.requests} {export}"
    assert ben.user in export and house.query("select secret from connections")[0][0] not in export
    assert (house.home / KEY_FILE).stat().st_mode & 0o77 == 0


@pytest.mark.parametrize("platform", SERVERS)
async def test_on_each_platform_the_message_is_deleted_or_its_sender_is_told(
    tmp_path, model, radicale, platform
):
    ben = radicale.account("ben")
    async with SERVERS[platform]() as server:
        with closing(await House(tmp_path / "home", model, server).admit()) as house:
            house.config["web"] = {"allow_hosts": ["127.0.0.1"]}
            async with house.app():
                await server.say("ben", ben.command.replace("/", "!" if platform == "slack" else "/", 1))
                await until(
                    lambda: house.query("select 1 from inbox where kind = 'delete-secret' and state = 'done'")
                )
                await until(house.is_quiet)
                texts = await house.texts("ben")
            assert "is connected" in texts[0]
            assert ("Delete it yourself" in texts[-1]) == (platform != "telegram")
            assert not places_with(house, ben.password)


async def test_the_password_can_follow_by_itself_and_talk_meanwhile_is_not_taken_for_it(house, radicale):
    ben = radicale.account("ben")
    async with house.app():
        assert "Send the password" in await house.ask("ben", f"/connect calendar {ben.url} {ben.user}")
        for talk in ("thanks", "Where do I find that?", "这个密码在哪里可以找到呢"):
            house.model.script(Reply("In the settings."))
            assert await house.ask("ben", talk) == "In the settings."
        assert "is connecting an account" in house.model.requests[-1]["messages"][-1]["content"]
        refused = await house.ask("ben", "wrong-guess-1")
        assert "does not accept that user name and password. Send the password" in refused
        assert "is connected" in await house.ask("ben", f"`{ben.password}`")
        house.model.script(Reply("Indeed."))
        assert await house.ask("ben", "Wonderful!") == "Indeed."
    assert not places_with(house, ben.password, "wrong-guess-1")


async def test_a_question_for_a_password_can_be_cancelled_and_runs_out(house, radicale):
    async with house.app():
        await house.ask("ben", f"/connect calendar {radicale.url} ben")
        assert await press(house, "ben", "Cancel") == "Nothing is connected."
        assert "not waiting for a secret" in await house.ask("ben", "/connect secret two words")
        await house.ask("ben", f"/connect calendar {radicale.url} ben")
        with time_machine.travel(time.time() + 1900):
            await house.ask("ben", "Wonderful!")
    assert len(house.model.requests) == 1


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("/connect github hunter2-secret", "I can use these accounts"),
        ("/connect hunter2-secret", "I can use these accounts"),
        ("/connect mail hunter2-secret more", "Write it like"),
        ("/connect mail a@b.test imap=x:99999 hunter2-secret", "Write it like"),
        ("/connect key hunter2-secret", "Write it like"),
        ("/connect key A_KEY * hunter2-secret", "Write it like"),
        ("/connect calendar a@gmail.com hunter2-secret", "secret address in iCal format"),
        ("/connect calendar http://[x/hunter2-secret", "secret address in iCal format"),
        ("／ｃｏｎｎｅｃｔ　key　A_KEY　api.example.test　hunter2-secret", "A_KEY is connected"),
    ],
)
async def test_a_command_that_is_mistyped_still_keeps_its_secret(house, typed, told):
    async with house.app():
        answer = await house.ask("ben", typed)
        await until(lambda: house.platform.deleted)
    assert told in answer and "hunter2" not in answer
    assert not places_with(house, "hunter2")


async def test_a_room_and_a_child_connect_nothing(house, radicale):
    ben, room = radicale.account("ben"), await house.room("ann", "ben")
    async with house.app():
        assert "If you sent a secret here, change it" in await house.ask("ben", ben.command, room=room)
        await house.ask("cat", "Hello")
        await house.ask("ann", "/role cat child")
        assert "/connect is off for you" in await house.ask("cat", ben.command)
        await until(lambda: len(house.platform.deleted) == 2)
    assert not house.query("select 1 from connections") and not places_with(house, ben.password)


async def test_a_private_address_needs_the_operators_exception_also_after_a_redirect(house, radicale):
    async with running_site() as allowed, running_site() as other:
        house.config["web"]["allow_hosts"] = [allowed.host]
        redirecting = allowed.serve("/feed.ics", status=302, Location=other.url("/feed.ics"))
        async with house.app():
            for command in (
                f"/connect calendar {other.url('/feed.ics')}",
                f"/connect calendar {redirecting}",
                f"/connect calendar {other.url('/')} ben password",
                f"/connect mail ben@mail.test imap={other.host} password",
            ):
                assert "127.0.0.1 is on a private network" in await house.ask("ben", command)
    assert not other.requests


@pytest.mark.parametrize("way", ["redirect", "link"])
async def test_a_password_does_not_follow_a_server_to_another_site(house, way):
    async with running_site() as named, running_site() as other:
        house.config.setdefault("web", {})["allow_hosts"] = [named.host, other.host]
        if way == "redirect":
            named.serve("/", status=307, Location=other.url("/"))
        else:
            principal = f"<current-user-principal><href>{other.url('/')}</href></current-user-principal>"
            found = f"<response><href>/</href><propstat><prop>{principal}</prop></propstat></response>"
            named.serve("/", f'<multistatus xmlns="DAV:">{found}</multistatus>', "text/xml", 207)
        async with house.app():
            answer = await house.ask("ben", f"/connect calendar {named.url('/')} ben password")
    assert f"points to {other.host}" in answer and not other.requests


@pytest.mark.parametrize(
    ("given", "asked", "covered"),
    [
        ("https://caldav.icloud.com", "https://p12-caldav.icloud.com:443/1/", True),
        ("https://example.co.uk", "https://dav.example.co.uk:8443/", True),
        ("http://nas.lan/dav", "https://nas.lan/dav/", True),
        ("https://example.co.uk", "https://other.co.uk/", False),
        ("https://ann.duckdns.org", "https://eve.duckdns.org/", False),
        ("https://dav.example.com", "http://www.example.com/", False),
        ("https://nas.lan", "https://printer.lan/", False),
        ("https://127.0.0.1", "https://127.1.0.1/", False),
    ],
)
def test_a_login_covers_the_domain_that_it_was_given_for(given, asked, covered):
    assert SiteLogin(Login("ben", "password"), URL(given)).covers(URL(asked)) == covered


async def test_only_its_owner_has_a_connection_and_nobody_else_has_its_tools(house, radicale):
    ben, room = radicale.account("ben"), await house.room("ann", "ben")
    ben.add(event("Therapy"))
    async with house.app():
        await house.ask("ann", "Hello")
        before = house.model.requests[-1]["tools"]
        await house.ask("ben", ben.command)
        assert "Therapy" in await call(house, "ben", "show_calendar")
        assert "There is no tool" in await call(house, "ann", "show_calendar")
        assert house.model.requests[-1]["tools"] == before
        assert "There is no tool" in await call(house, "ben", "show_calendar", room=room)
        assert "No calendar is connected here" in await house.ask("ben", "/calendar", room=room)
        assert "Name one of your connections" in await house.ask("ann", "/connections remove 1")
        await house.ask("ann", "What is in my calendar?")
        assert "/connect calendar" in house.model.requests[-1]["messages"][-1]["content"]
        assert "is removed" in await house.ask("ben", "/connections remove calendar")
        await house.ask("ben", "Hello")
        assert "show_calendar" not in tools_offered(house)


async def test_a_loan_serves_a_rooms_members_for_as_long_as_its_owner_is_there(house, radicale):
    ben, room = radicale.account("ben"), await house.room("ann", "ben", "gus")
    await house.platform.name_room(room, "Family")
    ben.add(event("Football"))
    async with house.app():
        await house.ask("ben", "Hello", room=room)
        await house.ask("ben", ben.command)
        assert "The members in Family can now use" in await house.ask("ben", "/connections lend 1 Family")
        assert "Ben has lent" in (await house.texts(room=room))[-1]
        assert "Football" in await call(house, "ann", "show_calendar", room=room)
        assert "needs the member role" in await call(house, "gus", "show_calendar", room=room)
        assert "No calendar" in await house.ask("ann", "/calendar")
        await house.ask("ben", "/connections unlend 1")
        assert "No calendar" in await house.ask("ann", "/calendar", room=room)
        await house.ask("ben", "/connections lend 1", room=room)
        assert "Football" in await house.ask("ann", "/calendar", room=room)
        await house.platform.leave("ben", room)
        assert "No calendar" in await house.ask("ann", "/calendar", room=room)


async def test_an_erasure_takes_the_connection_and_what_a_room_read_through_it(house, radicale):
    ben, room = radicale.account("ben"), await house.room("ann", "ben")
    ben.add(event("Rehearsal with Zbigniew Wrzesniewski"))
    async with house.app():
        await house.ask("ben", ben.command)
        await house.ask("ben", "/connections lend 1", room=room)
        assert "Wrzesniewski" in await call(house, "ann", "show_calendar", room=room)
        assert "Wrzesniewski" in await house.ask("ann", "/calendar", room=room)
        [(secret,)] = house.query("select secret from connections")
        await house.ask("ben", "/erase")
        await press(house, "ben", "Erase everything")
    house.model.requests.clear()
    assert not places_with(house, secret, "Wrzesniewski") and not house.query("select 1 from loans")


async def test_an_expired_connection_tells_its_owner_once_and_can_be_renewed(house, radicale):
    ben = radicale.account("ben")
    async with house.app():
        await house.ask("ben", ben.command)
        await house.ask("ben", "/calendar busy on")
        radicale.set_password(ben.user, "a-new-password")
        for _ in range(2):
            assert "has expired" in await house.ask("ben", "/calendar")
        assert sum("I can no longer sign in" in text for text in await house.texts("ben")) == 1
        await house.ask("ben", "/connections renew 1")
        assert "is connected" in await house.ask("ben", "a-new-password")
        assert "No events" in await house.ask("ben", "/calendar")
        listed = await house.ask("ben", "/connections")
    assert "#1 calendar" in listed and "busy times" in listed and "expired" not in listed


async def test_linked_accounts_share_a_connection_and_it_stays_with_the_one_that_gave_its_secret(
    house, radicale
):
    command = radicale.account("ben").command
    async with house.app():
        await house.ask("ben", command)
        code = re.search(r"/link (\S+)", await house.ask("ben", "/link"))[1]
        for who, text in (
            ("bee", f"/link {code}"),
            ("ben", f"/link confirm {code}"),
            ("bee", f"/link confirm {code}"),
        ):
            await house.ask(who, text)
        assert "No events" in await house.ask("bee", "/calendar")
        await house.ask("bee", command)
        await house.ask("ben", "/unlink")
        assert "You have no connections" in await house.ask("ben", "/connections")


async def test_without_its_key_a_secret_is_not_read(house, radicale):
    async with house.app():
        await house.ask("ben", radicale.account("ben").command)
    (house.home / KEY_FILE).unlink()
    async with house.app():
        assert "sign-in has expired" in await house.ask("ben", "/calendar")


@given(st.text(st.characters(codec="utf-8")))
def test_a_secret_comes_back_only_in_its_own_home(tmp_path_factory, secret):
    home, other = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("other")
    token = Vault(home).encrypt(secret)
    assert Vault(home).decrypt(token) == secret
    with pytest.raises(KeyLost):
        Vault(other).decrypt(token)
