from msgspec import Struct

from memory.provenance import Source, as_read
from memory.schema import table


class Canvas(Struct, frozen=True, kw_only=True):
    id: int = 0
    scope: int
    author: int  # who first asked for it
    title: str
    text: str  # HTML, as the model wrote it
    outside: bool = False  # it was written with outside text in the prompt
    time: float  # of the last change

    @property
    def source(self) -> Source:
        return as_read(canvases.name, self.id, self.text)


canvases = table("canvases", Canvas)
