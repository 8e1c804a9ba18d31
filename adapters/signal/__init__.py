"""Signal, through the JSON-RPC socket of a signal-cli daemon."""

import os

from adapters.registry import Platform, lazy
from adapters.setup import Dialogue, Setup
from adapters.signal.config import SignalConfig
from i18n import tr_noop


def _ask(dialogue: Dialogue) -> None:
    dialogue.ask("account", "The bot's phone number, with its country code")
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    usual = f"{runtime}/signal-cli/socket" if runtime else None
    dialogue.ask("socket", "signal-cli's socket, or its HOST:PORT", usual)


SETUP = Setup(
    guide="Install signal-cli (https://github.com/AsamK/signal-cli), register a phone number for the bot "
    "with it, and leave this running:\n  signal-cli -a NUMBER daemon --socket --receive-mode manual",
    ask=_ask,
)
PLATFORM = Platform(
    SignalConfig,
    lazy("adapters.signal.channel:SignalChannel"),
    SETUP,
    enabled_by="account",
    copies=tr_noop(
        "The files that you sent me on Signal, which the operator must delete in signal-cli's folder."
    ),
)
