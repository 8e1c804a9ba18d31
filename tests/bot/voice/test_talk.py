"""Talk mode, over HTTP and in Chromium."""

import asyncio
import io
import json
import secrets
import wave

import pytest
from playwright.async_api import expect

from agent.models.types import Spender
from bot.features.voice.service import Speech
from tests.bot.app.members import chromium, phone, signed_in
from tests.bot.web.conftest import serving
from tests.servers.model import Reply, last_text
from tests.speech import require_speech_models, tone

SAID = "performance.getEntriesByName('talk:sentence').map((mark) => mark.detail)"
# A microphone into which the test can hum at a moment of its choice.
HUMMING = """
navigator.mediaDevices.getUserMedia = async () => {
  const audio = new AudioContext();
  const microphone = audio.createMediaStreamDestination();
  const volume = new GainNode(audio, { gain: 0 });
  const hum = new OscillatorNode(audio);
  hum.connect(volume).connect(microphone);
  hum.start();
  // In bursts, as a steady hum is taken for the room's noise.
  window.humUntilHeard = () => {
    const status = document.getElementById("talking");
    const bursts = setInterval(() => (volume.gain.value = volume.gain.value ? 0 : 0.3), 400);
    new MutationObserver((_, observer) => {
      if (status.dataset.state !== "hearing") return;
      observer.disconnect();
      clearInterval(bursts);
      volume.gain.value = 0;
    }).observe(status, { attributes: true });
  };
  return (window.microphone = microphone.stream);
};
"""


async def talk(member):
    """Each event's name and text."""
    request = {"params": {"key": secrets.token_hex(16)}, "content": tone(1, "wav", "pcm_s16le")}
    async with member.http.stream("POST", "/talk", **request) as response:
        async for line in response.aiter_lines():
            if line.startswith("event: "):
                name = line.removeprefix("event: ")
            elif line.startswith("data: "):
                yield name, json.loads(line.removeprefix("data: "))["text"]


async def test_a_sentence_is_spoken_while_the_rest_is_written_and_only_to_its_reader(house, speech):
    stall = asyncio.Event()
    rest = [f"This is sentence number {word}." for word in ("two", "three", "four", "five")]
    async with serving(house), signed_in(house, "ben") as ben, signed_in(house, "cat") as cat:
        house.model.script(Reply(" ".join(["First.", *rest]), stall=stall), Reply("For Cat. For Cat."))
        speech.transcripts += ["/erase everything", "Hi", " . "]
        to_ben = talk(ben)
        assert [await anext(to_ben), await anext(to_ben)] == [
            ("heard", "erase everything"),
            ("sentence", "First."),
        ]
        assert [text async for _, text in talk(cat)] == ["Hi", "For Cat.", "For Cat."]
        assert "Your reply is spoken" in last_text(house.model.requests[-1])
        stall.set()
        assert [text async for _, text in to_ben] == rest
        await cat.ask("Typed")
        assert "spoken" not in last_text(house.model.requests[-1])
        assert [event async for event in talk(ben)] == [("heard", "")]
        refused = await ben.http.post("/talk", params={"key": "0" * 32}, content=b"RIFF")
        assert refused.is_client_error and "not a WAV" in refused.text
        speech.status = 500
        assert [name async for name, _ in talk(ben)] == ["heard", "problem"]


async def test_a_question_is_answered_aloud_and_an_interrupted_reply_is_not_spoken_later(house, speech):
    stall = asyncio.Event()
    async with serving(house), signed_in(house, "ben") as ben:
        asking = Reply(calls=[("clarify", {"question": "Tea or coffee?"})])
        house.model.script(
            asking, Reply("Tea it is."), Reply("Old one. " * 9, stall=stall), Reply("New one.")
        )
        first = talk(ben)
        assert [await anext(first), await anext(first)][1] == ("sentence", "Tea or coffee?")
        await first.aclose()
        assert [text async for _, text in talk(ben)] == ["Hello", "Tea it is."]

        old, new = talk(ben), talk(ben)
        assert [await anext(old), await anext(old)][1] == ("sentence", "Old one.")
        await old.aclose()
        await anext(new)
        stall.set()
        assert [text async for _, text in new] == ["New one."]


@pytest.mark.slow
async def test_speaking_stops_the_reply_and_a_cough_only_pauses_it(house, speech):
    speech.seconds = 60  # so no sentence ends by itself
    async with serving(house), chromium() as browser, phone(browser, house, "ben") as tab:
        house.model.script(Reply("A long story. It goes on."), Reply("As you wish."))
        speech.transcripts += ["Tell a story", "", "That is enough"]
        await tab.evaluate(f"() => {{ {HUMMING} }}")
        status = tab.locator("#talking")
        await tab.locator("#talk").click()
        await expect(status).to_have_attribute("data-state", "listening")
        heard = []
        for sentence in ("A long story.", "A long story.", "As you wish."):
            await tab.evaluate("humUntilHeard()")
            heard.append(sentence)
            await tab.wait_for_function(f"() => {SAID}.length == {len(heard)}")
        assert await tab.evaluate(SAID) == heard
        await tab.locator("#talk").click()
        await expect(status).to_be_hidden()
        assert await tab.evaluate("microphone.getTracks()[0].readyState") == "ended"


@pytest.mark.slow
async def test_a_recorded_microphone_gets_a_spoken_answer_from_the_real_models(house, tmp_path):
    await require_speech_models()
    house.model.respond = lambda body: Reply("It will be sunny. Take a hat.")
    async with serving(house) as web:
        words = ["What will the weather be like in the mountains tomorrow morning?"]
        sound = await web.app.get(Speech).speak(words, Spender(purpose="speech", scope=2), as_note=False)
        with wave.open(io.BytesIO(sound)) as spoken, wave.open(str(tmp_path / "microphone.wav"), "w") as file:
            file.setparams(spoken.getparams())
            silence = bytes(2 * spoken.getframerate())
            file.writeframes(silence + spoken.readframes(spoken.getnframes()) + silence)
        microphone = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
        microphone.append(f"--use-file-for-fake-audio-capture={tmp_path / 'microphone.wav'}%noloop")
        async with chromium(*microphone) as browser, phone(browser, house, "ben") as tab:
            await tab.locator("#talk").click()
            await tab.wait_for_function(f"() => {SAID}.includes('Take a hat.')")
            assert set(await tab.evaluate(SAID)) == {"It will be sunny.", "Take a hat."}
            heard = " ".join(await tab.locator(".post.own .text").all_inner_texts()).lower()
            assert any(word in heard for word in ("weather", "mountains", "tomorrow", "morning"))
