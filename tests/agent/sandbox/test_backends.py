"""One suite for every real backend."""

import asyncio
import json
import os
import socket
import subprocess
import sys

import msgspec
import pytest

from agent.sandbox import Sandbox, SandboxConfig
from agent.shares.config import DiskConfig
from agent.shares.disk import Disk
from tests.agent.sandbox import backends
from tests.agent.sandbox.backends import running, sleeper
from tests.support import ROOT, require_program, until

CONTAINED = ["bubblewrap", "sandlock", "podman", "docker", "apptainer"]
ENGINES = ["podman", "docker"]
everywhere = pytest.mark.parametrize("settings", [*CONTAINED, "ssh", "host"], indirect=True)
contained = pytest.mark.parametrize("settings", CONTAINED, indirect=True)


@pytest.fixture(scope="module")
def settings(request, tmp_path_factory):
    with getattr(backends, request.param)(tmp_path_factory.mktemp(request.param)) as found:
        yield {"backend": request.param, **found}


@pytest.fixture
def home(tmp_path, settings):
    # podman's imitation of the Docker daemon cannot take a comma.
    home = tmp_path / ("Mynah's home" if settings["backend"] == "docker" else "Mynah's home, the first")
    (home / "workspaces/8").mkdir(parents=True)
    (home / ".env").write_text("KEY=home-secret")
    (home / "workspaces/8/diary").write_text("diary-secret")
    return home


@pytest.fixture
def shell(settings, home):
    def create(**changes):
        sandbox = Sandbox(msgspec.convert(settings | changes, SandboxConfig), home)
        return lambda command, **options: sandbox.run(command, home / "workspaces/7", **options)

    return create


@everywhere
async def test_output_exit_code_input_and_files_come_through(shell):
    async def typed():
        yield b"typed\n"

    run = shell()
    outcome = await run("""echo "it's é" > note; cat - note; echo oops >&2; exit 3""", stdin=typed())
    assert (outcome.exit_code, outcome.timed_out) == (3, False)
    assert outcome.output.endswith("typed\nit's é\noops\n")  # an engine may warn of something first
    assert (await run("cat; chmod +x note && cat note")).output.endswith("it's é\n")


@everywhere
async def test_no_secret_is_in_the_environment(shell, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "env-secret")
    outcome = await shell()("env; cat /proc/1/environ /proc/$PPID/environ 2>&1 | grep -ao env-s.cret")
    assert "PATH=" in outcome.output
    assert "env-secret" not in outcome.output


@everywhere
async def test_a_time_out_leaves_no_process(shell):
    run, sleep, timeout = shell(), sleeper(), 1.0
    command = f"(setsid {sleep} &); {sleep} & echo started; {sleep}"
    while "started" not in (outcome := await run(command, timeout=timeout)).output:
        assert outcome.timed_out
        timeout *= 2  # a busy machine
    assert (outcome.exit_code, outcome.timed_out) == (124, True)
    await until(lambda: not running(sleep))


@everywhere
async def test_cancelling_or_finishing_leaves_no_process(shell):
    run, sleep = shell(), sleeper()
    task = asyncio.create_task(run(f"(setsid {sleep} &); {sleep}; true"))
    await until(lambda: len(running(sleep)) == 2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda: not running(sleep))

    assert (await run(f"(setsid {sleep} &); {sleep} & echo done")).output.endswith("done\n")
    await until(lambda: not running(sleep))


@everywhere
async def test_killing_mynah_leaves_no_process(settings, home):
    sleep = sleeper()
    program = """
import asyncio, json, pathlib, sys
from agent.sandbox import Sandbox, SandboxConfig
home = pathlib.Path(sys.argv[2])
asyncio.run(Sandbox(SandboxConfig(**json.loads(sys.argv[1])), home).run(sys.argv[3], home / "workspaces/7"))
"""
    arguments = [json.dumps(settings), home, f"(setsid {sleep} &); {sleep}; true"]
    with subprocess.Popen([sys.executable, "-c", program, *arguments], cwd=ROOT) as mynah:
        try:
            await until(lambda: len(running(sleep)) == 2)
        finally:
            mynah.kill()
    await until(lambda: not running(sleep))


