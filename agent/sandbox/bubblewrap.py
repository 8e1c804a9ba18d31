"""Commands in namespaces of their own, through bubblewrap."""

import os
import subprocess
from pathlib import Path

from agent.sandbox import seccomp, system
from agent.sandbox.backend import Job
from agent.sandbox.launch import (
    PROXY_SOCKET,
    NamespaceLauncher,
    kernel_limits,
    launch,
    program,
    shell,
    watched,
)
from agent.workspace import MOUNT


class Bubblewrap(NamespaceLauncher):
    _help = b""  # read once, to learn which options this version has

    async def run_with(self, job: Job, proxy: Path | None, setup: str) -> int:
        bwrap = program("bwrap")
        self._help = self._help or subprocess.run([bwrap, "--help"], capture_output=True, env={}).stdout
        # No --new-session: `launch` starts one, and the sandbox must stay in the group that it kills.
        argv = [bwrap, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"]
        if b"--disable-userns" in self._help:
            argv += ["--unshare-user", "--disable-userns"]
        if job.network:
            argv.append("--share-net")
        argv += ["--proc", "/proc", "--dev", "/dev"]
        size = ["--size", str(self.config.memory_mb << 19)] if b"--size" in self._help else []
        argv += [*size, "--tmpfs", "/tmp", *size, "--tmpfs", "/dev/shm"]
        for path in system.folders(job.hidden):
            if len(path.parts) == 2 and path.is_symlink():
                argv += ["--symlink", os.readlink(path), str(path)]
            else:
                argv += ["--ro-bind-try", str(path), str(path)]
        argv += ["--bind", str(job.workspace), MOUNT, "--chdir", MOUNT]
        for path in job.read_only:
            argv += ["--ro-bind", str(path), str(path)]
        if proxy:
            argv += ["--ro-bind", str(proxy), PROXY_SOCKET]
        argv += ["--remount-ro", "/dev", "--remount-ro", "/"]
        # The kernel counts threads as processes. dash spells -u as -p.
        tasks = 4 * self.config.processes
        limits = f"{kernel_limits(job, self.config)}; {{ ulimit -u {tasks} || ulimit -p {tasks}; }} 2>&-"
        # bubblewrap's own environment can be read from inside, so it gets only the command's.
        env = system.environment(MOUNT)
        with open(os.memfd_create("filter"), "r+b", buffering=0) as rules:
            os.pwrite(rules.fileno(), seccomp.FILTER, 0)
            argv += ["--seccomp", str(rules.fileno()), *shell(job, f"{limits}; {setup}")]
            return await launch(watched(argv), job, env, pass_fds=[rules.fileno()])
