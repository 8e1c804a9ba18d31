"""Says how to install an extra that is missing."""

from importlib.util import find_spec

from bot.errors import ConfigError

# Where the module is not named like the extra.
MODULES = {
    "browser": "playwright",
    "evolve": "gepa",
    "hindsight": "hindsight_client",
    "openclaw": "zstandard",
    "openviking": "openviking_sdk",
    "uncontained": "tree_sitter_bash",
}


def require(extra: str, needed_by: str) -> None:
    if not find_spec(MODULES.get(extra, extra)):
        raise ConfigError(f"{needed_by} needs an extra: run pip install '.[{extra}]' in Mynah's checkout")
