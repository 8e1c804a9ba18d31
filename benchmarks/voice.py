"""Talk mode in Chromium, from the end of speech to the first sound, and voice notes in Telegram.

The speech models are the real default ones. The chat model answers at once, so add its own time.
"""

import asyncio
import io
import statistics
import tempfile
import time
import wave
from contextlib import closing
from pathlib import Path

import psutil
import uvloop

from agent.models.types import Spender
from bot.features.voice.service import Speech
from bot.gateway.pacing import Bucket
from tests.bot.app.members import chromium, phone
from tests.bot.web.conftest import serving
from tests.harness import House
from tests.servers.model import ModelServer, Reply
from tests.servers.telegram import TelegramServer
from tests.speech import require_speech_models

ROUNDS = 5
QUESTION = ["What will the weather be like in the mountains tomorrow morning?"]
ANSWER = "It will be sunny and cold. Take a hat."
SPENDER = Spender(purpose="speech", scope=2)
DELAYS = """() => {
  const starts = (name) => performance.getEntriesByName(name).map((mark) => mark.startTime);
  const sounds = starts("talk:sentence");
  const delay = (end) => (sounds.find((time) => time > end) - end) / 1000;
  return starts("talk:speech-ended").map(delay).filter(Boolean);
}"""


def report(what, seconds):
    print(f"{what}: median {statistics.median(seconds):.2f} s, {min(seconds):.2f} to {max(seconds):.2f}")


async def talk(house, speech, microphone):
    sound = await speech.speak(QUESTION, SPENDER, as_note=False)
    with wave.open(io.BytesIO(sound)) as spoken, wave.open(str(microphone), "w") as file:
        file.setparams(spoken.getparams())
        second = bytes(2 * spoken.getframerate())
        file.writeframes(second + spoken.readframes(spoken.getnframes()) + 6 * second)  # Chromium repeats it
    fakes = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    async with (
        chromium(*fakes, f"--use-file-for-fake-audio-capture={microphone}") as browser,
        phone(browser, house, "ben") as tab,
    ):
        await tab.locator("#talk").click()
        while len(delays := await tab.evaluate(DELAYS)) < ROUNDS:
            await asyncio.sleep(1)
    report("talk mode, end of speech to first sound", delays)


async def voice_notes(house, speech):
    note = await speech.speak(QUESTION, SPENDER)
    chat = await house.platform.direct_chat("cat")
    written, spoken = [], []
    for number in range(1, ROUNDS + 1):
        began = time.monotonic()
        await house.platform.say("cat", "", file=("voice.ogg", note))
        for times, count in ((written, 2 * number - 1), (spoken, 2 * number)):
            while len(await house.platform.shown(chat)) < count:
                await asyncio.sleep(0.01)
            times.append(time.monotonic() - began)
    report("voice note to written answer", written)
    report("voice note to spoken answer", spoken)


async def main(folder):
    await require_speech_models()
    Bucket.delay = lambda *_: 0
    async with ModelServer() as model, TelegramServer(paced=False) as telegram:
        model.respond = lambda body: Reply(ANSWER)
        with closing(await House(folder / "home", model, telegram).admit()) as house:
            async with serving(house) as web:
                speech = web.app.get(Speech)
                began = time.monotonic()
                await speech.warm_up(SPENDER)
                print(f"loading both models: {time.monotonic() - began:.1f} s")
                await talk(house, speech, folder / "microphone.wav")
                await voice_notes(house, speech)
                for child in psutil.Process().children():
                    print(f"{Path(child.cmdline()[-1]).name}: {child.memory_info().rss >> 20} MB")


with tempfile.TemporaryDirectory() as folder:
    uvloop.run(main(Path(folder)))
