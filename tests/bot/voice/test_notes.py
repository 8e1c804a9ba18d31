"""Spoken replies in a chat, through a speech API."""

import tomllib

import pytest

from tests.servers.model import DEFAULT_ANSWER, Reply
from tests.servers.speech import KEY
from tests.support import until

NOTE = ("voice.ogg", b"OggS")


async def settled(house, name=None, room=None):
    """Each message's text, or "🔊" for a voice note, once nothing more is to be said."""

    def is_quiet():
        unspoken = "select 1 from inbox where kind = 'speech' and finished is null"
        return not house.query(f"{unspoken} union all select 1 from outbox where finished is null")

    await until(is_quiet)
    shown = await house.platform.shown(room or await house.platform.direct_chat(name))
    return ["🔊" if one.voice else one.text or next(iter(one.files)) for one in shown]


async def exchange(house, name, text="", room=None, **options):
    """The command that follows waits until the turn has queued its speech, and adds one message."""
    before = len(await settled(house, name, room))
    await house.ask(name, text, room=room, **options)
    await house.platform.say(name, "/language", room=room)

    async def has_ended():
        return any(text.startswith("I speak") for text in (await house.texts(name, room=room))[before:])

    await until(has_ended)
    return [text for text in (await settled(house, name, room))[before:] if not text.startswith("I speak")]


async def test_a_voice_note_gets_text_and_speech_without_code_addresses_or_secrets(house, speech):
    house.model.script(
        Reply(f"**Run** this 🎉:\n```sh\nrm x\n```\nSee [the page](https://example.org). {KEY}")
    )
    async with house.app():
        text, sound = await exchange(house, "ben", file=NOTE)
        assert "rm x" in text and sound == "🔊"
        (spoken,) = speech.spoken
        assert spoken.startswith("Run this :\nSee the page.") and KEY not in spoken
        assert await exchange(house, "ben", "And in writing?") == [DEFAULT_ANSWER]
        assert "speech: 1 call(s)" in await house.ask("ben", "/usage")
    (cost,) = house.query("select cost from usage where purpose = 'speech'")
    assert cost[0] == pytest.approx(len(spoken) * 15e-6)


async def test_each_person_and_room_has_its_own_setting(house, speech):
    room = await house.room("ben", "cat", "dan")
    async with house.app():
        assert "every answer" in await house.ask("ben", "/voice ON")
        await house.ask("cat", "/voice off")
        assert "Write /voice on" in await house.ask("cat", "/voice loud")
        assert "role" in await house.ask("dan", "/voice on", room=room)
        assert await exchange(house, "ben", "Hi") == [DEFAULT_ANSWER, "🔊"]
        assert await exchange(house, "cat", file=NOTE) == [DEFAULT_ANSWER]
        assert await exchange(house, "ben", "Hi", room) == [DEFAULT_ANSWER]
        house.platform.forbids_voice = True
        assert await exchange(house, "cat", "", room, file=NOTE) == [DEFAULT_ANSWER, "voice.ogg"]


async def test_a_long_reply_is_cut_and_a_failure_or_a_cap_costs_only_the_speech(house, speech):
    house.config["voice"] |= {"replies": "on", "speech_price": 1000}
    house.config["budget"] = {"person": 5}
    story = Reply("This is one sentence of many. " * 135)
    async with house.app():
        speech.status = 503
        told = await exchange(house, "ben", "Hi")
        assert told == [DEFAULT_ANSWER, "I could not say that aloud: the speech service answered 503."]
        speech.status = 200
        house.model.script(story, story)
        assert (await exchange(house, "ben", "A story"))[-1] == "🔊"
        assert speech.spoken[-1].endswith("of many.\nThe rest is in the text.")
        assert "spending cap" in (await exchange(house, "ben", "Again"))[-1]
    assert len(speech.spoken) == 2


@pytest.mark.slow
async def test_speech_that_a_crash_interrupts_is_sent_once_and_forgotten_with_its_words(house, speech):
    speech.may_speak.clear()
    house.model.script(Reply("Hello. Your locker code is zebra4711."))
    async with house.serve():
        await house.ask("ben", "/remember My locker code is zebra4711")
        await house.ask("ben", "", file=NOTE)
        await until(lambda: speech.spoken)
        await house.kill()
        speech.may_speak.set()
        await house.start()
        assert (await settled(house, "ben"))[1:] == ["Hello. Your locker code is zebra4711.", "🔊"]
        assert list(house.home.glob("files/*/*/speech-*/voice.ogg"))
        await house.ask("ben", "/forget zebra4711")
        assert not list(house.home.glob("files/*/*/speech-*/voice.ogg"))


async def test_set_up_offers_the_providers_key_once_and_tries_it(house, speech):
    del house.config["media"], house.config["voice"]
    house.config |= {"jobs": {"timezone": "UTC"}, "chat": {"language": "en"}}
    house.env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": speech.url}
    done = await house.cli("setup", stdin="y\ndone\ny\n")
    assert "Said, and heard again: Hello" in done.stdout, done
    saved = tomllib.loads((house.home / "config.toml").read_text())
    assert saved["voice"]["speech_api_key"] == saved["media"]["transcription_api_key"] == "${OPENAI_API_KEY}"
    again = await house.cli("setup", "--no-check", stdin="y\ndone\n", keep_config=True)
    assert again.status == 0 and "voice notes" not in again.stdout.lower()
