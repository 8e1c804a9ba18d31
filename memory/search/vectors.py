"""Compares a query's vector with the stored ones.

A partition's newest vectors are compared exactly. The older ones are held in memory with binary quantisation:
Hamming distance picks a few hundred of them, which are then read and rescored exactly.
On PostgreSQL, pgvector picks among those that memory does not hold yet.
"""

import math
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, select

from memory.search import references
from memory.search.documents import IN_PARTITION, documents

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float32]
    Keys = NDArray[np.int64]
    Bits = NDArray[np.uint64]

NEWEST = 256
RESCORED = 400
BLOCK = 8192
HURRIED_DEPTH = 20_000  # vectors that pgvector compares on a turn's path

_STORED = select(documents.c.key, documents.c.vector).where(documents.c.embedder == bindparam("embedder"))
_NEWEST = _STORED.where(IN_PARTITION).order_by(documents.c.key.desc()).limit(NEWEST)
_BETWEEN = (
    _STORED.where(documents.c.key > bindparam("after"), documents.c.key < bindparam("before"))
    .order_by(documents.c.key)
    .limit(BLOCK)
)
_CHOSEN = _STORED.where(documents.c.key.in_(bindparam("keys", expanding=True)))


def _unpack(stored: Sequence[bytes]) -> "Floats":
    import numpy as np

    matrix = np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1).astype(np.float32)
    matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None] + 1e-9
    return matrix


def _bits(matrix: "Floats") -> "Bits":
    """The signs, in words of 64; a row for each word, as whole rows are the fastest to count."""
    import numpy as np

    signs = np.packbits(np.pad(matrix > 0, ((0, 0), (0, -matrix.shape[1] % 64))), axis=1)
    return np.ascontiguousarray(signs.view(np.uint64).T)


class BinaryIndex:
    """One partition's vectors, at one bit a dimension. It only proposes keys, so deleted rows do no harm."""

    def __init__(self, partition: int, centre: "Floats") -> None:
        self.centre = centre  # an embedder's vectors share most of their direction
        self.last = partition
        self.blocks: list[tuple[Keys, Bits]] = []
        self.growing = threading.Lock()

    def grow(self, db: Connection, embedder: int, before: int) -> bool:
        """Read one block, and say whether that was all."""
        import numpy as np

        with self.growing:
            rows = db.execute(_BETWEEN, {"embedder": embedder, "after": self.last, "before": before}).all()
            if rows:
                found, stored = zip(*rows, strict=True)
                keys = np.array(found)
                bits = _bits(_unpack(stored) - self.centre)
                blocks = self.blocks[:]
                if blocks and len(blocks[-1][0]) < 8 * BLOCK:
                    old_keys, old_bits = blocks.pop()
                    keys, bits = np.concatenate([old_keys, keys]), np.hstack([old_bits, bits])
                self.blocks = [*blocks, (keys, bits)]
                self.last = found[-1]
            return len(rows) < BLOCK

    def nearest(self, vector: "Floats") -> list[int]:
        import numpy as np

        if not (blocks := self.blocks):
            return []
        wanted = _bits((vector - self.centre)[None])
        distances = np.concatenate([np.bitwise_count(b ^ wanted).sum(0, np.uint16) for _, b in blocks])
        best = np.argpartition(distances, min(RESCORED, len(distances) - 1))[:RESCORED]
        nearest: list[int] = np.concatenate([keys for keys, _ in blocks])[best].tolist()
        return nearest


