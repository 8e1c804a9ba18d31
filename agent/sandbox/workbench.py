"""Where the Python libraries lie that `mynah sandbox install` gives every sandbox."""

import os
from pathlib import Path

from agent.models.local.files import cache_folder


def folder() -> Path:
    return Path(os.environ.get("MYNAH_WORKBENCH") or cache_folder() / "workbench").absolute()


def installed() -> Path | None:
    return found if ((found := folder()) / "sitecustomize.py").exists() else None
