"""Builds the workbench beside its place, and moves it there when it works."""

import asyncio
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE, STDOUT

from msgspec.structs import replace

from agent.sandbox import ON_THIS_MACHINE, Sandbox, SandboxConfig, workbench
from bot.errors import UserError

KIT = Path(__file__).with_name("kit")
OLDEST_PYTHON = (3, 11)
FINISH_SECONDS = 900
ASK_VERSION = "python3 -c 'import sys; print(\"Python %d.%d\" % sys.version_info[:2])'"


async def install(config: SandboxConfig, tell: Callable[[str], object]) -> Path:
    if config.backend not in ON_THIS_MACHINE:
        raise UserError(f"The {config.backend} backend runs elsewhere. Install {KIT}/requirements.txt there.")
    target = workbench.folder()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".workbench-", dir=target.parent) as scratch:
        # A home of its own, so that no person's quota or leftovers have a say.
        sandbox = Sandbox(replace(config, timeout=FINISH_SECONDS), Path(scratch))
        libraries = Path(scratch, "workspaces", "0")
        version = await _version(sandbox, libraries)
        tell(f"Downloading the libraries for the sandbox's Python {version}.")
        await _download(version, libraries)
        tell("Compiling and trying them.")
        shutil.copy(KIT / "finish.py", libraries)
        done = await sandbox.run("python3 finish.py && rm finish.py", libraries)
        if done.exit_code:
            raise UserError(f"The libraries do not work in the sandbox: {_last_line(done.output)}")
        target.mkdir(exist_ok=True)
        # Those for other versions stay: another home may have another backend.
        if (place := target / f"python{version}").exists():
            place.rename(Path(scratch, "old"))
        libraries.rename(place).chmod(0o755)
    for name in ("matplotlibrc", "sitecustomize.py"):
        shutil.copy(KIT / name, target)
    return target


async def _version(sandbox: Sandbox, folder: Path) -> str:
    answer = (await sandbox.run(ASK_VERSION, folder)).output
    if not (found := re.search(r"Python (\d+)\.(\d+)", answer)):
        raise UserError(f"The sandbox has no python3: {_last_line(answer)}")
    if (int(found[1]), int(found[2])) < OLDEST_PYTHON:
        raise UserError(f"The sandbox has {found[0]}, and the libraries need 3.11 or newer.")
    return f"{found[1]}.{found[2]}"


async def _download(version: str, folder: Path) -> None:
    """Only wheels, so that no package's code runs outside the sandbox."""
    options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", f"--python-version={version}"]
    command = [
        "-m",
        "pip",
        "install",
        *options,
        f"--target={folder}",
        f"--requirement={KIT}/requirements.txt",
    ]
    pip = await asyncio.create_subprocess_exec(sys.executable, *command, stdout=PIPE, stderr=STDOUT)
    output, _ = await pip.communicate()
    if pip.returncode:
        raise UserError(f"pip could not fetch the libraries: {_last_line(output.decode(errors='replace'))}")


def _last_line(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and not line.startswith("[notice]")]
    return lines[-1] if lines else "it said nothing"
