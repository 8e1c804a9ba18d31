"""The `[browser]` section."""

from msgspec import Struct


class BrowserConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    enabled: bool = False  # offer the browser tools
    program: str = ""  # Chromium or Chrome; by default it is looked for on PATH
    max_open: int = 4  # browsers that run at once, one for each person or room
    sandbox: bool = True  # Chromium's own sandbox, which cannot work as root or in most containers

    def __post_init__(self) -> None:
        if self.max_open < 1:
            raise ValueError("max_open must be at least 1")
