"""Neutral texts. A query's cosines with them are the baseline for "unrelated", which differs between
embedders, and is far higher in a language that the embedder hardly knows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, delete, insert, select

from memory.schema import metadata

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_ENGLISH = (
    "Sam: That sounds fine to me, let me know how it goes.",
    "Kim: I was thinking about that earlier, and I am still not sure.",
    "Here is what I found. Tell me if you would like more detail.",
    "The user mentioned something and prefers it that way.",
    "The committee will publish its annual report in the autumn.",
    "Granite is an igneous rock that forms as magma cools.",
    "Lee: My neighbour's ladder is leaning against our shed.",
    "Use this when a task needs several steps to be done in order.",
)
TEXTS = (
    *_ENGLISH,
    "小王: 我觉得这样也可以，到时候再说吧。",
    "委员会将在今年秋天发布年度报告。",
    "小李: 我家门口的那个东西是他上个月放的。",
    "それでいいと思います。また後で連絡しますね。",
    "그렇게 하면 될 것 같아요. 나중에 다시 이야기해요.",
    "Я думаю, что так будет нормально, потом расскажешь.",
    "Комитет опубликует свой ежегодный отчёт осенью.",
    "أعتقد أن هذا جيد، أخبرني كيف تسير الأمور.",
    "मुझे लगता है कि यह ठीक है, बाद में बताना।",
    "Das klingt gut, sag mir einfach später, wie es gelaufen ist.",
    "Me parece bien, ya me contarás cómo te ha ido.",
    "Ça me va, tu me diras comment ça s'est passé.",
)
_IN_ENGLISH, _IN_CHINESE = 4, 9  # the places of one sentence

_ENGLISH_WORDS = frozenset(
    """the and of to is are were do does did i my we our you your it that this what what's when where
    who which why how have can for with about""".split()  # noqa: SIM905
)

vectors = Table(
    "search_references",
    metadata,
    Column("place", Integer, primary_key=True, autoincrement=False),
    Column("embedder", BigInteger, nullable=False),
    Column("vector", LargeBinary, nullable=False),
    info={"derived": True},
)


def load(db: Connection, embedder: int) -> list[bytes]:
    return list(db.scalars(select(vectors.c.vector).where(vectors.c.embedder == embedder).order_by("place")))


def save(db: Connection, embedder: int, made: Sequence[bytes]) -> None:
    db.execute(delete(vectors))
    db.execute(insert(vectors), [{"place": n, "embedder": embedder, "vector": v} for n, v in enumerate(made)])


def is_multilingual(made: "NDArray[np.float32]") -> bool:
    """Whether the embedder that made these vectors of `TEXTS` puts a sentence near its translation."""
    cosines: list[float] = (made[: len(_ENGLISH)] * made[_IN_CHINESE]).sum(1).tolist()
    translated = cosines.pop(_IN_ENGLISH)
    return 1 - translated < (1 - max(cosines)) / 2


def unrelated(query: str, cosines: list[float], multilingual: bool) -> list[float]:
    """Of the query's cosines with `TEXTS`, those that stand for the unrelated texts that it will meet."""
    if multilingual:  # in the query's own language the baseline is so high that it would hide translations
        return sorted(cosines[: len(_ENGLISH)])[-5:]
    said = query.lower().split()
    if not _ENGLISH_WORDS.isdisjoint(said) or (query.isascii() and len(said) < 4):
        return cosines[: len(_ENGLISH)]
    return sorted(cosines)[-3:]
