"""The e-mail channel on a real Dovecot and SMTP server: who counts as a sender, threads, and bad days."""

import asyncio
import time
from contextlib import closing
from email.utils import formatdate

import msgspec
import pytest
import pytest_asyncio

from adapters.channel import Misconfigured, Refused, Unreachable
from adapters.email import receiving
from adapters.email.config import EmailConfig
from adapters.email.heading import Heading
from adapters.email.senders import Verifier
from adapters.envelope import Address
from adapters.mailbox.imap import Mailbox
from memory.reports import health
from tests.adapters.hosting import RecordingHost, opened, reply, running
from tests.harness import House
from tests.servers.dkim_keys import OUTLOOK, QQ, signed
from tests.servers.email import EmailServer, text_of
from tests.servers.model import ModelServer
from tests.support import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
ANN = "ann@home.test"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared():
    async with EmailServer() as server:
        yield server


@pytest.fixture
def server(shared):
    with shared.account.imap() as imap:
        if int(imap.select()[1][0]):
            imap.store("1:*", "+FLAGS", r"\Deleted")
            imap.expunge()
    shared.post.sent.clear()
    shared.keys.failing.clear()
    shared.fail(0)
    return shared


@pytest.fixture
def host():
    return RecordingHost(members=[ANN])


@pytest_asyncio.fixture(loop_scope="module")
async def channel(server, tmp_path):
    async with opened(server, tmp_path) as channel:
        yield channel


async def heard(server, host):
    """The texts of all that was delivered so far."""
    await asyncio.to_thread(server.account.folder)  # which numbers those, so that the next one is the last
    server.deliver(server.compose("zed", last := f"last {time.time_ns()}"))
    await until(lambda: any(one.text == last for one in host.envelopes))
    return [one.text for one in host.envelopes if not one.text.startswith("last ")]


async def test_only_mail_that_its_senders_domain_signed_in_full_counts(server, channel, host):
    def raw(text, **headers):
        return bytes(server.compose("ann", text, **headers))

    refused = [
        raw("unsigned"),
        b"Subject: =?utf-7?q?+2AA-?=\r\nFrom: =?utf-7?q?+2AA-?= <eve@evil.test>\r\n\r\nno Unicode",
        b"Authentication-Results: mail.test; dmarc=pass header.from=home.test\r\n" + raw("vouched for"),
        signed(raw("another domain"), "evil.test"),
        signed(raw("a domain that ends alike"), "ome.test"),
        signed(raw("no such key"), selector="s2"),
        signed(raw("weak"), signature_algorithm=b"rsa-sha1"),
        signed(raw("changed")).replace(b"changed", b"CHANGED"),
        signed(raw("partly signed"), length=True) + b"and more\r\n",
        signed(raw("subject not signed"), headers="from to date"),
        f"From: {ANN}\r\n".encode() + signed(bytes(server.compose("ben", "two senders"))),
        b"Subject: /new\r\n" + signed(raw("two subjects"), headers=QQ),
        b"X: y\rSubject: /new\r\n" + signed(raw("a hidden subject"), headers=QQ),
        signed(raw("a run of spaces")) + b" " * 1_000_000 + b"x\r\n",
        signed(raw("old", Date=formatdate(time.time() - 8 * 86400))),
        signed(raw("for somebody else", To="eve@evil.test")),
        signed(raw("a display name", To=f'"{server.account.address}" <eve@evil.test>')),
        f"Cc: {server.account.address}\r\n".encode()
        + signed(raw("added Cc", To="eve@evil.test"), headers=QQ),
        signed(raw("recipients not signed"), headers=OUTLOOK),
        signed(raw("made-up marker", References=f"<mynah.main.{'0' * 10}.{'0' * 12}@x>"), headers=OUTLOOK),
    ]
    tagged = server.account.address.upper().replace("@", "+school@")
    taken = [signed(raw("plain", To=tagged)), signed(signed(raw("twice"), length=True), "relay.test")]
    for mail in [*refused, *taken]:
        server.account.deliver(mail)
    async with running(channel, host):
        assert sorted(await heard(server, host)) == ["plain", "twice"]
        unverified, unaddressed = sorted(server.mails(ANN), key=lambda mail: "meant" in text_of(mail))
        assert "could not verify" in text_of(unverified) and len(server.post.sent) == 2
        server.deliver(server.compose("ann", "again", parent=unaddressed), headers=OUTLOOK)
        assert (await heard(server, host))[-1] == "again"
    assert not any("Seen" in flags for flags, _ in server.account.folder())


