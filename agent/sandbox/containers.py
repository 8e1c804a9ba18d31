"""Commands in a fresh container each: podman, docker or apptainer."""

import asyncio
import os
import shlex
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path

from agent import processes
from agent.sandbox.backend import Job, SandboxError
from agent.sandbox.launch import (
    PROXY_SOCKET,
    NamespaceLauncher,
    file_limit,
    kernel_limits,
    launch,
    passed_on,
    program,
    shell,
    watched,
)
from agent.workspace import MOUNT

LOCATE_AFTER = 0.5  # seconds; asking the engine is too slow to do for a short command
VARIABLES = ("DOCKER_", "CONTAINER", "DBUS_", "SSH_AUTH_SOCK")  # for the engine's own program


class Docker(NamespaceLauncher):
    engine = "docker"
    _user = ""  # asked for once

    async def run_with(self, job: Job, proxy: Path | None, setup: str) -> int:
        engine = program(self.engine)
        name = f"mynah-{os.urandom(8).hex()}"
        self._user = self._user or await self._find_user(engine)
        memory = f"{self.config.memory_mb}m"
        argv = [engine, "run", "--interactive", "--name", name, f"--user={self._user}"]
        argv += ["--read-only", "--tmpfs", "/tmp:exec,mode=1777", "--log-driver=none", "--stop-signal=KILL"]
        argv += ["--cap-drop=ALL", "--security-opt=no-new-privileges", "--security-opt=label=disable"]
        argv += [f"--memory={memory}", f"--memory-swap={memory}", f"--pids-limit={self.config.processes}"]
        argv += [*_mounts(job, proxy), "--workdir", MOUNT, "--env", f"HOME={MOUNT}"]
        # Both engines hand the host's proxy settings, passwords included, to containers.
        for variable in ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy"):
            argv += ["--env", f"{variable}=", "--env", f"{variable.upper()}="]
        argv += self.config.arguments
        if not job.network:
            argv.append("--network=none")
        entry, *rest = shell(job, f"exec 2>&1; {file_limit(job)}; {setup}")
        argv += ["--entrypoint", entry, self.config.image, *rest]
        removal = shlex.join([engine, "rm", "-fv", name])
        locating = asyncio.create_task(self._locate(engine, name, job))
        try:
            return await launch(watched(argv, removal), job, passed_on(*VARIABLES), descends=False)
        finally:
            locating.cancel()
            job.footprint.pid = None
            await asyncio.wait([locating])

    async def _locate(self, engine: str, name: str, job: Job) -> None:
        """Find the container's first process. The engine may number it in a namespace that is not ours."""
        pid = 0
        while not pid:
            await asyncio.sleep(LOCATE_AFTER)
            answer = (await self._ask(engine, "inspect", "--format", "{{.State.Pid}}", name)).strip()
            pid = int(answer) if answer.isdigit() else 0
        with suppress(OSError):
            if job.workspace.samefile(f"/proc/{pid}/root{MOUNT}"):
                job.footprint.pid = pid

    async def _find_user(self, engine: str) -> str:
        """Make the files that a command writes belong to Mynah's user."""
        security = await self._ask(engine, "info", "--format", "{{.SecurityOptions}}")
        return "0:0" if b"rootless" in security else f"{os.getuid()}:{os.getgid()}"

    async def _ask(self, *argv: str) -> bytes:
        client = await asyncio.create_subprocess_exec(
            *argv, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, env=passed_on(*VARIABLES)
        )
        try:
            answer, _ = await client.communicate()
        except asyncio.CancelledError:
            processes.kill(client)
            await client.communicate()
            raise
        return answer


class Podman(Docker):
    engine = "podman"

    async def _find_user(self, engine: str) -> str:
        return "0:0"  # root in the container is the user who runs podman


class Apptainer(NamespaceLauncher):
    async def run_with(self, job: Job, proxy: Path | None, setup: str) -> int:
        image = Path(self.config.image).expanduser()
        if not (image.is_absolute() and image.exists()):
            raise SandboxError(f"image must be the full path of an image file or folder, not {str(image)!r}")
        argv = [program("apptainer"), "--silent", "exec", "--containall", "--no-privs", "--no-eval"]
        argv += ["--no-mount", "home,cwd,hostfs,bind-paths", *_mounts(job, proxy), "--pwd", MOUNT]
        argv += ["--mount", _bind(Path("/etc/resolv.conf"))] if job.network else ["--net", "--network=none"]
        prelude = f"{kernel_limits(job, self.config)}; export HOME={MOUNT}; {setup}"
        argv += [*self.config.arguments, str(image), *shell(job, prelude)]
        return await launch(watched(argv), job, passed_on())


def _mounts(job: Job, proxy: Path | None) -> list[str]:
    binds = [_bind(job.workspace, MOUNT, writable=True), *map(_bind, job.read_only)]
    if proxy:
        binds.append(_bind(proxy, PROXY_SOCKET))
    return [word for bind in binds for word in ("--mount", bind)]


def _bind(source: Path, destination: str = "", *, writable: bool = False) -> str:
    """A `--mount` value, which is a line of CSV."""
    fields = ["type=bind", f"source={source}", f"destination={destination or source}"]
    quoted = ['"{}"'.format(field.replace('"', '""')) for field in fields]
    return ",".join(quoted if writable else [*quoted, "readonly"])
