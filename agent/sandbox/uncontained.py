"""Commands that run with all the rights of an account: on this machine, or on another through OpenSSH."""

import os
import shlex

from agent.sandbox.backend import Job
from agent.sandbox.launch import Launcher, launch, passed_on, program, shell, watched


def _marked() -> tuple[str, str]:
    """A variable to export, and a shell line that kills whatever inherited it, daemons included."""
    mark = f"MYNAH_COMMAND={os.urandom(8).hex()}"
    find = f"grep -l {mark} /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3"
    return mark, f'for _ in 1 2 3 4 5; do left=$({find}); [ "$left" ] || break; kill -KILL $left; done'


class HostShell(Launcher):
    contained = False

    async def run(self, job: Job) -> int:
        mark, sweep = _marked()
        prelude = f"cd {shlex.quote(str(job.workspace))} || exit; export {mark}"
        env = passed_on("LANG", "LC_", "TZ", "TMPDIR")
        return await launch(watched(shell(job, prelude), sweep), job, env)


class Ssh(Launcher):
    contained = False

    async def run(self, job: Job) -> int:
        mark, sweep = _marked()
        folder = shlex.quote(f"{self.config.ssh_folder.removeprefix('~/')}/{job.workspace.name}")
        # sshd leaves a command running when its client goes, so a watcher waits for sshd's process to end.
        # It also counts the time, for a connection that is cut without a word.
        script = f"""
            exec 2>&1; mkdir -p {folder} && cd {folder} || exit
            {{
                ticks={int(job.timeout + 10) * 5}
                while kill -0 $PPID && kill -0 $$ && [ $((ticks -= 1)) -gt 0 ]; do sleep 0.2; done
                {sweep}; kill -KILL 0
            }} >/dev/null 2>&1 &
            {mark} "$@"; code=$?
            {{ {sweep}; }} 2>/dev/null; exit $code
        """
        remote = "exec " + shlex.join(["/bin/sh", "-c", script, "sh", *shell(job)])
        argv = [program("ssh"), "-T", "-o", "BatchMode=yes", "-o", "ControlPath=none", *self.config.arguments]
        argv += ["-a", "-x", "-o", "LogLevel=ERROR", "-o", "ConnectTimeout=20", "--", self.config.ssh_host]
        return await launch(watched([*argv, remote]), job, passed_on("SSH_AUTH_SOCK"))