async def test_a_replay_is_a_repeat_whatever_is_changed_beside_the_signature(server, channel, host):
    mail = server.compose("ann", "pay the bill")
    raw = signed(bytes(mail), headers=QQ)
    for copy in (raw, raw, raw.replace(b"pay the", b"pay  the") + b"\r\n", raw.replace(b"ID: <", b"ID: <x")):
        server.account.deliver(copy)
    async with running(channel, host):
        assert len(await heard(server, host)) == 1


@pytest.mark.parametrize(
    ("settings", "results", "signing", "expected"),
    [
        ({"trusted_server": "MX.test"}, [f"mx.test; spf=pass smtp.mailfrom={ANN}"], None, True),
        (
            {"trusted_server": "mx.test"},
            ["mx.test; dkim=none", f"mx.test; auth=pass smtp.auth={ANN}"],
            None,
            True,
        ),
        ({"trusted_server": "mx.test"}, ["mx.test; dmarc=pass header.from=home.test"], None, False),
        ({"trusted_server": "mx.test"}, ["mx.test; auth=pass smtp.auth=ben@home.test"], None, None),
        ({"trusted_server": "mx.test"}, [f"other.test; spf=pass smtp.mailfrom={ANN}"], None, None),
        ({"trusted_server": "mx.test"}, [f"mx.test; arc=none (; spf=pass smtp.mailfrom={ANN} )"], None, None),
        (
            {"trusted_server": "mx.test"},
            ["mx.test; spf=fail", f"mx.test; spf=pass smtp.mailfrom={ANN}"],
            None,
            None,
        ),
        ({"imap": "imap.gmail.com"}, [f"mx.google.com; spf=pass smtp.mailfrom={ANN}"], None, None),
        ({"imap": "imap.gmail.com"}, [f"mx.google.com; spf=pass smtp.mailfrom={ANN}"], OUTLOOK, True),
        ({"imap": "imap.gmail.com"}, ["mx.google.com; spf=pass smtp.mailfrom=eve@home.test"], OUTLOOK, False),
        ({}, [f"mx.test; spf=pass smtp.mailfrom={ANN}"], OUTLOOK, False),
    ],
)
async def test_a_servers_word_counts_only_as_far_as_it_is_trusted(
    shared, settings, results, signing, expected
):
    """`expected` is whether it was meant for Mynah, or `None` if its sender is in doubt."""
    raw = bytes(shared.compose("ann", "Hello"))
    raw = signed(raw, headers=signing) if signing else raw
    raw = "".join(f"Authentication-Results: {one}\r\n" for one in results).encode() + raw
    verifier = Verifier(msgspec.convert(shared.settings() | settings, EmailConfig))
    proof = await asyncio.to_thread(verifier.proof, raw, Heading(raw))
    assert (proof and proof.is_for_us) == expected


@pytest.mark.parametrize(
    ("header", "sender"),
    [
        ('"Lee, Ann" <Ann@Home.test>', (ANN, "Lee, Ann")),
        ("=?gb2312?B?wO4=?=\r\n <ann@home.test>", (ANN, "李")),
        (f"{ANN} (Ann)", (ANN, "ann")),
        (f"{ANN} <{ANN}>", (ANN, "ann")),
        (f'"{ANN}" <eve@home.test>', ("eve@home.test", "eve")),
        (f"eve@home.test <{ANN}>", ("", "")),
        (f"<eve@home.test> <{ANN}>", ("", "")),
        (f"eve@home.test, {ANN}", ("", "")),
    ],
)
async def test_a_sender_is_one_unmistakable_address(header, sender):
    heading = Heading(f"From: {header}\r\n\r\n".encode())
    assert (heading.sender, heading.sender_name) == sender


async def test_automatic_mail_is_never_answered(server, channel, host):
    marks = [{"Auto_Submitted": "auto-replied"}, {"Precedence": "bulk"}, {"List_Id": "<club.test>"}]
    marks += [{"Return_Path": "<>"}, {"X_QQ_AUTO_REPLY": "true"}, {"subject": "Automatische Antwort: x"}]
    for mark in marks:
        server.deliver(server.compose("ann", "I am away", **mark))
    for name in ("mailer-daemon", "no-reply"):
        server.deliver(server.compose(name, "It failed"))
    server.deliver(server.compose("ann", "by hand", Auto_Submitted="no"))
    async with running(channel, host):
        assert await heard(server, host) == ["by hand"]
    assert server.post.sent == []


