"""Each real backend, set up from what is on the machine: no image is fetched."""

import getpass
import importlib.util
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.servers.site import free_port
from tests.support import missing, require_program

IMAGE = "localhost/mynah-test-busybox"


def sleeper():
    """A `sleep` command that no other test runs."""
    return f"sleep 300.{int.from_bytes(os.urandom(4))}"


def running(command):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cmdline() == command.split():
                found.append(process)
    return found


def busybox_root(folder):
    busybox = require_program("busybox", "apt install busybox-static")
    root = folder / "root"
    for name in ("bin", "etc", "tmp", "dev", "proc", "sys", "var/tmp", "workspace"):
        (root / name).mkdir(parents=True)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "bin/busybox").write_bytes(Path(busybox).read_bytes())
    (root / "bin/busybox").chmod(0o755)
    for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    return root


@contextmanager
def bubblewrap(folder):
    require_program("bwrap", "apt install bubblewrap")
    yield {}


@contextmanager
def sandlock(folder):
    if not importlib.util.find_spec("sandlock"):
        missing("needs sandlock: pip install sandlock")
    import sandlock

    if sandlock.landlock_abi_version() < sandlock.min_landlock_abi():
        missing("needs Linux 6.12 or later, with Landlock")
    yield {}


@contextmanager
def podman(folder):
    engine = require_program("podman", "apt install podman runc uidmap")
    if subprocess.run([engine, "image", "exists", IMAGE]).returncode:
        archive = subprocess.check_output(["tar", "-c", "-C", busybox_root(folder), "."])
        subprocess.run([engine, "import", "--quiet", "-", IMAGE], input=archive, check=True)
    # These suit machines with mixed control groups and low hard limits, too.
    arguments = ["--runtime=runc", "--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"]
    yield {"image": IMAGE, "arguments": arguments}


@contextmanager
def docker(folder):
    """Docker's own client, with podman's service standing in for the daemon."""
    require_program("docker", "apt install docker.io")
    with (
        podman(folder) as settings,
        tempfile.TemporaryDirectory() as short,
        pytest.MonkeyPatch.context() as patch,
    ):
        address = f"unix://{short}/socket"
        patch.setenv("DOCKER_HOST", address)
        # When a container runs out of memory, podman's monitor leaves a file, `oom`, where it runs.
        command = ["podman", "--runtime=runc", "system", "service", "--time=300", address]
        service = subprocess.Popen(command, cwd=folder)
        try:
            while not Path(short, "socket").exists():
                assert service.poll() is None, "podman's service did not start"
                time.sleep(0.02)
            # Unlike Docker's daemon, the service does not say when it is rootless.
            yield settings | {"arguments": [*settings["arguments"][1:], "--user=0:0"]}
        finally:
            service.terminate()
            service.wait()


@contextmanager
def apptainer(folder):
    program = Path(require_program("apptainer", "micromamba install -c conda-forge apptainer"))
    # Only this one program joins the path: its folder holds many others.
    (folder / "apptainer").symlink_to(program)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}:{folder}")
        yield {"image": str(busybox_root(folder))}


@contextmanager
def ssh(folder):
    sshd = require_program("sshd", "apt install openssh-server")
    keygen = require_program("ssh-keygen", "apt install openssh-client")
    for key in ("host", "user"):
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    settings = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={folder}/user.pub", "StrictModes=no"]
    settings += ["PidFile=none", "UsePAM=no", "PasswordAuthentication=no", f"SetEnv=HOME={folder}"]
    server = subprocess.Popen(
        [sshd, "-D", "-f", os.devnull, "-h", folder / "host", *(f"-o{s}" for s in settings)]
    )
    try:
        while not psutil.Process(server.pid).net_connections():
            assert server.poll() is None, "sshd did not start"
            time.sleep(0.02)
        client = ["-F", os.devnull, "-i", f"{folder}/user", "-p", str(port), "-oIdentitiesOnly=yes"]
        client += [f"-oUserKnownHostsFile={folder}/known_hosts", "-oKexAlgorithms=curve25519-sha256"]
        yield {
            "ssh_host": f"{getpass.getuser()}@127.0.0.1",
            "ssh_folder": f"{folder}/far",
            "arguments": client,
        }
    finally:
        server.terminate()
        server.wait()


@contextmanager
def host(folder):
    yield {}
