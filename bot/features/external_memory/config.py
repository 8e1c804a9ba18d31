"""The `[external_memory]` section."""

from typing import Literal

from msgspec import Struct

ProviderName = Literal[
    "none", "byterover", "hindsight", "honcho", "mem0", "openviking", "retaindb", "supermemory"
]


class ExternalMemoryConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    provider: ProviderName = "none"  # the service that is given what members say, beside the built-in memory
    url: str = ""  # its address; by default its cloud, or its usual port on this machine
    api_key: str = ""  # its key
    model: str = ""  # for byterover: its model, whose OpenAI-compatible endpoint is `url`
    recall_seconds: float = 0.5  # the longest that a turn waits for it
    recall_chars: int = 2000  # the most that it adds to one message
    cleared: list[str] = []  # banks that you have deleted by hand, so that an erasure can go ahead

    def __post_init__(self) -> None:
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        if self.provider == "mem0" and (self.url or self.api_key):
            raise ValueError("mem0 runs inside Mynah, and takes neither url nor api_key")
        if (self.provider == "byterover") != bool(self.model) or (self.model and not self.url):
            raise ValueError("byterover needs model, and url for that model's endpoint; no other takes model")
        if self.provider in ("honcho", "supermemory") and not (self.url or self.api_key):
            raise ValueError(f"{self.provider} needs api_key, or the url of your own server")
        if not 0 < self.recall_seconds <= 30 or self.recall_chars <= 0:
            raise ValueError("recall_seconds must be above 0 and at most 30, and recall_chars above 0")
