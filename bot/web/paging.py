"""One pager for every list. `parts.pager` shows its links."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from bot.web.templating import query
from bot.web.visits import Form

T = TypeVar("T")
U = TypeVar("U")


@dataclass
class Paged(Generic[T]):
    """A part of a list, with the links to the parts before and after it. An empty link is not shown."""

    rows: Sequence[T]
    back: str = ""
    forward: str = ""
    place: str = ""  # such as "41–80"

    def __iter__(self) -> Iterator[T]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def showing(self, rows: Iterable[U]) -> "Paged[U]":
        """The same part, with what was looked up for its rows in their place."""
        return Paged(list(rows), self.back, self.forward, self.place)


class Pager:
    """The part of a list that a visit asks for. Each list on a page has its own `name`, also as its `id`."""

    def __init__(self, visit: Form, size: int, name: str = "skip") -> None:
        self._asked = dict(visit.request.query)
        self._size = size
        self._name = name
        self.skip = visit.number(name)
        self.limit = self.skip + size + 1  # the rows to read; the last shows that there are more

    def cut(self, rows: Sequence[T], first: int = 0) -> Paged[T]:
        """`first` is the place of `rows[0]` in the whole list."""
        rest = rows[self.skip - first :]
        paged = Paged(rest[: self._size])
        if self.skip:
            paged.back = self._link(max(0, self.skip - self._size))
        if len(rest) > self._size:
            paged.forward = self._link(self.skip + self._size)
        if paged:
            paged.place = f"{self.skip + 1:,}–{self.skip + len(paged):,}"
        return paged

    def _link(self, skip: int) -> str:
        anchor = "" if self._name == "skip" else f"#{self._name}"
        return query(**self._asked | {self._name: skip}) + anchor
