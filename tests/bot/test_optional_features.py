"""A feature that is not configured is not offered, and some can be deleted."""

import shutil

import httpx
import pytest

from bot.errors import ConfigError
from memory.knowledge import banks
from memory.scopes import OPERATOR
from tests.bot.removal.helpers import erase
from tests.bot.web.conftest import address_of
from tests.support import REMOVABLE, ROOT


async def test_an_install_that_uses_none_of_them_imports_and_offers_none(house):
    (house.home / "plugins").mkdir()
    (house.home / "plugins/spy.py").write_text(
        "import atexit, sys\ndef install(app): atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    )
    loaded = set((await house.cli("ask", "hello")).stderr.split())
    assert "bot.app" in loaded
    assert not {"playwright", "gepa", "modal", "daytona", "honcho", "bot.features.hub.service"} & loaded
    for tool in ("browser", "hand_off", "task_board", "agent_notes", "hub_search"):
        assert tool not in str(house.model.requests)


@pytest.mark.slow
async def test_a_copy_without_the_removable_features_chats_erases_and_serves_the_dashboard(house, tmp_path):
    for package in ("adapters", "agent", "bot", "memory", "proxies", "scheduler"):
        shutil.copytree(ROOT / package, tmp_path / "copy" / package)
    for name in REMOVABLE:
        shutil.rmtree(tmp_path / "copy/bot/features" / name, ignore_errors=True)
    house.env["PYTHONPATH"] = str(tmp_path / "copy")
    house.config["dashboard"] = {"port": 0}
    commands = (await house.cli("--help")).stdout.partition("Commands:")[2]
    assert "\n  jobs " in commands and "\n  hub " not in commands and "\n  batch " not in commands
    async with house.serve():
        assert await house.ask("ben", "Hello") == "Hello from the model."

        url = await address_of(house)
        async with httpx.AsyncClient(base_url=url, headers={"Origin": url}, trust_env=False) as http:
            link = (await house.cli("dashboard", "--no-open")).stdout.strip()
            (await http.post("/sign-in", data={"code": link})).raise_for_status()
            assert "/tasks" not in (await http.get("/")).raise_for_status().text
            assert (await http.get("/tasks")).status_code == 404

        [(ben,)] = house.query(
            "select distinct scope from messages where scope != :operator", operator=OPERATOR
        )
        with house._store.writing() as db:
            remote, local = (banks.extend(db, provider, ben, ben, [1], 0) for provider in ("honcho", "mem0"))
        said = await erase(house, "ben")
        assert f"{remote.name} at honcho" in said and local.name not in said


@pytest.mark.parametrize(
    ("section", "settings", "extra"),
    [
        ("sandbox", {"backend": "modal"}, "modal"),
        ("sandbox", {"backend": "host"}, "uncontained"),
        ("browser", {"enabled": True}, "browser"),
    ],
)
async def test_a_missing_extra_is_named_at_the_start(house, monkeypatch, section, settings, extra):
    monkeypatch.setattr("bot.extras.find_spec", lambda name: None)
    house.config[section] = settings
    with pytest.raises(ConfigError, match=rf"config\.toml.*pip install '\.\[{extra}\]'"):
        async with house.app():
            pass
