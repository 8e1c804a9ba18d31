import base64
import time
from email import message_from_bytes, policy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.mailbox import headers, presets
from agent.tools.base import ToolError
from bot.features.mail.composing import Letter, addresses
from bot.features.mail.service import Mail
from tests.bot.connections.support import call, exported, link_in, places_with, press, run_job
from tests.servers.mail import message
from tests.servers.model import Reply
from tests.support import until

SCHOOL = "Oak School <office@oak.test>"


@pytest.fixture
async def ben(house, post):
    account = post.account("ben")
    async with house.app():
        assert "send what you have approved" in await house.ask("ben", account.command)
        yield account


async def test_mail_is_searched_and_read_with_its_attachments_and_stays_unread(house, ben):
    trip = message(SCHOOL, "Trip to the zoo", "Bring (boots) and 5 €.")
    trip.add_attachment(b"item,cost\nbus,12\n", "text", "csv", filename="../../costs.csv")
    ben.receive(message("gran@home.test", "Old news"), when=time.time() - 9 * 86400)
    ben.receive(trip)
    ben.receive(message("李老师 <li@school.test>", "家长会通知"), flags=r"\Seen")
    searches = [
        ({"words": "boots zoo"}, ["zoo"]),
        ({"words": '(boots) "zoo" {giraffe} *'}, []),
        ({"words": "家长会"}, ["家长会"]),
        ({"sender": "oak school"}, ["zoo"]),
        ({"unread": True, "days": 3}, ["zoo"]),
        ({}, ["家长会", "zoo", "Old news"]),
    ]
    for arguments, expected in searches:
        found = await call(house, "ben", "search_mail", **arguments)
        assert [word for word in ("家长会", "zoo", "Old news") if word in found] == expected, arguments
        assert expected or "No mail matches" in found
    assert "There are: " in await call(house, "ben", "search_mail", folder='x"\r\nA1 DELETE INBOX')
    read = await call(house, "ben", "read_mail", id="1:INBOX:2")
    assert "Bring (boots) and 5 €." in read and "bus,12" in read
    assert "<untrusted>" in house.model.requests[-1]["messages"][-1]["content"]
    await call(house, "ben", "save_mail_attachments", id="1:INBOX:2")
    [saved] = (house.home / "workspaces").rglob("*costs.csv")
    assert saved.parent.name.startswith("mail-") and saved.read_text() == "item,cost\nbus,12\n"
    assert "no longer there" in await call(house, "ben", "read_mail", id="1:INBOX:99")
    assert ["Seen" in flags for flags, _ in ben.folder()] == [False, False, True]


async def test_nobody_reads_anothers_mail_by_its_id(house, post, ben):
    ben.receive(message(SCHOOL, "Report card"))
    await house.ask("ann", post.account("ann").command)
    assert "Give a mail's id" in await call(house, "ann", "read_mail", id="1:INBOX:1")
    assert "No mail matches" in await call(house, "ann", "search_mail")


async def test_a_mail_leaves_only_after_its_sender_has_seen_all_of_it(house, post, ben):
    await call(house, "ben", "write_file", path="form.txt", content="signed")
    mail = {"to": '"Boss <boss@firm.test>" <office@oak.test>', "cc": "ann@home.test", "files": ["form.txt"]}
    mail |= {"subject": "Mia\r\nBcc: spy@evil.test", "text": "Mia ist krank. 请假\n.\nBen"}
    asked = await call(house, "ben", "write_mail", **mail)
    assert f"From: {ben.address}\nTo: office@oak.test\nCc: ann@home.test\nSubject: Mia Bcc:" in asked
    assert "Attached: form.txt\n\nMia ist krank. 请假\n.\nBen" in asked and not post.sent
    assert any(one.files == {"form.txt": b"signed"} for one in await house.platform.shown("1002"))
    assert "The mail to office@oak.test is sent" in await press(house, "ben", "Always")
    [(sender, recipients, sent)] = post.sent
    assert (sender, recipients, sent["Bcc"]) == (ben.address, ["office@oak.test", "ann@home.test"], None)
    assert sent.get_body().get_content().splitlines() == ["Mia ist krank. 请假", ".", "Ben"]
    assert [part.get_content() for part in sent.iter_attachments()] == ["signed"]
    assert [copy["Message-ID"] for _, copy in ben.folder("Sent Items")] == [sent["Message-ID"]]
    assert "May I send this mail?" in await call(
        house, "ben", "write_mail", to="office@oak.test", text="More"
    )
    await press(house, "ben", "Deny")
    assert "too long to show" in await call(
        house, "ben", "write_mail", to="office@oak.test", text="x " * 2000
    )
    assert len(post.sent) == 1


