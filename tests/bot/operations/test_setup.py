import re
import tomllib
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config import Config
from bot.config.drafts import Draft
from memory.identity import admin_codes
from tests.bot.operations.helpers import run, run_beside
from tests.harness import House
from tests.servers.discord import DiscordServer
from tests.servers.matrix import MatrixServer
from tests.servers.model import Reply
from tests.servers.slack import SlackServer
from tests.servers.telegram import TOKEN
from tests.support import until

COMMENTED = '\ufeff# Our family bot\r\n[memory]\r\nembedder = "none"  # no downloads\r\n'


def variables(server):
    names = {key: "bot_token" if key == "token" else key for key in server.settings()}
    return {f"{server.name}_{names[key]}".upper(): str(value) for key, value in server.settings().items()}


def adopt(house):
    """Let the harness run what the wizard wrote."""
    house.config = tomllib.loads((house.home / "config.toml").read_text())
    house.config["memory"] = {"embedder": "none"}


async def test_the_wizard_leads_from_nothing_to_an_admin_who_is_answered(house):
    (house.home / "config.toml").write_bytes(COMMENTED.encode())
    house.model.script(Reply(status=401, error="bad key"))
    model = ["custom", house.model.url, "test-model"]
    answers = [
        *model,
        "wrong-key",
        "y",
        *model,
        "right-key-1234",
        "telegram",
        "1:wrong",
        "y",
        f' "{TOKEN}" ',
        "",
    ]
    house.env["TELEGRAM_API_URL"] = house.platform.url
    done = await house.cli("setup", stdin="\n".join(answers) + "\n", keep_config=True)
    assert done.status == 0 and done.stdout.count("That does not work") == 2, done
    assert "test-model answers." in done.stdout and "https://t.me/" in done.stdout
    assert house.model.headers[-1]["Authorization"] == "Bearer right-key-1234"
    text = (house.home / "config.toml").read_text()
    assert "# Our family bot" in text and "# no downloads" in text
    assert TOKEN not in text + done.stdout and "right-key" not in text + done.stdout
    assert (house.home / ".env").stat().st_mode & 0o777 == 0o600
    [claim] = re.findall(r"/claim \w+", done.stdout)
    adopt(house)
    async with house.app():
        assert "don't know you" in await house.ask("ben", "/claim AAAAAAAA")
        assert "now my admin" in await house.ask("ann", claim.lower())
        assert "admin role" in await house.ask("ann", "/whoami")
        assert "don't know you" in await house.ask("cat", claim)
        house.model.script(Reply("Hello, Ann."))
        assert await house.ask("ann", "Hello") == "Hello, Ann."
    assert "/claim" not in (await run_beside(house.home, "setup", "--unattended")).stdout


@pytest.mark.parametrize("kind", [DiscordServer, SlackServer, MatrixServer])
async def test_unattended_setup_gives_an_admin_on_each_platform(tmp_path, model, kind):
    async with kind() as server:
        with closing(House(tmp_path / "home", model, server)) as house:
            flags = [
                "--unattended",
                "--model",
                "test-model",
                "--base-url",
                model.url,
                "--channel",
                server.name,
            ]
            if kind is MatrixServer:
                refused = await run_beside(house.home, "setup", *flags, env=variables(server))
                assert "--admin" in refused.stderr and not (house.home / "config.toml").exists()
                flags += ["--admin", f"matrix:{await server.user('ann')}"]
            done = await run_beside(house.home, "setup", *flags, env=variables(server))
            assert done.status == 0 and "http" in done.stdout, done
            assert ("display_information" in done.stdout) == (kind is SlackServer)
            adopt(house)
            async with house.app() as app:
                await until(lambda: not app.channels[server.name].fault)
                if kind is MatrixServer:
                    assert "/claim" not in done.stdout
                    assert app.access.configured_role("matrix", await server.user("ann")) == "admin"
                    return
                claim = re.findall(r"/claim \w+", done.stdout)[0]
                await server.say("ann", claim.replace("/", "!") if kind is SlackServer else claim)
                await until(lambda: house.query("select 1 from accounts where role = 'admin'"))


async def test_a_wrong_token_saves_nothing_unattended(house):
    env = variables(house.platform) | {"TELEGRAM_BOT_TOKEN": "1:wrong-token"}
    flags = ["--unattended", "--model", "local", "--channel", "telegram"]
    done = await run_beside(house.home, "setup", *flags, env=env)
    assert done.status == 1 and "nothing was saved" in done.stderr and "wrong-token" not in done.stderr
    assert not (house.home / "config.toml").exists() and not (house.home / ".env").exists()
    assert "TELEGRAM_BOT_TOKEN" in (await run_beside(house.home, "setup", *flags)).stderr
    assert "--unattended" in (await run_beside(house.home, "setup")).stderr


def test_a_new_model_does_not_inherit_the_key_of_the_old_one(tmp_path):
    flags = ["setup", "--unattended", "--no-check", "--model"]
    run(tmp_path, *flags, "m", "--base-url", "http://127.0.0.1:1/v1", env={"MODEL_API_KEY": "first-key"})
    run(tmp_path, *flags, "m", "--base-url", "http://127.0.0.1:2/v1")
    assert Config(tmp_path).tables == {"model": {"name": "m", "base_url": "http://127.0.0.1:2/v1"}}
    run(tmp_path, *flags, "groq/m", env={"GROQ_API_KEY": "second-key"})
    assert Config(tmp_path).tables == {"model": {"name": "groq/m"}}
    assert Draft(tmp_path).variable("GROQ_API_KEY") == "second-key"


async def test_a_code_expires_and_is_void_once_a_room_has_seen_it(house, monkeypatch):
    room = await house.room("ann", "ben")
    async with house.app() as app:
        code = await app.store.write(admin_codes.offer)
        assert "void" in await house.ask("ben", f"/claim {code}", room=room)
        assert "used or expired" in await house.ask("ben", f"/claim {code}")
        monkeypatch.setattr(admin_codes, "LIFETIME", -1)
        assert "used or expired" in await house.ask(
            "ben", f"/claim {await app.store.write(admin_codes.offer)}"
        )
        assert not house.query("select 1 from accounts where role = 'admin'")


@given(st.text(st.sampled_from("ab '\"\\#$={}\né"), min_size=1))
def test_any_secret_reads_back_and_the_rest_of_the_file_stays(tmp_path, secret):
    (tmp_path / ".env").write_text("# keys\n\nexport ONE=1\nTWO=2 # second")
    draft = Draft(tmp_path)
    draft.keep_secret("ONE", secret)
    draft.keep_secret("THREE", secret)
    draft.save()
    env = Config(tmp_path).env
    assert (env["ONE"], env["TWO"], env["THREE"]) == (secret, "2", secret)
    assert (tmp_path / ".env").read_text().startswith("# keys\n\nONE=")


@pytest.mark.slow
async def test_set_up_asks_once_for_the_homes_time_zone(house):
    done = await house.cli("setup", "--no-check", stdin="y\ndone\nNowhere/Land\neurope/berlin\n")
    assert "The home's time zone" in done.stdout and "Nowhere/Land" in done.stdout + done.stderr
    assert 'timezone = "Europe/Berlin"' in (house.home / "config.toml").read_text()
    again = await house.cli("setup", "--no-check", stdin="y\ndone\n", keep_config=True)
    assert "time zone" not in again.stdout
    await house.cli("setup", "--no-check", "--unattended", "--timezone", "Asia/Tokyo", keep_config=True)
    assert 'timezone = "Asia/Tokyo"' in (house.home / "config.toml").read_text()
