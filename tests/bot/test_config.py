import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.models.config import ModelConfig
from bot.config import ChatConfig, Config
from bot.config.secrets import Secrets
from bot.errors import ConfigError
from tests.support import until

TELEGRAM = '[channels.telegram]\ntoken = "1:a"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("TELEGRAM_BOT_TOKEN", raising=False)

    def load(toml="", env=""):
        for name, text in (("config.toml", toml), (".env", env)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        config = Config(tmp_path)
        config.model = config.section("model", ModelConfig)
        config.section("chat", ChatConfig)
        config.refuse_unknown_sections()
        config.connected = {name: config.connect(name) for name in config.channels}
        return config

    return load


@pytest.mark.parametrize(
    ("toml", "env", "complaint"),
    [
        ('[model]\nname = "a"\nbase_url = oops', "", r"config.toml: .*line 3"),
        ('[model]\nbase_ulr = "x"', "", r"unknown key `model.base_ulr`; did you mean `base_url`"),
        ('[model]\nname =\xa0"a"', "", r"line 2, column 7\); it has a no-break space there"),
        ("[model]\nname = “a”", "", r"it has a left double quotation mark there"),
        ("[modle]", "", r"unknown key `modle`; did you mean `model`"),
        (f"{TELEGRAM}alow = [1]", "", r"`channels.telegram.alow`; did you mean `allow`"),
        ("[channels.telegram]\nallow = [1]", "", r"channels.telegram: the key `token` is missing"),
        ('[channels.telegarm]\ntoken = "1:a"', "", r"channels.telegarm: set `type` to a platform: telegram"),
        ("[chat]\nmax_turns = 0", "", r"chat.max_turns: Expected `int` >= 1"),
        ('[chat]\nbusy = "stear"', "", r"chat.busy: 'stear' is not one of .*'steer'"),
        ('[model]\napi_key = "${NO_SUCH_KEY}"', "", r"model.api_key: the variable NO_SUCH_KEY is not set"),
        ('[model]\nfallbacks = [{nmae = "a"}]', "", r"`model.fallbacks.nmae`; did you mean `name`"),
        ("model = 3", "", r"model: Expected a table"),
        (bytes(range(256)), "", r"config.toml: it is not a text file"),
        ("", "A=1\n\nsk-a-bare-key\n", r"\.env: line 3 is not of the form NAME=value$"),
    ],
)
def test_a_broken_config_names_its_file_and_its_fault(load, toml, env, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load(toml, env)


def test_a_config_as_people_type_and_save_it(load):
    toml = f'\ufeff[model]\nname = "a$${{B}}"\napi_key = "${{MY_KEY}}"\n{TELEGRAM}'
    toml += 'allow = [1001, " 1002"]\nadmins = 7\n'
    config = load(toml.replace("\n", "\r\n"), '\ufeff# keys\r\nexport MY_KEY="sk-$ecret#12" # mine\r\n')
    assert (config.model.name, config.model.api_key) == ("a${B}", "sk-$ecret#12")
    assert (config.channels["telegram"].allow, config.channels["telegram"].admins) == (
        ["1001", "1002"],
        ["7"],
    )
    assert config.secrets.redact("it is sk-$ecret#12") == "it is [redacted]"


def test_the_usual_variables_are_enough_and_a_second_account_needs_a_type(load):
    assert load(env="TELEGRAM_BOT_TOKEN=1:a").connected["telegram"].config.token == "1:a"
    config = load(
        '[channels.telegram]\n[channels.work]\ntype = "telegram"\ntoken = "2:b"', "TELEGRAM_BOT_TOKEN=1:a"
    )
    assert {name: channel.config.token for name, channel in config.connected.items()} == {
        "telegram": "1:a",
        "work": "2:b",
    }


@given(st.text("abc", min_size=8, max_size=20), st.sampled_from([1, 50]), st.data())
def test_a_preview_shows_no_start_of_a_secret_however_long_or_repetitive(piece, repeats, data):
    secret = piece * repeats
    written = data.draw(st.integers(4, len(secret) - 1))
    assert Secrets({"token": secret}).redact_partial(f"It is {secret[:written]}") == "It is "


async def test_serve_exits_with_one_line_and_the_status_that_systemd_does_not_restart_on(house):
    house.config["chat"]["max_truns"] = 1
    finished = await house.cli("serve")
    assert (finished.status, finished.stderr.count("\n")) == (78, 1)
    assert "did you mean `max_turns`" in finished.stderr


async def test_one_broken_channel_does_not_stop_the_others(house):
    house.config["channels"]["revoked"] = house.config["channels"]["telegram"] | {
        "type": "telegram",
        "token": "9:x",
    }
    async with house.app() as app:
        await until(lambda: app.channels["revoked"].trouble)
        status = await house.ask("ann", "/status")
    assert "telegram: receiving" in status and "BotFather" in status
