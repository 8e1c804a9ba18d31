"""Runs shell commands away from the host: the choice of a backend, and the limits that all of them share."""

import asyncio
import shlex
import tempfile
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from agent.sandbox import workbench
from agent.sandbox.backend import Backend, Job, LimitExceeded, SandboxError
from agent.sandbox.config import SandboxConfig
from agent.sandbox.hosts import ANY_HOST
from agent.sandbox.memory_guard import MemoryGuard
from agent.sandbox.output import Output
from agent.sandbox.running import RunningCommand
from agent.sandbox.system import without
from agent.shares.disk import Disk, Share
from agent.shares.slots import Slots
from memory.lazy import lazy_imports
from memory.people import Role

with lazy_imports():
    from agent.sandbox.disk_guard import DiskGuard

__all__ = ["Backend", "CommandResult", "Job", "Output", "Sandbox", "SandboxConfig", "SandboxError"]

AUTOMATIC = ("bubblewrap", "sandlock", "podman", "docker")
PROXIED = ("auto", *AUTOMATIC, "apptainer")
ON_THIS_MACHINE = (*PROXIED, "host")
CONNECTIONS, CONNECTIONS_PER_SCOPE = 256, 64
MAX_COMMAND_BYTES = 100_000  # Linux takes 128 KiB in one argument
PROBE_SECONDS = 300  # a container engine may have to fetch its image


class CommandResult(Struct, frozen=True):
    exit_code: int  # 124 after a time-out, 137 after another limit
    output: str  # standard output and error together; a last line names the limit that ended it
    timed_out: bool = False
    unapproved: Sequence[str] = ()  # the hosts that it tried and was not approved for


class Sandbox:
    def __init__(self, config: SandboxConfig, home: Path, allow_hosts: Sequence[str] = ()) -> None:
        self.config = config
        self.home = home
        self.proxied = config.backend in PROXIED  # whether a command can be kept to approved, public hosts
        self._allow_hosts = allow_hosts
        self._connections = Slots(CONNECTIONS, CONNECTIONS_PER_SCOPE)
        self._added: dict[str, Callable[[SandboxConfig], Backend]] = {}
        self._chosen: tuple[str, Backend] | None = None
        self._choosing = asyncio.Lock()
        self._disk = Disk.of(home)
        self._disk_guards: dict[Share, DiskGuard] = {}
        self._memory_guard = MemoryGuard(config)

    def add_backend(self, name: str, create: Callable[[SandboxConfig], Backend]) -> None:
        """Offer a backend that `backend = "name"` selects."""
        self._added[name] = create

    @cached_property
    def contained(self) -> bool:
        """Whether commands are kept to their workspace. Every automatic choice is."""
        return self.config.backend == "auto" or self._create(self.config.backend).contained

    @property
    def network_approver(self) -> Role:
        """The least role whose commands may ask for the network."""
        if self.config.network_approver != "auto":
            return self.config.network_approver
        return "member" if self.proxied else "admin"

    async def describe(self) -> str:
        """The backend in use, in a few words. Raises `SandboxError` if none works."""
        name, backend = await self._choose()
        return name if backend.contained else f"{name} (commands are not contained)"

    async def run(
        self,
        command: str,
        workspace: Path,
        *,
        timeout: float | None = None,
        network: bool = False,
        hosts: Sequence[str] = (ANY_HOST,),
        unproxied: bool = False,
        read_only: Sequence[Path] = (),
        stdin: AsyncIterable[bytes] | None = None,
        output: Output | None = None,
        background: bool = False,
        scheduled: bool = False,
        secrets: Mapping[str, str] = {},
    ) -> CommandResult:
        """Run a shell command in `workspace`. Cancelling the call ends all of its processes.

        With `network` it reaches the public ones of `hosts`. If it is `unproxied`, or the backend is, it
        reaches all that the machine does.
        `read_only` paths are readable under the same names. Pass `output` to read while the command runs.
        `secrets` are variables that stand in no command line, which the machine's other users could read.
        Unless it is a `background` one, it may first wait for memory, which does not count against `timeout`.
        """
        if "\0" in command:
            raise SandboxError("A command cannot hold a NUL character.")
        if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
            raise SandboxError(f"A command may have {MAX_COMMAND_BYTES:,} bytes. Put this one in a file.")
        _, backend = await self._choose()
        workspace.mkdir(parents=True, exist_ok=True)
        hidden = (self.home.resolve(), (self.home / "workspaces").resolve())
        # What lies in the workspace is readable anyway, and may be a link that a command made.
        wanted = [path.absolute() for path in read_only if not path.is_relative_to(workspace)]
        wanted += [Path(folder).expanduser() for folder in self.config.read_only]
        libraries = workbench.installed() if self.config.backend in ON_THIS_MACHINE else None
        wanted += [libraries] if libraries else []
        output = output or Output(self.config.output_kb << 10)
        share = self._disk.share(workspace)
        running = RunningCommand()
        if share not in self._disk_guards:
            self._disk_guards[share] = DiskGuard(share, self.config.processes)
        proxy = None
        if network and self.proxied and not unproxied:
            from agent.sandbox.proxy import CommandProxy

            proxy = CommandProxy(hosts, self._allow_hosts, self._connections, share)
        # A scope's jobs queue apart from its chats, so that a person does not wait behind their own jobs.
        queue = None if background else (share, scheduled)
        async with (
            self._memory_guard.watch(running, share, queue),
            self._disk_guards[share].watch(running) as file_bytes,
            _exporting(secrets) as scripts,
        ):
            job = Job(
                command="".join(f". {shlex.quote(str(script))}; " for script in scripts) + command,
                workspace=workspace.resolve(),
                write=output.write,
                timeout=timeout or self.config.timeout,
                network=network and not proxy,
                proxy=proxy,
                read_only=[*without(hidden, wanted), *scripts],
                hidden=hidden,
                variables={"PYTHONPATH": str(libraries)} if libraries else {},
                stdin=stdin,
                file_bytes=min(file_bytes, self.config.file_mb << 20),
                footprint=running.footprint,
            )
            code, timed_out = await _run(backend, job, running)
        refusals, unapproved = (sorted(proxy.refusals), sorted(proxy.unapproved)) if proxy else ([], [])
        notes = "".join(f"\n[{note.removesuffix('.')}.]" for note in (*refusals, *running.notes))
        text = output.take()
        return CommandResult(code, text + notes if text else notes.lstrip("\n"), timed_out, unapproved)

    async def _choose(self) -> tuple[str, Backend]:
        """A failure is not remembered, so installing a backend needs no restart."""
        async with self._choosing:
            if self._chosen:
                return self._chosen
            automatic = self.config.backend == "auto"
            problems = []
            for name in AUTOMATIC if automatic else [self.config.backend]:
                try:
                    backend = self._create(name)
                    await _probe(backend)
                except SandboxError as error:
                    problems.append(f"{name}: {error}")
                else:
                    self._chosen = name, backend
                    return self._chosen
        advice = (
            "The operator should install bubblewrap (apt install bubblewrap), sandlock "
            "(pip install sandlock), podman or docker."
            if automatic
            else "The operator should check [sandbox] in config.toml."
        )
        raise SandboxError(f"No sandbox works here, so no command is run. {advice} ({'; '.join(problems)})")

    def _create(self, name: str) -> Backend:
        known = _built_in() | self._added
        if name not in known:
            raise SandboxError(f"Unknown sandbox {name!r}; use auto, {', '.join(known)}")
        return known[name](self.config)


