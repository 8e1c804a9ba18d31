"""Where models are kept, and whether a model's file is whole."""

import hashlib
import os
import re
from pathlib import Path

XLM = "xlm-roberta"  # the architecture in a file that `xlm.py` runs
XLM_TOKENIZER = "sentencepiece.bpe.model"


def is_file_name(name: str) -> bool:
    return name.lower().endswith(".gguf")


def cache_folder() -> Path:
    """Shared by all of the user's homes."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "mynah"


def model_path(name: str) -> Path:
    """Where the model is, or will be once it is fetched."""
    if is_file_name(name):
        return Path(name).expanduser().absolute()
    return cache_folder() / "models" / f"{re.sub('[/:]', '--', name)}.gguf"


def is_xlm(path: Path) -> bool:
    """The architecture is the first thing in the header."""
    try:
        with path.open("rb") as file:
            return XLM.encode() in file.read(80)
    except OSError:  # the child says what is wrong
        return False


def checksum_path(path: Path) -> Path:
    """Written with each download."""
    return path.with_suffix(".checksum")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_changed(path: Path) -> bool:
    """Whether it differs from what was downloaded. Most such damage would load, and give nonsense."""
    try:
        return checksum_path(path).read_bytes() != checksum(path).encode()
    except FileNotFoundError:
        return False


def damage(path: Path) -> str:
    """What is wrong with the file, or nothing. It may load numpy, so it is not for a serving process."""
    if checksum_path(path).exists():
        return "it is not what was downloaded" if has_changed(path) else ""
    import gguf

    try:
        gguf.GGUFReader(path)
    except (ValueError, LookupError, OverflowError):
        return "it is cut short, or is no GGUF file"
    return ""
