"""Tells the model what the sandbox holds, without a probe, which would slow the first reply."""

import shutil
from functools import cache
from pathlib import Path

from agent.context import TurnContext
from agent.sandbox import ON_THIS_MACHINE, SandboxConfig, system, workbench

ON_THE_HOSTS_PROGRAMS = ("auto", "bubblewrap", "sandlock", "host")
PROGRAMS = ("git", "curl", "node", "ffmpeg")
LIBRARIES = ("pandas", "matplotlib", "openpyxl", "docx", "PIL")
WORKBENCH = (*LIBRARIES, "pptx", "fpdf")
LIBRARY_FOLDERS = ("lib*/python3*/*-packages", "local/lib*/python3*/*-packages")  # below /usr


async def section(config: SandboxConfig, context: TurnContext) -> str:
    if (
        not context.has_tools
        or context.small_model
        or not any(map(context.allows, ("terminal", "execute_code")))
    ):
        return ""
    libraries = WORKBENCH if config.backend in ON_THIS_MACHINE and workbench.installed() else ()
    if config.backend in ON_THE_HOSTS_PROGRAMS:
        return _on_the_host(libraries)
    if config.backend in ("podman", "docker", "apptainer"):
        return f"The sandbox is the image {', '.join([Path(config.image).name, *libraries])}."
    return "Commands run on another machine."


@cache
def _on_the_host(libraries: tuple[str, ...]) -> str:
    folders = [folder for pattern in LIBRARY_FOLDERS for folder in Path("/usr").glob(pattern)]
    present = [name for name in PROGRAMS if shutil.which(name, path=system.PATH)]
    present += libraries or [
        name for name in LIBRARIES if any((folder / name).exists() for folder in folders)
    ]
    absent = [name for name in (*PROGRAMS, *LIBRARIES) if name not in present]
    lacking = f"; no {', '.join(absent)}" if absent else ""
    return f"The sandbox has {', '.join(['Python 3', *present])}{lacking}."