def bounce(mail, action="failed"):
    """As Postfix reports it, for a reader whose mail is forwarded."""
    headers = "".join(f"{name}: {value}\n" for name, value in mail.raw_items())
    return (
        "Return-Path: <>\nFrom: MAILER-DAEMON@mail.test\nSubject: Undelivered Mail\n"
        'Content-Type: multipart/report; report-type=delivery-status; boundary="b"\n\n'
        "--b\nContent-Type: message/delivery-status\n\nReporting-MTA: dns; mail.test\n\n"
        f"Final-Recipient: rfc822; box@elsewhere.test\nAction: {action}\nStatus: 5.2.2\n\n"
        f"--b\nContent-Type: text/rfc822-headers\n\n{headers}\n--b--\n"
    ).encode()


async def test_only_the_bounce_of_a_mail_that_was_sent_to_them_counts_as_a_loss(server, channel, host):
    async with running(channel, host):
        await channel.send(Address("email", ANN), reply("Water the beans"))
        [mail] = server.mails(ANN)
        server.account.deliver(bounce(mail, "delayed"))
        server.account.deliver(bounce(mail).replace(b"ann@", b"ben@"))
        server.deliver(server.compose("ann", "I am away", parent=mail, Auto_Submitted="auto-replied"))
        assert await heard(server, host) == [] and host.losses == []
        server.account.deliver(bounce(mail))
        await until(lambda: host.losses)
    assert host.losses == [(ANN, "the mail came back (status 5.2.2)")]


async def test_the_admins_hear_of_a_bounce_and_an_erasure_names_the_mailbox(server, tmp_path):
    async with ModelServer() as model:
        with closing(await House(tmp_path / "home", model, server).admit()) as house:
            async with house.app() as app:
                await house.ask("ben", "/erase")
                server.account.deliver(bounce(server.mails("ben@home.test")[0]))
                [alert] = await until(lambda: house.texts("ann"))
                assert "Ben (email:ben@home.test) could not be delivered" in alert and "5.2.2" in alert
                assert (await app.store.read(health.lost_messages, 0))[0] == 1
                assert "Our mails in my mailbox" in await house.ask("ben", "1")


async def test_a_thread_is_a_conversation_whose_replies_go_to_its_sender_alone(server, host, tmp_path):
    others = {"Reply_To": "eve@evil.test", "Cc": "ben@home.test", "Message_ID": f"<{'x' * 90}@home.test>"}
    first = server.deliver(server.compose("ann", "When?", "AW: 家长会", **others))
    server.deliver(server.compose("ann", "Another matter"))
    async with opened(server, tmp_path) as channel, running(channel, host):
        await heard(server, host)
    asked, another = (next(one for one in host.envelopes if word in one.text) for word in ("When", "Another"))
    assert asked.address.chat == ANN and asked.address.thread not in ("", another.address.thread)
    async with opened(server, tmp_path) as channel, running(channel, host):  # after a restart
        id = await channel.send(asked.address, reply("[Friday](https://x.test/?a=1) <b>", answers=asked.id))
        await channel.send(Address("email", ANN), reply("Water the beans\n\nnow", "k2"))
        answer, reminder = server.mails(ANN)
        assert (answer["Subject"], answer["In-Reply-To"]) == ("Re: 家长会", first["Message-ID"])
        assert dict(answer.raw_items())["In-Reply-To"] == first["Message-ID"]
        assert text_of(answer) == "Friday (https://x.test/?a=1) <b>"
        assert "&lt;b&gt;" in answer.get_body().get_content()
        assert (reminder["Subject"], reminder["In-Reply-To"]) == ("Water the beans", None)
        answer.replace_header("Message-ID", "<the-providers-own@mail.test>")
        for name, text, parent in (("ann", "a", answer), ("ann", "b", reminder), ("ben", "c", answer)):
            server.deliver(server.compose(name, text, parent=parent))
        await heard(server, host)
    a, b, c = (next(one for one in host.envelopes if one.text == text) for text in "abc")
    assert (a.address, a.replies_to, b.address) == (asked.address, id, Address("email", ANN))
    assert c.address.thread != asked.address.thread and not c.replies_to
    assert server.violations == []


