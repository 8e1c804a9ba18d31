"""The parent's side: fetches a model on first use, and asks the child that runs it."""

import asyncio
import logging
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import msgspec

from agent import processes
from agent.models.local import children
from agent.models.types import ModelError
from agent.parsers import ParserPool
from bot.features.media.service import MediaError
from bot.features.voice.local import names
from bot.features.voice.local.messages import MOST_MINUTES, Answer, Listen, Speak
from i18n import english

log = logging.getLogger(__name__)
HERE = Path(__file__).parent
MOST_SECONDS = 3600


def can_listen() -> bool:
    return find_spec("faster_whisper") is not None


def can_speak() -> bool:
    return find_spec("piper") is not None


class LocalModels:
    def __init__(self, whisper: str, voices: Mapping[str, str]) -> None:
        self.progress: children.Progress = log.info
        self.voices = names.VOICES | dict(voices)
        self._whisper = whisper
        self._listeners = ParserPool("Whisper", HERE / "listener.py")
        self._speakers = ParserPool("Piper", HERE / "speaker.py")
        self._fetching: dict[str, asyncio.Task[Path]] = {}

    async def transcribe(self, sound: bytes, language: str, is_known: bool, scope: int) -> str:
        model = await self.whisper_folder()
        answer = await _ask(self._listeners, model, Listen(str(model), sound, language, is_known), scope)
        if answer.undecodable:
            raise MediaError(english("it is damaged, or holds no sound"))
        if answer.too_long:
            raise MediaError(english("it is longer than {minutes} minutes", minutes=MOST_MINUTES))
        return answer.content.decode()

    async def speak(self, lines: list[str], language: str, scope: int, as_note: bool) -> bytes:
        voice = await self.voice_file(language)
        return (await _ask(self._speakers, voice, Speak(str(voice), lines, as_note), scope)).content

    async def whisper_folder(self) -> Path:
        name = self._whisper
        if (folder := Path(name).expanduser()).is_dir():
            return folder
        if name.startswith(("/", "~", ".")):
            raise _missing(folder)
        return await self._fetched(name)

    async def voice_file(self, language: str) -> Path:
        if names.VOICE.fullmatch(name := self.voices[language]):
            return await self._fetched(name) / "voice.onnx"
        if not (file := Path(name).expanduser()).is_file():
            raise _missing(file)
        return file

    async def close(self) -> None:
        for task in self._fetching.values():
            task.cancel()
        await asyncio.gather(*self._fetching.values(), return_exceptions=True)
        await self._listeners.close()
        await self._speakers.close()

    async def _fetched(self, name: str) -> Path:
        if (folder := names.folder_of(name)).is_dir():
            return folder
        task = self._fetching.get(name)
        if not task or (task.done() and (task.exception() or not task.result().is_dir())):
            task = self._fetching[name] = asyncio.create_task(self._download(name))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(task)  # a download goes on when its caller stops waiting

    async def _download(self, name: str) -> Path:
        program = [str(HERE / "fetcher.py")]
        try:
            process, folder = await children.launch(
                program, {"name": name}, f"download {name}", self.progress, children.DOWNLOAD_STALL
            )
        except ModelError as error:
            log.warning("%s", error)
            raise MediaError(english("the speech model {name} could not be downloaded", name=name)) from None
        await processes.stop(process)
        return Path(folder)


async def _ask(pool: ParserPool, model: Path, request: Listen | Speak, scope: int) -> Answer:
    try:
        answered = await pool.ask(msgspec.msgpack.encode(request), MOST_SECONDS, scope)
        answer = msgspec.msgpack.decode(answered, type=Answer)
    except (TimeoutError, MemoryError, processes.Hung, EOFError, ConnectionError) as error:
        answer = Answer(fault=f"its process ended ({type(error).__name__})")
    if answer.fault:
        log.error("%s failed; if it is damaged, delete its folder: %s", model, answer.fault)
        raise _failed()
    return answer


def _missing(path: Path) -> MediaError:
    log.error("the speech model %s does not exist", path)
    return _failed()


def _failed() -> MediaError:
    return MediaError(english("the speech model failed; the operator's log says why"))
