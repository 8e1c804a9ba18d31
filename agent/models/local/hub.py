"""A child process that downloads a model from Hugging Face and leaves it as one GGUF file."""

import fcntl
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, list_repo_files
from huggingface_hub.constants import ENDPOINT
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from tqdm import tqdm

from agent.models.local import convert
from agent.models.local.files import checksum, checksum_path
from agent.models.local.runner import receive_settings, report
from proxies.settings import variables_for

QUANTISATIONS = ("Q4_K_M", "Q8_0", "")  # in order of preference
BAR_STEPS = 10


def download(repo: str, file: str, folder: Path) -> Path:
    shown = -1

    class Bar(tqdm):  # type: ignore[type-arg]  # generic only in its stubs
        def display(self, *_: Any, **__: Any) -> None:
            nonlocal shown
            total = int(self.total or 0)
            megabytes = total // 10**6
            if megabytes >= 10 and (step := BAR_STEPS * int(self.n) // total) > shown:
                shown = step
                bar = "█" * step + "░" * (BAR_STEPS - step)
                report(progress=f"Downloading {repo} {bar} {100 * step // BAR_STEPS}% of {megabytes} MB")

    return Path(hf_hub_download(repo, file, local_dir=folder, tqdm_class=Bar))


def choose_gguf(files: list[str], quantisation: str) -> str | None:
    whole = [f for f in files if f.endswith(".gguf") and not re.search(r"mmproj|-\d{5}-of-\d{5}", f)]
    wanted = [quantisation] if quantisation else QUANTISATIONS
    return next((f for tag in wanted for f in sorted(whole, key=len) if tag.lower() in f.lower()), None)


def build(name: str, folder: Path) -> Path:
    repo, _, quantisation = name.partition(":")
    files = list_repo_files(repo)
    if file := choose_gguf(files, quantisation):
        return download(repo, file, folder)
    if quantisation or not set(convert.NEEDED) <= set(files):
        raise ValueError(f"it has no single {quantisation} GGUF file".replace("  ", " "))
    for file in filter(files.__contains__, (*convert.OPTIONAL, *convert.NEEDED)):
        if file == convert.WEIGHTS:
            convert.check(folder)
        download(repo, file, folder)
    report(progress=f"Preparing {repo}")
    convert.to_gguf(folder, folder / "model.gguf")
    return folder / "model.gguf"


def install(name: str, path: Path, replacing: int | None) -> None:
    """`replacing` is the inode of a damaged file, which another home may have replaced meanwhile."""
    folder = path.with_suffix(".download")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists() or path.stat().st_ino == replacing:
            built = build(name, folder)
            with built.open("rb") as file:
                os.fsync(file.fileno())
            checksum_path(path).write_text(checksum(built))
            built.replace(path)
        shutil.rmtree(folder, ignore_errors=True)


def serve(fetch: Callable[[Any], object]) -> None:
    """The child's side of `children.launch`: calls `fetch` with the settings, and reports the outcome."""
    settings = receive_settings()
    os.environ.update(variables_for(ENDPOINT))
    try:
        result = fetch(settings)
    except OfflineModeIsEnabled:
        report(error="HF_HUB_OFFLINE is set")
    except HfHubHTTPError as error:
        report(error=f"Hugging Face answered {error.response.status_code} {error.response.reason_phrase}")
    except Exception as error:
        report(error=str(error).partition("\n")[0].rstrip(".") or type(error).__name__)
    else:
        report(result=str(result or ""))


if __name__ == "__main__":
    serve(lambda settings: install(settings["name"], Path(settings["path"]), settings["replacing"]))
