"""What a backend is given, and what it must do."""

from collections.abc import AsyncIterable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agent.tools.base import ToolError

if TYPE_CHECKING:
    from agent.sandbox.proxy import CommandProxy


class SandboxError(ToolError):
    """The command could not be started."""


class LimitExceeded(Exception):
    """Ends a command. The text completes "it was ended because ..."."""


@dataclass
class Footprint:
    """A backend fills this in, so that what a command uses on this machine can be measured."""

    pid: int | None = None  # while it runs, the process from which all of the command's descend
    folders: list[Path] = field(default_factory=list)  # where it can write, besides the workspace


@dataclass(frozen=True, kw_only=True)
class Job:
    command: str  # for bash, or sh where there is none
    workspace: Path  # writable, and the working folder
    write: Callable[[bytes], None]  # takes standard output and error, as they come
    timeout: float  # the caller cancels `run` then; a remote backend also uses it as a last resort
    network: bool = False  # all that the machine can reach
    proxy: "CommandProxy | None" = None  # the only way out, for the built-in backends that contain
    read_only: Sequence[Path] = ()  # to be readable at the same paths
    hidden: Sequence[Path] = ()  # to be left out of the system's folders
    variables: Mapping[str, str] = field(default_factory=dict)  # for the command's environment
    stdin: AsyncIterable[bytes] | None = None
    file_bytes: int = 1 << 30  # the largest file that it may write
    footprint: Footprint = field(default_factory=Footprint)


class Backend(Protocol):
    contained: bool  # if not, commands are judged and dangerous ones need an admin

    async def run(self, job: Job) -> int:
        """Run the job and return its exit code.

        No process of the job may outlive this call, its cancellation, or Mynah.
        """
