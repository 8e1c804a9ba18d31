"""The program that holds one sandlock sandbox: `supervisor.py SCRATCH POLICY COMMAND...`.

It imports nothing of ours.

It makes up for two things that namespaces would give. It adopts all of the command's processes, and kills
them when the command ends or the lifeline (see `launch.py`) closes. And as Landlock does not guard a file's
mode, times or attributes, it makes such changes on the command's behalf, in the writable folders only.
"""

import ctypes
import errno
import json
import os
import platform
import shutil
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import sandlock
from sandlock.handler import Handler, HandlerCtx, NotifAction

PR_CAPBSET_DROP, PR_SET_CHILD_SUBREAPER = 24, 36
AT_FDCWD, AT_SYMLINK_NOFOLLOW = -100, 0x100
# New calls have one number on all machines: fchmodat2, setxattrat, removexattrat and file_setattr.
TOO_NEW = (452, 463, 466, 469)
ATTRIBUTES = ("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr")
libc = ctypes.CDLL(None, use_errno=True)


class SyscallHandler(Handler):
    """Answers a system call in the kernel's place. A call that was only checked could change afterwards."""

    def __init__(self, perform: Callable[[HandlerCtx], object]) -> None:
        self.perform = perform

    def handle(self, ctx: HandlerCtx) -> NotifAction:
        try:
            self.perform(ctx)
        except OSError as error:
            return NotifAction.errno(error.errno or errno.EPERM)
        return NotifAction.returns(0)


def refuse(code: int) -> SyscallHandler:
    def fail(call: HandlerCtx) -> None:
        raise OSError(code, "")

    return SyscallHandler(fail)


def guards(writable: list[str]) -> list[tuple[str | int, Handler]]:
    def change(call: HandlerCtx, folder: int, name: int, flags: int, apply: Callable[[str], None]) -> None:
        folder = ctypes.c_int(folder).value
        process = f"/proc/{call.pid}/"
        path = process + ("cwd" if folder == AT_FDCWD else f"fd/{folder}")
        if name:
            path = os.path.join(path, call.read_cstr(name, 4096) or "").replace("/proc/self/", process, 1)
        file = os.open(path, os.O_PATH | (os.O_NOFOLLOW if name and flags & AT_SYMLINK_NOFOLLOW else 0))
        try:
            held = f"/proc/self/fd/{file}"
            if not any(map(Path(os.readlink(held)).is_relative_to, writable)):
                raise OSError(errno.EACCES, "")
            apply(held)
        finally:
            os.close(file)

    def chmod(call: HandlerCtx, folder: int, name: int, mode: int) -> None:
        change(call, folder, name, 0, lambda held: os.chmod(held, mode & 0o1777))

    def touch(call: HandlerCtx) -> None:
        folder, name, address, flags = call.args[:4]
        times = call.read(address, 32) if address else None

        def apply(held: str) -> None:
            if libc.utimensat(AT_FDCWD, held.encode(), times, 0):
                raise OSError(ctypes.get_errno(), "")

        change(call, folder, name, flags, apply)

    answers: dict[str | int, Handler] = {
        "fchmodat": SyscallHandler(lambda call: chmod(call, *call.args[:3])),
        "fchmod": SyscallHandler(lambda call: chmod(call, call.args[0], 0, call.args[1])),
        "utimensat": SyscallHandler(touch),
        "fchownat": refuse(errno.EPERM),
        "fallocate": refuse(errno.EOPNOTSUPP),  # see `seccomp.py`
    }
    answers |= {name: refuse(errno.EOPNOTSUPP) for name in ATTRIBUTES}
    answers |= {number: refuse(errno.ENOSYS) for number in TOO_NEW}
    if platform.machine() == "x86_64":  # which keeps older forms of the calls
        answers["chmod"] = SyscallHandler(lambda call: chmod(call, AT_FDCWD, *call.args[:2]))
        answers |= {name: refuse(errno.EPERM) for name in ("chown", "lchown", "utime", "utimes", "futimesat")}
    return list(answers.items())


class Supervisor:
    def __init__(self, scratch: str) -> None:
        self.lifeline = os.dup(2)
        os.dup2(1, 2)
        self.scratch = os.environ["TMPDIR"] = scratch
        os.mkdir(scratch, 0o700)
        # sandlock would hold the output until the end, so it comes through a named pipe.
        self.pipe = f"{self.scratch}/.output"
        os.mkfifo(self.pipe)
        self.reader = os.open(self.pipe, os.O_RDONLY | os.O_NONBLOCK)
        self.writer = os.open(self.pipe, os.O_WRONLY)
        os.set_blocking(self.reader, True)
        self.copier = threading.Thread(target=self.copy)
        self.ending = threading.Lock()

    def run(self, policy: str, command: list[str]) -> NoReturn:
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        for capability in range(64):  # for root; others have none to drop
            libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
        self.copier.start()
        threading.Thread(target=self.watch).start()
        code = 126
        try:
            settings = json.loads(policy)
            settings["fs_writable"].append(self.scratch)
            # Python ignores SIGPIPE, and a shell that inherits this could not take it back.
            signal.signal(signal.SIGPIPE, lambda *_: None)
            result = sandlock.Sandbox(**settings).run_with_handlers(
                ["/bin/sh", "-c", 'exec "$@" >"$0" 2>&1', self.pipe, *command],
                guards([settings["cwd"], self.scratch]),
            )
            os.write(1, result.stderr + (result.error or "").encode())
            code = result.exit_code
        except (RuntimeError, ValueError, sandlock.SandlockError) as error:
            print(error, flush=True)
        finally:
            self.end(code)

    def copy(self) -> None:
        with suppress(BrokenPipeError):
            while data := os.read(self.reader, 1 << 16):
                os.write(1, data)

    def watch(self) -> None:
        os.read(self.lifeline, 1)
        self.end(137)

    def end(self, code: int) -> NoReturn:
        self.ending.acquire()
        with suppress(ChildProcessError):  # none is left
            while True:
                for listing in Path("/proc/self/task").glob("*/children"):
                    with suppress(OSError):
                        for child in listing.read_text().split():
                            os.kill(int(child), signal.SIGKILL)
                os.waitpid(-1, os.WNOHANG)
        shutil.rmtree(self.scratch, ignore_errors=True)
        os.close(self.writer)
        self.copier.join(0.1 if code == 137 else 60)  # after the lifeline has closed, nobody reads
        os._exit(code if code >= 0 else 137)


if __name__ == "__main__":
    Supervisor(sys.argv[1]).run(sys.argv[2], sys.argv[3:])
