"""The `[sandbox]` section."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, field

Approver = Literal["auto", "member", "admin"]


class SandboxConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    backend: str = "auto"  # auto, bubblewrap, sandlock, podman, docker, apptainer, ssh, host, or a plugin's
    timeout: float = 120  # seconds that a command may run
    background_timeout: float = 3600  # the same, for a command in the background
    memory_mb: int = 2048  # for a command and all that it starts
    total_memory_mb: int = 0  # for everyone's commands; 0 is four times memory_mb, up to 3/4 of the machine's
    processes: int = 256  # how many a command may have at once
    file_mb: int = 2048  # the largest file that a command may write
    output_kb: int = 256  # of longer output, the start and the end are kept
    network_approver: Approver = "auto"  # who may ask for the network; auto: members, if it is proxied
    read_only: list[str] = field(default_factory=list)  # more folders that all commands may read
    image: str = "python:3.12-slim"  # for podman and docker; for apptainer, an image file or folder
    ssh_host: str = ""  # for ssh: user@host, or a name from ~/.ssh/config
    ssh_folder: str = "mynah-workspaces"  # for ssh: where the workspaces go on that machine
    arguments: list[str] = field(default_factory=list)  # more options for podman, docker, apptainer or ssh

    def __post_init__(self) -> None:
        for name in ("timeout", "background_timeout", "memory_mb", "processes", "file_mb", "output_kb"):
            if not 0 < getattr(self, name) < 1e9:
                raise ValueError(f"{name} must be a number above 0")
        if not 0 <= self.total_memory_mb < 1e9:
            raise ValueError("total_memory_mb must be a number above 0, or 0 for the default")
        if self.backend == "ssh" and not self.ssh_host:
            raise ValueError('the ssh backend needs ssh_host, such as "user@host"')
        for folder in self.read_only:
            if not Path(folder).expanduser().is_absolute():
                raise ValueError(f"read_only takes absolute paths, not {folder!r}")
