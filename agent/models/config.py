"""The `[model]` and `[budget]` sections."""

import math
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

Effort = Literal["", "none", "low", "medium", "high", "xhigh", "max"]
SMALLEST_CONTEXT = 1024


class Price(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    input: float  # US dollars per million input tokens
    output: float  # per million output tokens
    cached: float | None = None  # per million tokens read from the cache; the input price if left out
    cache_written: float | None = None  # per million tokens put in the cache; the input price if left out

    def __post_init__(self) -> None:
        rates = (self.input, self.output, self.cached or 0, self.cache_written or 0)
        if not all(0 <= rate < math.inf for rate in rates):
            raise ValueError("a price must be a number, zero or more")


class ModelChoice(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str = ""  # "provider/model", or the server's own name for the model when `base_url` is set
    base_url: str = ""  # such as "http://127.0.0.1:8080/v1"; an unknown host speaks Chat Completions
    api_key: str = ""  # by default, the provider's usual environment variable
    provider: str = ""  # whose API and prices `base_url` has, when its host does not tell
    protocol: str = ""  # "chat", "responses", "anthropic", or one that a plugin adds
    context: int | None = None  # the window in tokens; found out by default
    max_output: int | None = None  # the most tokens in one reply, with its reasoning; 32,000 by default
    tools: bool = True  # false for a model that cannot call tools
    vision: bool = True  # false for a model that cannot see images
    timeout: float | None = None  # seconds of silence before a call is given up: 180, or 600 if local
    headers: dict[str, str] = {}  # sent with every request

    def __post_init__(self) -> None:
        self.name, self.api_key = self.name.strip(), self.api_key.strip()
        self.base_url = self.base_url.strip().rstrip("/")
        if self.base_url:
            check_url(self.base_url)
            if not self.name:
                raise ValueError("`base_url` needs a `name`: the model to ask that server for")
        if not is_plain(self.api_key):
            raise ValueError("`api_key` holds a character that no key has; paste it again")
        if not all(is_plain(name + value) for name, value in self.headers.items()):
            raise ValueError("`headers` can hold only printable ASCII")
        if self.context is not None and self.context < SMALLEST_CONTEXT:
            raise ValueError(f"`context` is in tokens, and must be at least {SMALLEST_CONTEXT}")
        for key, value in (("max_output", self.max_output), ("timeout", self.timeout)):
            if value is not None and not value > 0:
                raise ValueError(f"`{key}` must be more than zero")


class ModelConfig(ModelChoice, kw_only=True, forbid_unknown_fields=True):
    effort: Effort = ""  # how hard the model thinks; its own default if empty
    fallbacks: list[str | ModelChoice] = []  # tried in order when the model fails: names, or tables like this
    auxiliary: list[str | ModelChoice] = []  # the chain for summaries and reviews; the main one if empty
    choices: list[str | ModelChoice] = []  # further models that members may pick with /model
    prices: dict[str, Price] = {}  # by model name, in place of the published or assumed prices

    def __post_init__(self) -> None:
        super().__post_init__()
        for choice in (*self.fallbacks, *self.auxiliary, *self.choices):
            if not (choice if isinstance(choice, str) else choice.name).strip():
                raise ValueError("each model in `fallbacks`, `auxiliary` and `choices` needs a name")


class BudgetConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    """Caps for one day. `inf` lifts one."""

    install: float = 25  # US dollars a day for everything together
    person: float = 10  # for each person
    room: float = 10  # for each room
    job: float = 3  # for each scheduled job
    guest_share: float = 0.3  # the part of a room's caps that its guests may use, together
    child_share: float = 0.2  # the part of a person's caps that a child has
    install_tokens: float = 60_000_000  # tokens a day for everything, on models whose price is unknown
    person_tokens: float = 20_000_000  # for each person
    room_tokens: float = 20_000_000  # for each room
    job_tokens: float = 5_000_000  # for each scheduled job

    def __post_init__(self) -> None:
        for key in ("guest_share", "child_share"):
            if not 0 < getattr(self, key) <= 1:
                raise ValueError(f"`{key}` must be more than 0, and at most 1")
        for key in self.__struct_fields__:
            if not getattr(self, key) > 0:
                raise ValueError(f"`{key}` must be more than zero; write inf for no cap")


def is_plain(text: str) -> bool:
    """Whether it can go in an HTTP header."""
    return text.isascii() and text.isprintable()


def check_url(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("`base_url` must be an address that starts with http:// or https://")
    if parts.username or parts.query:
        raise ValueError("`base_url` cannot hold a password or a query; use `api_key` or `headers`")
