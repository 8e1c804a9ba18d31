"""The child process that downloads a speech model, and reports where it is."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent.models.local import convert, hub
from agent.models.local.runner import report
from bot.features.voice.local import names


def build_voice(name: str, work: Path, built: Path) -> None:
    locale, speaker, quality = name.split("-")
    remote = f"{locale.partition('_')[0]}/{locale}/{speaker}/{quality}/{name}"
    for ending in (".onnx.json", ".onnx"):
        hub.download(names.VOICES_REPO, remote + ending, work).replace(built / f"voice{ending}")


def build_whisper(name: str, work: Path, built: Path) -> None:
    from bot.features.voice.local import conversion

    for file in ("config.json", "generation_config.json", convert.WEIGHTS):
        hub.download(name, file, work)
    for file in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copy(hub.download(name, file, work), built)
    report(progress=f"Preparing {name}")
    conversion.to_ctranslate2(work, built)


def install(name: str, build: Callable[[str, Path, Path], None]) -> Path:
    """The folder appears whole or not at all, also if several homes want it at once."""
    folder = names.folder_of(name)
    work = folder.with_name(f"{folder.name}.download")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            (built := work / "built").mkdir(parents=True, exist_ok=True)
            build(name, work, built)
            for path in built.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            built.replace(folder)
        shutil.rmtree(work, ignore_errors=True)
    return folder


def ready_made(name: str) -> str:
    """A size, or a model in faster-whisper's format. The library would look for updates each time."""
    from faster_whisper import download_model

    try:
        if Path(folder := download_model(name, local_files_only=True), "model.bin").exists():
            return str(folder)
    except OSError:
        pass
    return str(download_model(name))


def fetch(settings: dict[str, Any]) -> Path | str:
    name = settings["name"]
    if names.VOICE.fullmatch(name):
        return install(name, build_voice)
    return install(name, build_whisper) if name.startswith(names.ORIGINAL_WHISPER) else ready_made(name)


if __name__ == "__main__":
    hub.serve(fetch)
