"""Encrypts people's secrets, with a key that is kept outside the database."""

import hmac
import os
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bot.errors import ConfigError, UserError
from i18n import tr

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY_FILE = "secret.key"


class KeyLost(UserError):
    pass


class Vault:
    def __init__(self, home: Path) -> None:
        self._file = home / KEY_FILE

    def encrypt(self, text: str) -> str:
        return self._cipher.encrypt(text.encode()).decode()

    def decrypt(self, token: str) -> str:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher.decrypt(token).decode()
        except InvalidToken:
            raise KeyLost(
                tr("That secret was saved under a key that this home no longer has. Use /connect again.")
            ) from None

    def derive(self, purpose: str) -> bytes:
        """32 secret bytes, which stay the same for as long as the home keeps its key."""
        _ = self._cipher  # which makes the key, or finds it damaged
        return hmac.digest(self._file.read_bytes().strip(), purpose.encode(), "sha256")

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        if not self._file.exists():
            self._save(Fernet.generate_key())
        try:
            return Fernet(self._file.read_bytes().strip())
        except ValueError:
            raise ConfigError(f"{KEY_FILE} in the home is damaged; restore it, or delete it") from None

    def _save(self, key: bytes) -> None:
        """Whole or not at all, and never over the key of another process."""
        with tempfile.NamedTemporaryFile(dir=self._file.parent) as draft, suppress(FileExistsError):
            draft.write(key)
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, self._file)
