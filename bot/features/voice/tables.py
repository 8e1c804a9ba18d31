from msgspec import Struct

from memory.schema import table


class VoiceSetting(Struct):
    """What `/voice` chose for an account or a room."""

    scope: int
    mode: str


voice_settings = table("voice_settings", VoiceSetting, key=["scope"])