async def test_a_reply_joins_its_thread_and_a_draft_is_only_saved(house, post, ben):
    ben.receive(message(SCHOOL, "Re: Trip", Message_ID="<2@oak.test>", References="<1@home.test>"))
    assert "Nothing was sent" in await call(
        house, "ben", "write_mail", reply_to="1:INBOX:1", text="Yes", draft=True
    )
    [(flags, draft)] = ben.folder("Drafts")
    assert "Draft" in flags and not post.sent
    assert (draft["To"], draft["Subject"], draft["In-Reply-To"]) == (
        "office@oak.test",
        "Re: Trip",
        "<2@oak.test>",
    )
    assert draft["References"] == "<1@home.test> <2@oak.test>"


async def test_an_address_that_is_part_of_another_is_not_taken_for_it(house, ben):
    ben.receive(message(f"Reuben <reu{ben.address}>", "Hello", To=ben.address))
    await call(house, "ben", "write_mail", reply_to="1:INBOX:1", text="Yes", draft=True)
    [(_, draft)] = ben.folder("Drafts")
    assert draft["To"] == f"reu{ben.address}"
    told = await call(house, "ben", "write_mail", sender=ben.address[1:], text="Yes", draft=True)
    assert "Nothing was written" in told


async def test_a_failed_send_says_truthfully_whether_the_mail_may_have_left(house, post, ben):
    async def send(to):
        await call(house, "ben", "write_mail", to=to, text="Hello")
        return await press(house, "ben", "Once")

    assert "Nothing was sent. 127.0.0.1 refuses nobody@oak.test" in await send(
        "office@oak.test, nobody@oak.test"
    )
    assert not post.sent
    post.after_data = lambda server: "554 Spam"
    assert "Nothing was sent. 127.0.0.1 refuses the mail (SMTP 554)" in await send("office@oak.test")
    post.after_data = lambda server: server.transport.abort() or "250 OK"
    assert "may have been sent" in await send("office@oak.test")
    assert not ben.folder("Sent Items")


async def test_a_question_outlasts_a_restart_and_no_mail_leaves_twice(house, post, monkeypatch):
    ben, send = post.account("ben"), Mail.send

    async def send_and_stall(*given):
        await send(*given)
        await until(lambda: False)

    async with house.app() as app:
        await house.ask("ben", ben.command)
        await call(house, "ben", "write_mail", to="office@oak.test", text="Hello")
        await app.sessions.stop(0)
    monkeypatch.setattr(Mail, "send", send_and_stall)
    async with house.app() as app:
        await house.platform.say("ben", "yes")
        await until(lambda: ben.folder("Sent Items"))
        await app.sessions.stop(0)
    async with house.app():
        await until(house.is_quiet)
    assert len(post.sent) == 1 and "is sent" in "".join(await house.texts("ben"))


async def test_a_lent_mailbox_is_read_by_the_room_and_written_from_only_by_its_owner(house, post):
    ben, room = post.account("ben"), await house.room("ann", "ben")
    ben.receive(message(SCHOOL, "Trip"))
    async with house.app():
        await house.ask("ben", ben.command)
        await house.ask("ben", "/connections lend mail", room=room)
        assert "Trip" in await call(house, "ann", "search_mail", room=room)
        assert "only its owner" in await call(house, "ann", "write_mail", room=room, to="a@b.test", text="Hi")


async def test_a_watch_tells_of_each_new_mail_once_with_no_model_and_catches_up(house, post, ben):
    ben.receive(message(SCHOOL, "Before"), when=time.time() - 60)
    assert "Mail watch 1: oak.test, invoice due" in await house.ask(
        "ben", "/mail watch oak.test, invoice due"
    )
    ben.receive(message(SCHOOL, "Snow *day* [now](http://evil.test)"))
    ben.receive(message("shop@shop.test", "Sale"))
    assert (
        await run_job(house, "ben") == "📧 Oak School (office@oak.test): Snow *day* [now](http://evil.test)"
    )
    assert await run_job(house, "ben") == ""
    ben.receive(message("gas@works.test", "Your INVOICE is due"))
    post.stop()
    try:
        assert await run_job(house, "ben") == ""
        assert "a mailbox could not be read" in await house.ask("ben", "/jobs")
    finally:
        post.start()
    assert await run_job(house, "ben") == "📧 gas@works.test: Your INVOICE is due"
    assert not house.model.requests and not any("Seen" in flags for flags, _ in ben.folder())
    house.model.script(Reply("It is about gas."))
    await house.ask("ben", "What does it say?")
    assert "<untrusted>\n📧 gas@works.test" in str(house.model.requests[-1]["messages"][-2]["content"])


async def test_a_watch_on_an_expired_mailbox_tells_once_and_misses_nothing(house, post, ben):
    await house.ask("ben", "/mail watch oak")
    await run_job(house, "ben")
    post.set_password(ben, "pässwörd with spaces")
    ben.receive(message(SCHOOL, "Meanwhile"))
    assert "I can no longer sign in" in await run_job(house, "ben")
    assert await run_job(house, "ben") == ""
    assert "send what you have approved" in await house.ask("ben", ben.command)
    assert "Meanwhile" in await run_job(house, "ben")


