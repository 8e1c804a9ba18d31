import asyncio
import io
import random
import tarfile

import pytest

from agent.sandbox import Output, SandboxError
from bot.features.cloud_sandboxes import backends
from tests.servers import clouds
from tests.servers.model import Reply, last_text
from tests.support import until


def with_key(key):
    names = ("MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET", "DAYTONA_API_KEY")
    return lambda app: app.config.env.update(dict.fromkeys(names, key))


@pytest.fixture(params=["modal", "daytona"])
async def cloud(request, house, tmp_path, monkeypatch):
    house.config["sandbox"] = {"backend": request.param}
    async with getattr(clouds, request.param)(tmp_path / "cloud", monkeypatch) as cloud:
        yield cloud


async def test_the_file_tools_the_shell_and_code_share_one_workspace(house, cloud):
    house.model.script(
        Reply(calls=[("write_file", {"path": "in.txt", "content": "crêpe"})]),
        Reply(calls=[("terminal", {"command": "tr c C < in.txt > out.txt; pwd; echo oh >&2; exit 3"})]),
        Reply(calls=[("execute_code", {"code": "print('got', tools.read_file(path='out.txt'))"})]),
    )
    async with house.app(with_key("right-key")):
        await house.ask("ben", "Go")
    shell, code = map(last_text, house.model.requests[-2:])
    assert "/workspace\noh" in shell and "3" in shell
    assert "got" in code and "Crêpe" in code
    assert cloud.created[-1] == (True, 180) and not cloud.machines


async def test_changes_come_back_but_links_do_not_and_a_stop_ends_the_machine(house, cloud, monkeypatch):
    (folder := house.home / "workspaces/7").mkdir(parents=True)
    (folder / "big").write_bytes(big := random.Random(0).randbytes(3 << 20))
    (folder / "old").write_text("old")
    async with house.app(with_key("right-key")) as app:
        command = "mkdir -p old2/empty; rm old; mv big moved; ln -s moved link; echo a > run; chmod +x run"
        assert (await app.sandbox.run(command, folder, network=True)).exit_code == 0
        assert sorted(path.name for path in folder.rglob("*")) == ["empty", "moved", "old2", "run"]
        assert (folder / "moved").read_bytes() == big and (folder / "run").stat().st_mode & 0o100
        assert cloud.created[-1][0] is False
        sleeping = asyncio.create_task(
            app.sandbox.run("echo up; sleep 100", folder, output=(out := Output(99)))
        )
        await until(out.take)
        sleeping.cancel()
        await asyncio.wait([sleeping])
        assert not cloud.machines
        monkeypatch.setattr(backends, "MAX_BYTES", 1 << 20)
        with pytest.raises(SandboxError, match="workspace is larger"):
            await app.sandbox.run("true", folder)


async def test_a_wrong_key_is_named(house, cloud):
    async with house.app(with_key("wrong-key")) as app:
        with pytest.raises(SandboxError, match="invalid key"):
            await app.sandbox.describe()


def test_an_archive_that_names_paths_outside_the_workspace_writes_none_of_them(tmp_path):
    (folder := tmp_path / "home/workspaces/7").mkdir(parents=True)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name in ("../8/stolen", str(tmp_path / "absolute"), "fine"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    backends._apply(folder, {}, backends._contents(packed.getvalue()))
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["fine"]
