import asyncio
import importlib.util
import os
import socket
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.sandbox import Output, Sandbox, SandboxConfig, SandboxError
from tests.agent.sandbox import backends
from tests.support import require_program, until

namespaces_or_landlock = pytest.mark.parametrize("backend", ["bubblewrap", "sandlock"])


@pytest.fixture
def run(backend, tmp_path):
    with getattr(backends, backend)(tmp_path):
        sandbox = Sandbox(SandboxConfig(backend=backend, output_kb=1), tmp_path)
        yield lambda command, **options: sandbox.run(command, tmp_path / "workspaces/7", **options)


async def test_with_no_backend_nothing_runs_until_one_is_installed(tmp_path, monkeypatch):
    bwrap = require_program("bwrap", "apt install bubblewrap")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    sandbox = Sandbox(SandboxConfig(), tmp_path / "home")
    with pytest.raises(SandboxError, match="apt install bubblewrap"):
        await sandbox.run(f"touch {tmp_path}/ran", tmp_path / "work")
    assert not (tmp_path / "ran").exists()

    (tmp_path / "bwrap").symlink_to(bwrap)
    assert await sandbox.describe() == "bubblewrap"


async def test_sandlock_is_chosen_where_bubblewrap_is_forbidden(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with backends.sandlock(tmp_path):
        assert await Sandbox(SandboxConfig(), tmp_path).describe() == "sandlock"
    with pytest.raises(SandboxError, match="No permissions to create a namespace"):
        await Sandbox(SandboxConfig(backend="bubblewrap"), tmp_path).describe()


async def test_a_plugin_adds_a_backend_by_name(tmp_path):
    class Echo:
        contained = True

        async def run(self, job):
            job.write(job.command.encode())
            return 0

    sandbox = Sandbox(SandboxConfig(backend="echo"), tmp_path)
    with pytest.raises(SandboxError, match="Unknown sandbox 'echo'; use auto, bubblewrap"):
        await sandbox.describe()
    sandbox.add_backend("echo", lambda config: Echo())
    assert (await sandbox.run("hello", tmp_path / "work")).output == "hello"


@namespaces_or_landlock
async def test_everyday_tools_work(run):
    require_program("git", "apt install git")
    outcome = await run(
        "set -e; git init -q a; echo 'echo ran' > a/s; chmod +x a/s; touch -d 2001-01-01 a/s; "
        "tar cf t a; rm -r a; tar xf t; a/s > /dev/stderr; date -r a/s +%Y; "
        "cat <(python3 -c 'print(6 * 7)') > $(mktemp); yes | head -1"
    )
    assert (outcome.output, outcome.exit_code) == ("ran\n2001\ny\n", 0)


@namespaces_or_landlock
async def test_the_system_is_read_only_and_its_secrets_are_absent(run):
    probe = "import os, sys; os.close(os.open(sys.argv[1], int(sys.argv[2])))"
    assert (await run(f"python3 -c '{probe}' /etc/passwd {os.O_RDONLY}")).exit_code == 0
    assert (await run(f"python3 -c '{probe}' /etc/passwd {os.O_WRONLY}")).exit_code == 1
    assert (await run(f"python3 -c '{probe}' /etc/shadow {os.O_RDONLY}")).exit_code == 1


@namespaces_or_landlock
async def test_udp_and_unix_sockets_are_out_of_reach(run, tmp_path):
    places = [(socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, f"\0mynah-{os.getpid()}")]
    for family, place in [*places, (socket.AF_UNIX, str(tmp_path / "s"))]:
        with socket.socket(family, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener:
            listener.bind(place)
            send = f"socket.socket({int(family)}, socket.SOCK_DGRAM).sendto(b'x', {listener.getsockname()!r})"
            assert "tried" in (await run(f"python3 -c \"import socket; print('tried'); {send}\"")).output
            with pytest.raises(BlockingIOError):
                listener.recv(1)


@namespaces_or_landlock
async def test_output_is_bounded_and_a_flood_is_ended(run):
    outcome = await run("seq 100000")
    assert outcome.output.startswith("1\n2\n") and outcome.output.endswith("99999\n100000\n")
    assert "\n[587,871 bytes left out]\n" in outcome.output
    assert (await run("yes")).output.endswith("[Ended because it printed more than 100 MB.]")


@namespaces_or_landlock
async def test_a_command_that_suspends_its_own_group_is_still_ended(run):
    sleep = backends.sleeper()
    task = asyncio.create_task(run(f"setsid {sleep} & until [ -e go ]; do sleep 0.02; done; kill -STOP 0"))
    [child] = await until(lambda: backends.running(sleep))
    Path(f"/proc/{child.pid}/cwd/go").touch()
    await until(lambda: child.parent().status() == "stopped")
    task.cancel()
    await asyncio.wait([task])
    await until(lambda: not backends.running(sleep))


@pytest.mark.parametrize("backend", ["bubblewrap"])
async def test_a_command_that_cannot_be_passed_on_is_refused(run):
    for command, reason in [("a\0b", "NUL"), ("#" * 100_001, "in a file")]:
        with pytest.raises(SandboxError, match=reason):
            await run(command)
    assert (await run("#" * 100_000)).exit_code == 0


@given(st.lists(st.text("abc", max_size=30)))
def test_output_keeps_its_start_and_end_however_it_arrives(pieces):
    output, whole = Output(20), "".join(pieces)
    for piece in pieces:
        output.write(piece.encode())
    clipped = f"{whole[:10]}\n[{len(whole) - 20} bytes left out]\n{whole[-10:]}"
    assert output.take() == (whole if len(whole) <= 20 else clipped)


@pytest.mark.parametrize(
    ("section", "reason"),
    [({"timeout": 0}, "above 0"), ({"backend": "ssh"}, "ssh_host"), ({"read_only": ["docs"]}, "absolute")],
)
def test_a_bad_setting_is_named(section, reason):
    with pytest.raises(msgspec.ValidationError, match=reason):
        msgspec.convert(section, SandboxConfig)
