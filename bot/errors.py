"""Failures that are told to a person as they are."""

from memory.errors import Refusal

# `sysexits.h`'s status for a bad configuration; the systemd unit does not restart on it.
CONFIG_EXIT_STATUS = 78


class UserError(Refusal):
    """A chat shows its text as Markdown, so a person's words in it must be escaped."""


class ConfigError(UserError):
    pass


class DatabaseUnusable(UserError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the database cannot be used: {cause}")
        self.cause = cause