async def test_a_yes_to_an_earlier_question_is_no_answer_to_the_open_one(server, channel, host):
    async with running(channel, host):
        for key in ("first", "second", "second"):
            await channel.send(Address("email", ANN), reply(f"The {key} door?", key, asks=True))
        for mail in server.mails(ANN):
            await server.say("ann", "yes", reply_to=mail["Message-ID"])
        assert sorted(await heard(server, host)) == ["[In answer to an earlier mail] yes", "yes", "yes"]


async def test_a_mail_waits_for_its_key_and_holds_up_no_other(server, host, tmp_path, monkeypatch):
    monkeypatch.setattr(receiving, "LOOK_SECONDS", 0.1)
    server.keys.failing.add("slow.test")
    host.members.add("cat@slow.test")
    mail = server.compose("cat", "patient")
    mail.replace_header("From", "cat@slow.test")
    server.deliver(mail, domain="slow.test")
    async with opened(server, tmp_path) as channel, running(channel, host):
        assert await heard(server, host) == []
    server.keys.failing.clear()
    async with opened(server, tmp_path) as channel, running(channel, host):
        await until(lambda: host.envelopes[-1].text == "patient")
    assert server.post.sent == []


async def test_nothing_is_lost_when_the_inbox_is_numbered_anew_or_has_no_idle(
    server, host, tmp_path, monkeypatch
):
    has = Mailbox.has_capability
    monkeypatch.setattr(Mailbox, "has_capability", lambda box, name: name != "IDLE" and has(box, name))
    monkeypatch.setattr(receiving, "LOOK_SECONDS", 0.1)
    await server.say("cat", "before")
    async with opened(server, tmp_path) as channel, running(channel, host):
        await heard(server, host)
    await server.drop_connection()
    for index in server.post.maildir(server.account).glob("dovecot*"):
        index.unlink()
    await server.say("cat", "after")
    async with opened(server, tmp_path) as channel, running(channel, host):
        assert await heard(server, host) == ["before", "after"]


async def test_a_file_is_fetched_until_its_mail_is_deleted_for_a_secret(server, channel, host):
    content = bytes(range(256)) * 2000
    mail = server.compose("ann", "", "/connect key hunter2")
    mail.add_attachment(content, "application", "pdf", filename="a.pdf")
    server.deliver(mail)
    async with running(channel, host):
        [envelope] = await host.got(1)
        assert await channel.download(envelope.attachments[0], 10**6) == content
        await channel.send(envelope.address, reply("Kept."))
        assert server.mails(ANN)[0]["Subject"] == "Re: /connect"
        with pytest.raises(Refused):  # so that its sender is asked to delete their own copy
            await channel.delete_received(envelope.address, envelope.id)
        assert server.account.folder() == []
        with pytest.raises(Refused, match="no longer there"):
            await channel.download(envelope.attachments[0], 10**6)


async def test_failures_say_whether_to_wait(server, channel, host, tmp_path):
    assert server.account.address in (await channel.check())[0]
    async with running(channel, host):
        for chat in ("nobody@home.test", "a@b.test\r\nBcc: c@d.test"):
            with pytest.raises(Refused):
                await channel.send(Address("email", chat), reply("Hello"))
        server.fail(503)
        with pytest.raises(Unreachable, match="451"):
            await channel.send(Address("email", ANN), reply("Hello"))
        with pytest.raises(Unreachable):
            await channel.probe(Address("email", ANN))
    plain = f"tls://127.0.0.1:{server.post.starttls_port}"
    for settings, error in (({"password": "wrong"}, Misconfigured), ({"imap": plain}, Unreachable)):
        async with opened(server, tmp_path, **settings) as other:
            with pytest.raises(error):
                await other.check()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"address": "mynah"}, "must look like"),
        ({"address": "mynah@outlook.com"}, "Microsoft"),
        ({"allow": ["Ann <ann@home.test>"]}, "bare mail address"),
        ({"admins": ["Mynah@mail.test"]}, "of Mynah's own"),
        ({"imap": "imaps://mail.test/"}, "not a server"),
        ({"nameserver": "dns.test"}, "nameserver"),
    ],
)
async def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(msgspec.ValidationError, match=cause):
        msgspec.convert({"address": "mynah@mail.test", "password": "x"} | settings, EmailConfig)
