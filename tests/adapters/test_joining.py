"""What an adapter declares in its own folder, as the config, set-up and doctor take it."""

import pytest
from msgspec.structs import replace

from adapters import telegram
from adapters.registry import Extra
from adapters.telegram.channel import TelegramChannel
from bot.config import Config
from bot.config.drafts import Draft
from bot.errors import ConfigError, UserError
from bot.features.setup.wizard import Wizard
from bot.health.connection_tests import try_channel
from bot.locks import Locks


async def test_a_missing_extra_is_named_before_any_question_and_at_the_start(house, store, monkeypatch):
    monkeypatch.setattr(telegram, "PLATFORM", replace(telegram.PLATFORM, extra=Extra("pigeon", ("no_loft",))))
    advice = r"no_loft is not installed: pip install '\.\[pigeon\]'"
    with pytest.raises(UserError, match=advice):
        Wizard(Draft(house.home), store, interactive=False, tests_connections=False).channels(
            ["telegram"], []
        )
    house.write_config()
    with pytest.raises(ConfigError, match=advice):
        Config(house.home).connect("telegram")


async def test_rooms_are_refused_where_there_are_none(house, monkeypatch):
    monkeypatch.setattr(TelegramChannel, "has_rooms", False)
    await house.room("ann")
    house.write_config()
    with pytest.raises(ConfigError, match="has no groups"):
        Config(house.home).connect("telegram")


@pytest.mark.sqlite_only
async def test_doctor_leaves_a_running_mynah_its_only_connection(house, store, monkeypatch):
    monkeypatch.setattr(TelegramChannel, "check_interrupts", True)
    house.write_config()
    assert "t.me" in str(await try_channel(Config(house.home), store, "telegram"))
    locks = Locks(house.home)
    locks.take("serve")
    assert "not tried" in str(await try_channel(Config(house.home), store, "telegram"))
    locks.release()


def test_only_the_declared_variable_switches_a_platform_on(tmp_path):
    (tmp_path / ".env").write_text("SLACK_BOT_TOKEN=xoxb-1\nDISCORD_API_URL=x\nEMAIL_ADDRESS=a@example.org\n")
    assert list(Config(tmp_path).channels) == ["slack"]
