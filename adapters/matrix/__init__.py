"""Matrix, with end-to-end encryption."""

from pathlib import Path

from adapters.channel import Channel, Misconfigured
from adapters.matrix.config import MatrixConfig
from adapters.registry import Platform


def _connect(name: str, config: MatrixConfig, folder: Path) -> Channel:
    from nio.crypto import ENCRYPTION_ENABLED

    if not ENCRYPTION_ENABLED:
        raise Misconfigured("Matrix needs its encryption library: pip install 'matrix-nio[e2e]'")
    from adapters.matrix.channel import MatrixChannel

    return MatrixChannel(name, config, folder)


PLATFORM = Platform(MatrixConfig, _connect)
