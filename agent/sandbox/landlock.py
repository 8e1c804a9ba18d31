"""Commands confined by Landlock and seccomp, through sandlock, for systems that forbid namespaces."""

import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path

from agent.sandbox import system
from agent.sandbox.backend import Job, SandboxError
from agent.sandbox.launch import Launcher, kernel_limits, launch, shell

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


class Sandlock(Launcher):
    async def run(self, job: Job) -> int:
        if not importlib.util.find_spec("sandlock"):
            raise SandboxError("sandlock is not installed")
        if not job.proxy:
            return await self._run(job, ["*:*"] if job.network else [], ":")
        # With no namespace, the command shares the host's loopback, on which it may dial this one port.
        async with job.proxy.on_loopback() as port:
            return await self._run(job, [f"tcp://127.0.0.1:{port}"], job.proxy.variables(port))

    async def _run(self, job: Job, reachable: list[str], setup: str) -> int:
        policy = {
            "env": {"GIT_CONFIG_NOSYSTEM": "1"},  # git stops at a file that exists but cannot be read
            "fs_readable": [*map(str, system.folders(job.hidden)), *map(str, job.read_only), "/proc"],
            "fs_writable": [str(job.workspace), *DEVICES],
            "cwd": str(job.workspace),
            "net_allow": reachable,
            "max_processes": self.config.processes,
        }
        supervisor = [sys.executable, "-P", str(Path(__file__).with_name("supervisor.py"))]
        scratch = Path(tempfile.gettempdir()).resolve() / f"mynah-{os.urandom(8).hex()}"
        job.footprint.folders.append(scratch)
        command = shell(job, f"{kernel_limits(job, self.config)}; {setup}")
        argv = [*supervisor, str(scratch), json.dumps(policy), *command]
        return await launch(argv, job, system.environment(str(job.workspace)))