async def test_connecting_says_what_went_wrong(house, post, monkeypatch):
    ben = post.account("ben")
    start, smtp = f"/connect mail {ben.address}", f"smtp=starttls://127.0.0.1:{post.smtp_port}"
    async with house.app():
        for rest, told in (
            (f"{ben.servers} wrong-password", "does not accept that user name and password"),
            (f"imap=127.0.0.1:1 {smtp} {ben.password}", "127.0.0.1 cannot be reached"),
            (f"imap=127.0.0.1:{post.starttls_port} {smtp} {ben.password}", "offers no encrypted connection"),
            (f"imap=localhost:{post.port} {smtp} {ben.password}", "localhost has no valid certificate"),
            (
                f"imap=starttls://127.0.0.1:{post.starttls_port} smtp=127.0.0.1:1 {ben.password}",
                "cannot send just now",
            ),
        ):
            assert told in await house.ask("ben", f"{start} {rest}")
        assert "first set up [oauth.microsoft]" in await house.ask("ben", "/connect mail ben@hotmail.co.uk")
        assert "授权码" in await house.ask("ben", "/connect mail ben@163.com")
    assert not places_with(house, ben.password)


@pytest.mark.parametrize("provider", ["google", "microsoft"])
async def test_a_sign_in_reads_and_sends_renews_itself_and_leaves_no_token_behind(
    house, post, authorisation, provider, monkeypatch, caplog
):
    caplog.set_level("DEBUG", "imapclient")
    monkeypatch.setattr(authorisation, "lifetime", 60)  # so that each use renews it
    ben = post.account("ben")
    ben.receive(message(SCHOOL, "Trip"))
    house.config["oauth"] = {provider: authorisation.settings()}
    async with house.app():
        link = link_in(await house.ask("ben", f"/connect mail {ben.address} via={provider} {ben.servers}"))
        assert "declined" in await house.ask("ben", authorisation.sign_in(link, ""))
        ending = authorisation.sign_in(link, ben.address)
        assert "not waiting for a secret" in await house.ask("cat", ending)
        assert "not your latest" in await house.ask("ben", ending.replace("state=", "state=x"))
        assert "send what you have approved" in await house.ask(
            "ben", f"Here: {ending.removeprefix('http://')}"
        )
        refreshes = authorisation.refreshes
        assert "Trip" in await call(house, "ben", "search_mail")
        await call(house, "ben", "write_mail", to="office@oak.test", text="Hello")
        assert "is sent" in await press(house, "ben", "Once")
        assert authorisation.refreshes > refreshes + 1
        authorisation.revoke(ben.address)
        assert "I can no longer sign in" in await house.ask("ben", "/mail")
        export = await exported(house, "ben")
    assert not places_with(house, *authorisation.secrets)
    assert not any(secret in export + caplog.text for secret in authorisation.secrets)
    assert "AUTHENTICATE" not in caplog.text


@pytest.mark.parametrize(
    ("domain", "imap"),
    [
        ("qq.com", "imap.qq.com"),
        ("163.com", "imap.163.com"),
        ("live.de", "outlook.office365.com"),
        ("live.example", "imap.live.example"),
    ],
)
def test_a_password_goes_to_a_provider_only_for_its_own_domains(domain, imap):
    assert presets.for_domain(domain).imap == imap


@pytest.mark.parametrize(
    "raw",
    [
        b"Subject: =?gb2312?B?" + base64.b64encode("朱镕基的家长会通知".encode("gbk")) + b"?=\r\n",
        "Subject: 朱镕基的家长会通知\r\n".encode(),
        b"From: <<@@\r\nSubject: =?utf-8?q?=E6=9C=B1=E9=95=95?=\r\n"
        b" =?utf-8?b?5Z+655qE5a626ZW/5Lya6YCa55+l?=\r\n",
    ],
)
def test_a_subject_is_read_as_programs_write_it(raw):
    assert headers.summary(raw, "INBOX", 1, 0, True).subject == "朱镕基的家长会通知"


@given(
    st.lists(st.binary(max_size=9) | st.sampled_from([b"=?", b"?=", b"?b?", b"utf-8", b"\r\n ", b"<", b'"']))
)
def test_any_header_gives_one_printable_line(pieces):
    found = headers.summary(b"Subject: %b\r\nFrom: %b" % ((b"".join(pieces),) * 2), "INBOX", 1, 0, True)
    assert (found.subject + found.sender).isprintable()


@given(
    st.lists(
        st.sampled_from(
            ["a@b.test", "c@bücher.test", "Ann", ",", "<", ">", '"', "\r\n", " ", "@", "=?", ".."]
        )
    )
)
def test_a_mail_is_addressed_to_exactly_those_who_were_shown(pieces):
    try:
        to = addresses("".join(pieces))
    except ToolError:
        return
    written = message_from_bytes(
        Letter("me@x.test", "Me", to, [], "", "", [], "", "k").as_bytes(), policy=policy.default
    )
    assert [one.addr_spec for one in getattr(written["To"], "addresses", ())] == to