@contained
async def test_the_home_and_other_peoples_files_are_out_of_reach(shell, home, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("outside-secret")
    before = outside.stat()
    outcome = await shell()(
        f'cat "{home}/.env" "{home}/workspaces/8/diary" ../8/diary ../../.env {outside}; '
        f"ln -s {outside} link; cat link /proc/{os.getpid()}/root{outside}; echo more >> link; "
        f"chmod 777 {outside}; touch {outside}; chmod 777 link; touch link; "
        f'ls .. "{home}/workspaces/8" 2>&1 | grep -x diary; echo mine > mine'
    )
    assert "-secret" not in outcome.output
    assert "diary" not in outcome.output.splitlines()
    after = outside.stat()
    assert (after.st_mode, after.st_mtime_ns, after.st_size) == (before.st_mode, before.st_mtime_ns, 14)
    assert (home / "workspaces/7/mine").stat().st_uid == os.getuid()


@contained
async def test_other_processes_cannot_be_seen(shell):
    sleep = sleeper()
    with subprocess.Popen(sleep.split()) as other:
        try:
            outcome = await shell()(f"cat /proc/{other.pid}/cmdline /proc/[0-9]*/cmdline; echo looked")
        finally:
            other.kill()
    assert outcome.output.endswith("looked\n")
    assert sleep.split()[1] not in outcome.output


@contained
async def test_a_shared_folder_is_read_only_and_never_includes_the_home(shell, home, tmp_path):
    (tmp_path / "shared").write_text("for everyone\n")
    (tmp_path / "shortcut").symlink_to(home)
    (home / "skills").mkdir()
    (home / "skills/tip").write_text("a tip\n")
    outcome = await shell()(
        f'cd {tmp_path}; cat {tmp_path}/shared "{home}/skills/tip" "{home}/.env" {tmp_path}/shortcut/.env; '
        f'echo changed > {tmp_path}/shared; echo changed > "{home}/skills/tip"',
        read_only=[tmp_path, home / "skills"],
    )
    assert "for everyone\na tip\n" in outcome.output
    assert "home-secret" not in outcome.output
    assert (tmp_path / "shared").read_text() + (home / "skills/tip").read_text() == "for everyone\na tip\n"


@contained
async def test_a_loopback_port_is_out_of_reach_without_the_network(shell, settings):
    require_program("busybox", "apt install busybox-static")
    run = shell()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        dial = f"busybox timeout 1 busybox nc 127.0.0.1 {listener.getsockname()[1]}"
        assert "can't connect" in (await run(dial)).output
        with pytest.raises(BlockingIOError):
            listener.accept()
        if settings["backend"] not in ENGINES:  # whose network has a loopback of its own
            await run(dial, network=True, unproxied=True)
            listener.accept()[0].close()


@contained
async def test_memory_and_processes_are_limited(shell, settings):
    if settings["backend"] in ENGINES and os.getuid() and not os.path.exists("/sys/fs/cgroup/cgroup.procs"):
        pytest.skip("rootless podman sets limits only with control groups v2")
    run, sleep = shell(memory_mb=100, processes=24), sleeper()
    assert (await run("head -c 1000000 /dev/zero | tr '\\0' a | tail -n 1 > /dev/null")).exit_code == 0
    outcome = await run("head -c 300000000 /dev/zero | tr '\\0' a | tail -n 1 > /dev/null")
    assert outcome.exit_code and not outcome.timed_out

    outcome = await run(f"set -e; for n in $(seq 60); do {sleep} & done; wait", timeout=60)
    assert outcome.exit_code and not outcome.timed_out
    await until(lambda: not running(sleep))


@contained
async def test_a_file_may_be_as_large_as_the_limit(shell, home):
    outcome = await shell(file_mb=1)(
        "head -c 1048576 /dev/zero > a && head -c 1048577 /dev/zero > b; wc -c a b"
    )
    assert "1048576 a" in outcome.output and "1048576 b" in outcome.output


@contained
async def test_deleted_files_that_are_still_open_count_against_the_quota(shell, home):
    disk = Disk(home, DiskConfig(quota_mb=8))
    write = "head -c 5000000 /dev/zero"
    outcome = await shell()(f"exec 3>a 4>b; rm a b; {write} >&3; {write} >&4; sleep 60")
    assert outcome.exit_code == 137 and "share of the disk is 8 MB" in outcome.output
    assert not disk.state().largest_usage.bytes >> 20