def _built_in() -> dict[str, Callable[[SandboxConfig], Backend]]:
    from agent.sandbox import bubblewrap, containers, landlock, uncontained

    return {
        "bubblewrap": bubblewrap.Bubblewrap,
        "sandlock": landlock.Sandlock,
        "podman": containers.Podman,
        "docker": containers.Docker,
        "apptainer": containers.Apptainer,
        "ssh": uncontained.Ssh,
        "host": uncontained.HostShell,
    }


@asynccontextmanager
async def _exporting(variables: Mapping[str, str]) -> AsyncIterator[list[Path]]:
    """A script that sets them, if there are any, for the length of the block."""
    if not variables:
        yield []
        return
    with tempfile.TemporaryDirectory(prefix="mynah-") as folder:
        script = Path(folder).resolve() / "variables"
        script.write_text(
            "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        )
        script.chmod(0o644)  # a container may have another user; the folder keeps the rest out
        yield [script]


async def _run(backend: Backend, job: Job, running: RunningCommand) -> tuple[int, bool]:
    """The exit code, and whether time ran out."""
    timed_out = False
    running.started = time.time()
    try:
        async with asyncio.timeout(job.timeout) as running.deadline:
            return await backend.run(job), False
    except TimeoutError:
        timed_out = not running.ended_because
        reason = running.ended_because or f"it ran for more than {job.timeout:g} s"
    except LimitExceeded as limit:
        reason = str(limit)
    finally:
        running.deadline = None
    running.notes.append(f"Ended because {reason}")
    return 124 if timed_out else 137, timed_out


async def _probe(backend: Backend) -> None:
    """Being installed is not enough: many systems forbid what a backend needs."""
    output = Output(2000)
    with tempfile.TemporaryDirectory(prefix="mynah-") as folder:
        workspace = Path(folder).resolve() / "probe"
        workspace.mkdir()
        check = "test -w . || { echo the workspace is not writable; exit 1; }"
        job = Job(command=check, workspace=workspace, write=output.write, timeout=PROBE_SECONDS)
        code, _ = await _run(backend, job, RunningCommand())
    if code:
        raise SandboxError(" ".join(output.take().split())[-300:] or f"exit code {code}")
