"""Matrix, with end-to-end encryption."""

from pathlib import Path

from adapters.channel import Channel, Misconfigured
from adapters.matrix.config import MatrixConfig
from adapters.registry import Platform
from adapters.setup import Dialogue, Setup


def _connect(name: str, config: MatrixConfig, folder: Path) -> Channel:
    from nio.crypto import ENCRYPTION_ENABLED

    if not ENCRYPTION_ENABLED:
        raise Misconfigured("Matrix needs its encryption library: pip install 'matrix-nio[e2e]'")
    from adapters.matrix.channel import MatrixChannel

    return MatrixChannel(name, config, folder)


def _ask(dialogue: Dialogue) -> None:
    dialogue.ask("homeserver")
    dialogue.ask("user")
    if not dialogue.has("access_token"):
        dialogue.ask("password")


SETUP = Setup(
    guide="Register an account for the bot on a homeserver. `user` is its id, like @mynah:example.org.",
    ask=_ask,
    admin_example="@you:example.org",  # Mynah takes no stranger's invitation, so nobody could send it a code
    claim_hint="On Matrix, run `mynah setup --admin matrix:@you:example.org` instead.",
)
PLATFORM = Platform(MatrixConfig, _connect, SETUP, enabled_by="homeserver")
