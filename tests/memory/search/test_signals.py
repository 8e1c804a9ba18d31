"""For each ranking signal, two messages that differ in it alone. The marked one of `better` must win."""

from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from memory.scopes import Audience
from memory.search import Searcher, ranking
from tests.memory.search.helpers import say
from tests.memory.search.test_meaning import Thesaurus

pytestmark = pytest.mark.sqlite_only
HOME = 10
JUNE, MARCH = (datetime(2024, month, 9, tzinfo=UTC).timestamp() for month in (6, 3))


class Case(NamedTuple):
    query: str
    better: list[str]  # a conversation, with * before the message that is compared
    worse: list[str]
    sender: str = "Ann"  # this and the next two are those of `better`
    time: float = MARCH
    role: str = "user"


BY_WORDS = {
    "window": Case(
        "boiler service", ["*boiler needs service"], ["*boiler needs love", "oh", "no", "service"]
    ),
    "topic": Case("boiler service", ["*the boiler", "oh", "no", "service"], ["*the boiler"]),
    "answer": Case("boiler", ["the boiler?", "*boiler is fine"], ["the boiler", "*boiler is fine"]),
    "pairs": Case("is red wine good", ["*red wine here"], ["*wine here, red"]),
    "verbatim": Case("dry-run", ["*a dry-run"], ["*a dry run"]),
    "subject": Case("where did Bob swim", ["*went swimming"], ["*went swimming"], sender="Bob"),
    "addressed": Case("which tea did you pick", ["*green tea"], ["*green tea"], role="assistant"),
    "period": Case("swimming in June 2024", ["*went swimming"], ["*went swimming"], time=JUNE),
    "reported": Case("swimming in March 2024", ["*swimming today"], ["*swimming again"]),
    "dated": Case("when is the party", ["*party on friday"], ["*party at home"]),
    "personal": Case("guitar", ["*my guitar"], ["*your guitar"]),
    "specific": Case("dentist", ["*dentist is Okafor"], ["*dentist is kind"]),
    "novel": Case("boiler", ["tap leaks", "*boiler broke"], ["tap broke", "*boiler broke"]),
    "question": Case("boiler", ["*boiler broke. oh no"], ["*boiler broke. oh no?"]),
    "length": Case("boiler", ["*the boiler broke"], ["*the boiler broke" + " and so on" * 9]),
}
BY_MEANING = {
    "meaning": Case("puppy vet", ["vet", "*vet hound", "vet kettle"], ["hi", "vet hound", "*vet kettle"]),
    "meaning_near": Case("puppy vet", ["*vet said so too", "hound"], ["*vet said so too", "kettle"]),
}


class Indifferent(Thesaurus):
    """All texts mean the same, so the words decide, but with the weights that go with an embedder."""

    def _vector(self, text):
        return super()._vector("")


def store_conversation(store, lane, texts, **fields):
    """Returns the id of the marked message. Unrelated talk keeps the conversations apart."""
    say(store, HOME, *(f"note{n}" for n in range(20)), lane=f"before {lane}", time=MARCH)
    ids = say(store, HOME, *(text.lstrip("*") for text in texts), lane=lane, **fields)
    return next(number for number, text in zip(ids, texts, strict=True) if text.startswith("*"))


def test_every_signal_has_a_case():
    assert (*BY_WORDS, *BY_MEANING) == ranking.Signals._fields


@pytest.mark.parametrize(
    ("signal", "weights", "embedder"),
    [
        *((signal, "BY_WORDS", None) for signal in BY_WORDS),
        *((signal, "BY_BOTH", Indifferent) for signal in BY_WORDS),
        *((signal, "BY_BOTH", Thesaurus) for signal in BY_MEANING),
    ],
)
async def test_the_signal_decides(store, monkeypatch, signal, weights, embedder):
    case = (BY_WORDS | BY_MEANING)[signal]
    better = store_conversation(
        store, "better", case.better, sender=case.sender, time=case.time, role=case.role
    )
    worse = store_conversation(store, "worse", case.worse, time=MARCH)
    searcher = Searcher(store, embedder and embedder())
    await searcher.catch_up()

    async def lead():
        scores = {hit.id: hit.score for hit in await searcher.messages(Audience(HOME), case.query, 50)}
        return scores[better] - scores[worse]

    assert await lead() > 0.05
    monkeypatch.setattr(ranking, weights, getattr(ranking, weights)._replace(**{signal: 0}))
    assert await lead() == pytest.approx(0, abs=0.001)
    await searcher.close()
