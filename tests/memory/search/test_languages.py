"""Queries are read in their own language, and a home moves to the multilingual embedder by itself."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.models.local.embedder import make_searcher
from memory.config import MemoryConfig
from memory.scopes import Audience
from memory.search import Searcher, languages
from memory.search.query import Query
from tests.local_models import MULTILINGUAL, require_model
from tests.memory.search.helpers import say, texts
from tests.memory.search.test_meaning import Thesaurus

ANN = 10
GERMAN = ("Wann kommt der Klempner?", "Ich habe die Schlüssel nicht", "Wir essen heute um sieben mit der Oma")


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Where did I leave the keys?", "en"),
        ("We fly to Los Angeles de facto in May", "en"),
        ("What does 你好 mean in English?", "en"),
        ("Wo habe ich die Schlüssel?", "de"),
        ("¿Dónde están las llaves de mi coche?", "es"),
        ("Où sont les clés de ma voiture ?", "fr"),
        ("Где мои ключи?", "ru"),
        ("我的 iPhone 在哪里", "zh"),
        ("鍵はどこですか", "ja"),
        ("boiler", ""),
        ("`der die das` https://example.org/und/ist", ""),
    ],
)
def test_a_texts_language_is_told_only_where_it_shows(text, language):
    assert languages.guess(text) == language


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("Die Rechnungen liegen im Flur", "Wo ist die Rechnung?"),
        ("Compramos dos bicicletas", "¿Qué es lo que compré para mi casa?"),
        ("Nous avons réservé deux chambres", "Quand est-ce que je dois réserver ?"),
        ("Dove sono le biciclette? In cantina", "Che cosa ho detto della bicicletta?"),
    ],
)
async def test_a_word_is_found_in_its_other_forms(store, said, asked):
    say(store, ANN, said, lane="old", time=100)
    say(store, ANN, *(f"note{n} item{n}" for n in range(10)))
    assert texts(await Searcher(store).messages(Audience(ANN), asked, 1)) == [said]


@pytest.mark.parametrize(
    "asked",
    [
        "Was habe ich am 3. März 2025 gesagt?",
        "¿Qué es lo que dije el 3 de marzo de 2025?",
        "Что я сказал 3 марта 2025?",
        "Was war mit mir am 03.03.2025?",
        "2025年三月三日我说了什么",
    ],
)
def test_a_date_is_read_in_the_querys_language(asked):
    [(start, end)] = Query(asked).spans
    assert start <= datetime(2025, 3, 3, 12, tzinfo=UTC).timestamp() <= end < start + 31 * 86400


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(max_size=40), st.sampled_from(["de", "tr", "ru", "el", "hi", "ar", "zh", "ko"]))
def test_any_text_is_a_query_in_any_language(text, language):
    query = Query(text)
    query.read_in([language])
    assert set(query.terms) <= set(query.all_terms)
    assert all(query.forms(term) for term in query.stems)


async def embedder_after(store, locale=""):
    searcher = Searcher(store, Thesaurus("english"), Thesaurus("multilingual"), locale)
    await searcher.catch_up()
    name = (await searcher.embedder_in_use()).name
    await searcher.close()
    return name


async def test_a_home_moves_for_good_once_somebody_writes_another_language(store):
    say(store, ANN, "Where are the keys?", "How do you say thanks? Danke für die Blumen")
    assert await embedder_after(store) == "english"
    say(store, ANN, *GERMAN)
    assert await embedder_after(store) == "multilingual"
    say(store, ANN, *(f"This is what I said on day {n}" for n in range(60)))
    assert await embedder_after(store) == "multilingual"


async def test_the_english_embedder_stays_while_the_other_cannot_be_had(store):
    class Missing(Thesaurus):
        async def prepare(self):
            raise RuntimeError("no network")

    say(store, ANN, "dog barks", lane="old", time=100)
    say(store, ANN, *(f"note{n} item{n}" for n in range(40)))
    searcher = Searcher(store, Thesaurus(), Missing("multilingual"), "de")
    await searcher.catch_up()
    assert texts(await searcher.messages(Audience(ANN), "puppy")) == ["dog barks"]
    assert searcher.fault == "no network"
    await searcher.close()


@pytest.mark.slow
async def test_the_real_embedder_finds_english_words_for_a_chinese_question(store):
    await require_model(MULTILINGUAL)
    said = ["The plumber comes on Friday", "I am allergic to peanuts", "Our flight leaves from gate 12"]
    for place, text in enumerate([*said, *(f"Note {n} on the garden" for n in range(20))]):
        say(store, ANN, text, lane=f"chat{place}")
    searcher = make_searcher(MemoryConfig(), store, None, "zh")
    try:
        await searcher.catch_up()
        asked = ("水管工什么时候来？", "我对什么过敏？", "我们的航班在哪个登机口？")
        assert [texts(await searcher.messages(Audience(ANN), one, 1)) for one in asked] == [[s] for s in said]
    finally:
        await searcher.close()
