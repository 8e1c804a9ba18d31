"""The `[memory]` section of the config."""

from msgspec import Struct


class MemoryConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    # "auto" (by the home's languages), "none", a model's name or GGUF file, or a model at `embedder_url`
    embedder: str = "auto"
    embedder_url: str = ""  # the base URL of an OpenAI-compatible embeddings endpoint
    embedder_api_key: str = ""  # that endpoint's key
    embedder_query_prefix: str | None = None  # put before each query, for a model that wants it
    embedder_passage_prefix: str | None = None  # put before each stored text, likewise
    recall_tokens: int = 500  # the most that is recalled unasked for one turn; 0 switches that off
    notes_chars: int = 2200  # room for pinned notes in the prompt
    profile_chars: int = 1375  # room for the person's pinned profile in the prompt
    capture: bool = True  # pick lasting facts out of conversations in the background

    @property
    def embedder_is_off(self) -> bool:
        return self.embedder.strip().lower() == "none"

    @property
    def embedder_is_auto(self) -> bool:
        return self.embedder.strip().lower() == "auto"

    def __post_init__(self) -> None:
        for name in ("recall_tokens", "notes_chars", "profile_chars"):
            if getattr(self, name) < 0:
                raise ValueError(f"{name} cannot be negative")
        if not self.embedder.strip():
            raise ValueError('embedder is empty; write "none" to switch it off')
        if self.embedder_url and not self.embedder_url.startswith(("http://", "https://")):
            raise ValueError("embedder_url must start with http:// or https://")