class BinaryIndexes:
    def __init__(self, embedder: int) -> None:
        self.embedder = embedder
        self.behind: dict[int, int] = {}  # partitions that a search left unread, and up to which key
        self._indexes: dict[int, BinaryIndex] = {}

    def nearest(
        self, db: Connection, partition: int, newest: "Floats", before: int, query: "QueryVector"
    ) -> list[int]:
        index = self._indexes.get(partition)
        if not index or index.last > before + NEWEST:  # it was emptied, and its keys are used again
            index = self._indexes[partition] = BinaryIndex(partition, newest.mean(0))
        unread = range(index.last + 1, before)
        on_sqlite = db.dialect.name == "sqlite"
        if len(unread) < 4 * NEWEST or (on_sqlite and not query.hurried):
            while not index.grow(db, self.embedder, before):
                pass
            return index.nearest(query.vector)
        self.behind[partition] = before
        keys = index.nearest(query.vector)
        if not on_sqlite:
            from memory.search import postgres

            among = unread[-HURRIED_DEPTH:] if query.hurried else unread
            keys += postgres.nearest(db, self.embedder, among, query.vector.tolist(), RESCORED)
        return keys

    def read_some(self, db: Connection) -> None:
        """One block of a partition that is `behind`."""
        partition, before = self.behind.popitem()
        if not self._indexes[partition].grow(db, self.embedder, before):
            self.behind[partition] = before


class QueryVector:
    """One query's vector, and its cosines with the rows seen so far."""

    def __init__(
        self, text: str, vector: bytes, unrelated: Sequence[bytes], indexes: BinaryIndexes, hurried: bool
    ) -> None:
        import numpy as np

        self.vector = np.frombuffer(vector, np.float32)
        self.hurried = hurried
        self.cosines: dict[int, float] = {}
        self._indexes = indexes
        neutral = _unpack(unrelated)
        self._unrelated = references.unrelated(
            text, self._compare(neutral), references.is_multilingual(neutral)
        )
        self._chance = min(0.99, sum(self._unrelated) / len(self._unrelated))
        self._distribution = (0.0, 1.0)

    def closeness(self, key: int) -> float:
        """0 for as close as unrelated texts come by chance, 1 for the same; alike for any embedder."""
        return max(0.0, (self.cosines.get(key, 0) - self._chance) / (1 - self._chance))

    def z_score(self, key: int) -> float | None:
        """Of its cosine among those of the newest rows; `None` if it has no vector."""
        mean, deviation = self._distribution
        return (self.cosines[key] - mean) / deviation if key in self.cosines else None

    def significant_closeness(self, key: int, among: int) -> float:
        """Its closeness, or 0 if the best of `among` unrelated rows would have as high a z-score."""
        by_chance = math.sqrt(2 * math.log(max(2, among))) - 0.4
        return self.closeness(key) if (self.z_score(key) or 0) >= by_chance else 0

    def nearest(self, db: Connection, partitions: Sequence[int]) -> list[int]:
        """Keys, the nearest first."""
        import numpy as np

        sample: list[float] = []
        for partition in partitions:
            values = {"embedder": self._indexes.embedder, "partition": partition}
            if rows := db.execute(_NEWEST, values).all():
                keys, stored = zip(*rows, strict=True)
                newest = _unpack(stored)
                sample += (cosines := self._compare(newest))
                self.cosines.update(zip(keys, cosines, strict=True))
                if len(rows) == NEWEST:
                    self.add(db, self._indexes.nearest(db, partition, newest, keys[-1], self))
        cosines_seen = np.array(sample if len(sample) > 30 else sample + self._unrelated)
        self._distribution = float(cosines_seen.mean()), float(cosines_seen.std()) + 1e-6
        return sorted(self.cosines, key=self.cosines.__getitem__, reverse=True)

    def add(self, db: Connection, wanted: Iterable[int]) -> None:
        """Compare these rows too."""
        values = {"embedder": self._indexes.embedder, "keys": [k for k in wanted if k not in self.cosines]}
        if values["keys"] and (rows := db.execute(_CHOSEN, values).all()):
            keys, stored = zip(*rows, strict=True)
            self.cosines.update(zip(keys, self._compare(_unpack(stored)), strict=True))

    def _compare(self, matrix: "Floats") -> list[float]:
        import numpy as np

        # `@` would wake BLAS's threads.
        cosines: list[float] = np.einsum("ij,j->i", matrix, self.vector).tolist()
        return cosines
