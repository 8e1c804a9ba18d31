"""The real Whisper and Piper."""

import io
import os
import re

import pillow_heif
import psutil
import pytest
from PIL import Image

from adapters import opus
from agent import parsers
from agent.models.types import Spender
from bot.features.media.service import MediaError, Recording
from bot.features.voice.service import Speech
from i18n import speaking
from tests.servers.model import DEFAULT_ANSWER
from tests.speech import require_speech_models, tone
from tests.support import until

pytestmark = pytest.mark.slow
OPERATOR = Spender(purpose="speech", scope=2)


@pytest.fixture(autouse=True)
async def models():
    await require_speech_models()


async def test_a_sentence_goes_to_speech_and_back_in_the_shell(house, tmp_path):
    file = tmp_path / "my note.ogg"
    spoken = await house.cli(
        "speak", "Good morning. The children are playing in the garden this afternoon.", file
    )
    assert spoken.status == 0 and 2 < opus.seconds(file.read_bytes()) < 10, spoken
    heard = await house.cli("transcribe", file)
    # A voice varies from run to run, so one word may be lost.
    assert sum(word in heard.stdout for word in ("morning", "children", "garden", "afternoon")) >= 3, heard
    refused = await house.cli("speak", "https://example.org", file)
    assert refused.status == 2 and "nothing to say" in refused.stderr


async def test_bad_sound_is_named_and_the_model_gives_its_memory_back(house, tmp_path, monkeypatch):
    (tmp_path / "private.ogg").write_bytes(tone(1))
    playlist = b"ffconcat version 1.0\nfile private.ogg\n"
    monkeypatch.chdir(tmp_path)

    def listeners():
        children = (
            one for one in psutil.process_iter(["ppid", "cmdline"]) if one.info["ppid"] == os.getpid()
        )
        return [child for child in children if "listener.py" in str(child.info["cmdline"])]

    async with house.app() as app:
        speech = app.get(Speech)
        assert not listeners()
        for content in (b"OggS, and then nothing", playlist):
            with pytest.raises(MediaError, match="damaged, or holds no sound"):
                await speech.transcribe(Recording("a.ogg", "audio/ogg", content), OPERATOR)
        (listener,) = listeners()
        monkeypatch.setattr(parsers, "IDLE_SECONDS", 0)
        assert (
            await speech.transcribe(
                Recording("a.m4a", "audio/mp4", tone(1, "mp4", "aac", loudness=0)), OPERATOR
            )
            == ""
        )
        await until(lambda: not psutil.pid_exists(listener.pid))


async def test_no_library_with_gpl_code_is_loaded_into_the_serving_process(house):
    pillow_heif.from_pillow(Image.new("RGB", (64, 64))).save(photo := io.BytesIO())
    house.config["voice"] = {"replies": "on"}
    async with house.serve():
        assert (await house.ask("ben", "Look", file=("a.heic", photo.getvalue()))).strip() == DEFAULT_ANSWER

        async def voice_notes():
            return [
                one
                for one in await house.platform.shown(await house.platform.direct_chat("ben"))
                if one.voice
            ]

        await until(voice_notes)
        loaded = " ".join(part.path for part in psutil.Process(house.process.pid).memory_maps())
    assert "sqlite" in loaded and not re.search("x264|x265|libavcodec|espeak|onnxruntime", loaded)


async def test_the_voice_is_the_readers_unless_the_reply_is_in_another_language(house, caplog):
    house.config["voice"] = {"voices": {"de": "/nowhere/german.onnx"}}
    async with house.app() as app:
        speech = app.get(Speech)
        with speaking("de-AT"):
            assert speech.language_of("Okay.") == "de"
            assert speech.language_of("I have put that on the list for you.") == "en"
            assert speech.language_of("好的，我已经记下了。") == "zh"
            with pytest.raises(MediaError, match="speech model failed"):
                await speech.speak(["Okay."], OPERATOR)
        assert "/nowhere/german.onnx does not exist" in caplog.text
        with pytest.raises(MediaError, match="no voice for that language"):
            await speech.speak(["Okay."], OPERATOR, language="fi")
