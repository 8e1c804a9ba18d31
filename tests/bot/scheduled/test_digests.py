import pytest

from tests.bot.scheduled.helpers import fall_due, history
from tests.local_models import TINY_CHAT, require_model
from tests.servers.model import Reply, last_text, text_of
from tests.support import until

TALK = [
    ("ann", "Shall we go to the lake or the mountains on Saturday?"),
    ("ben", "The lake. It will be hot."),
    ("ann", "The lake it is. Ben, will you bring the boat?"),
    ("ben", "Yes, I will bring the boat. Who makes the picnic?"),
]


async def talk(house, room, lines):
    for name, text in lines:
        await house.platform.say(name, text, room=room)
    await until(lambda: house.query("select 1 from room_lines where text = :text", text=lines[-1][1]))


async def test_a_rooms_digest_covers_what_is_new_links_to_it_and_can_be_asked_about(house):
    house.config["jobs"] = {"timezone": "Europe/Berlin"}
    room = await house.room("ann", "ben")
    async with house.app() as app:
        await house.ask("ben", "A private matter")
        assert "I now record every message in this room" in await house.ask(
            "ben", "/digest daily 18:00", room=room
        )
        await talk(house, room, TALK)
        house.model.script(Reply("1. The lake [3]\n2. Ben brings the boat [4]"))
        await fall_due(app, 1)
        digest = (await house.platform.shown(room))[-1]
        assert "Digest of 4 messages" in digest.text and "boat ↗" in digest.text and "link" in digest.styles
        assert last_text(house.model.requests[1]).lower().splitlines() == [
            f"[{n}] {name}: {text}".lower() for n, (name, text) in enumerate(TALK, 1)
        ]

        await fall_due(app, 1)
        assert history(app, 1) == [("ok", "delivered"), ("silent", "")] and len(house.model.requests) == 2

        await house.ask("ann", "Tell me more about the second point", room=room)
        assert any("2. Ben brings the boat" in text_of(m) for m in house.model.requests[2]["messages"])
        assert "Digest of 2 messages" in await house.ask("ann", "/digest", room=room)
        assert "no longer record" in await house.ask("ben", "/digest off", room=room)
    assert house.query("select recording from rooms") == [(False,)]


@pytest.mark.parametrize("command", ["/digest", "/briefing"])
async def test_only_its_maker_or_an_admin_replaces_a_rooms_subscription(house, command):
    house.config["jobs"] = {"timezone": "Europe/Berlin"}
    room = await house.room("ann", "ben", "cat")
    async with house.app():
        await house.ask("ben", f"{command} daily 7:00", room=room)
        assert "replaces" not in await house.ask("ben", f"{command} daily 8:00", room=room)
        bens = house.query("select id, author, schedule from jobs")
        assert "Only the person who made" in await house.ask("cat", f"{command} daily 9:00", room=room)
        assert house.query("select id, author, schedule from jobs") == bens
        assert "replaces the one that Ben set" in await house.ask("ann", f"{command} daily 9:00", room=room)
    assert len(house.query("select 1 from jobs")) == 1


async def test_a_digest_that_fails_loses_nothing(house):
    async with house.app():
        assert "Nothing new" in await house.ask("ben", "/digest")
        await house.ask("ben", "I owe Cat ten euros")
        house.model.script(Reply(status=400))
        assert "Digest" not in await house.ask("ben", "/digest")
        assert "Digest of 2 messages" in await house.ask("ben", "/digest")
        assert "Say how often" in await house.ask("ben", "/digest in 5m")


async def test_the_embedded_model_writes_a_digest(house):
    await require_model(TINY_CHAT)
    house.config["model"] = {"name": f"local/{TINY_CHAT}"}
    room = await house.room("ann", "ben")
    async with house.app():
        await house.ask("ben", "/digest every 24h", room=room)
        await talk(house, room, TALK)
        heading, _, body = (await house.ask("ann", "/digest", room=room)).partition("\n")
    written, caution, _ = body.partition("(A very small model")
    assert heading.startswith("Digest of 4 messages") and written.split() and caution
    assert house.query("select purpose from usage") == [("digest",)]


async def test_the_usage_report_is_for_admins_and_holds_nobodys_words(house):
    house.model.script(Reply("Noted.", usage=(1200, 34, 0)))
    async with house.app() as app:
        await house.ask("ben", "My secret is rhubarb")
        await app.models.budget.settle()
        assert "for admins" in await house.ask("ben", "/digest usage")
        assert "✅ Usage report 1" in await house.ask("ann", "/digest usage every 7d")
        await fall_due(app, 1)
    *_, words, picture = await house.platform.shown(await house.platform.direct_chat("ann"))
    report = words.text
    assert [data[1:4] for data in picture.files.values()] == [b"PNG"]
    assert "1 call, 1,234 tokens" in report and "1,234 ██████████████" in report and "rhubarb" not in report
