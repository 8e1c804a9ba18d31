import json

import pytest

from agent.models.tokens import estimate_tokens
from bot.features.search.recall import Recall
from memory import sessions
from memory.knowledge import facts
from memory.knowledge.facts import Fact
from memory.scopes import OPERATOR
from memory.sessions import Summary
from tests.local_models import E5, require_model
from tests.memory.search import household
from tests.memory.search.helpers import say
from tests.servers.model import Reply, last_text
from tests.support import until


def notes(house):
    """What was recalled for the last message."""
    return last_text(house.model.requests[-1]).partition("<notes>\n")[2].partition("\n</notes>")[0]


def scope_of(house, name):
    return house.query("select scope from accounts where lower(name) = :name", name=name)[0][0]


async def searched(house, name, room=None, **arguments):
    house.model.script(Reply(calls=[("session_search", arguments)]), Reply("Done."))
    await house.ask(name, "Look it up", room=room)
    return last_text(house.model.requests[-1])


@pytest.mark.parametrize(
    "question", ["What is my dog called?", "what's my dog's name", "Which breed is my dog?"]
)
async def test_what_was_told_is_recalled_in_a_new_session_after_a_restart(house, question):
    house.model.script(Reply("What a good name for a dog!"))
    async with house.app():
        await house.ask("ben", "my dog is called Biscuit")
    async with house.app():
        await house.ask("ben", "/new")
        await house.ask("ben", question)
        assert "said: my dog is called Biscuit" in notes(house)
        assert "my dog is called Biscuit" in await house.ask("ben", "/search biscuit")
    noted = house.query("select source, source_id, author from provenance where part = 'notes'")
    assert ("messages", 1, scope_of(house, "ben")) in noted


async def test_nothing_is_recalled_that_the_model_already_sees(house):
    async with house.app() as app:
        await house.ask("ben", "my dog is called Biscuit")
        await house.ask("ben", "What is my dog called?")
        assert notes(house) == ""
        await app.store.write(sessions.set_summary, 1, Summary(text="Pets.", head=0, covers=4))
        await house.ask("ben", "What is my dog called?")
        assert "Biscuit" in notes(house)
        await house.ask("ben", "So my dog is called what?")
        assert notes(house) == ""


async def test_a_fact_is_recalled_unless_it_is_pinned(house):
    house.config["memory"]["notes_chars"] = 30
    async with house.app() as app:
        await house.ask("ben", "hello")
        for text in "The stopcock is behind the washing machine", "The bins go out on Tuesday":
            await app.store.write(facts.add, Fact(scope=scope_of(house, "ben"), text=text))
        await house.ask("ben", "/new")
        await house.ask("ben", "Where is the stopcock, and when do the bins go out?")
        assert notes(house) == "- The stopcock is behind the washing machine"
        assert "Fact #2: The bins go out" in await searched(house, "ben", query="bins")


async def test_recall_keeps_to_its_budget_and_shows_the_part_that_matters(house):
    house.config["memory"]["recall_tokens"] = 120
    async with house.app() as app:
        await house.ask("ben", "hello")
        for word in "plums", "figs", "pears":
            say(
                app.store,
                scope_of(house, "ben"),
                f"{'waffle ' * 500}my orchard has {word}. {'piffle ' * 500}",
                lane=word,
            )
        await house.ask("ben", "What is in my orchard?")
    assert "my orchard has" in notes(house)
    assert estimate_tokens(notes(house)) <= 120


@pytest.mark.parametrize("extra", [0, 1])
async def test_recall_brings_up_to_four_facts_and_three_exchanges(house, extra):
    house.config["memory"]["notes_chars"] = 0
    fruits = ["plums", "figs", "pears", "quinces", "medlars"]
    async with house.app() as app:
        await house.ask("ben", "hello")
        scope = scope_of(house, "ben")
        for fruit in fruits[: 4 + extra]:
            await app.store.write(facts.add, Fact(scope=scope, text=f"The orchard grows {fruit}"))
        for fruit in fruits[: 3 + extra]:
            say(app.store, scope, f"my orchard has {fruit}", lane=fruit)
        await house.ask("ben", "What is in my orchard?")
    assert (notes(house).count("grows"), notes(house).count("said:")) == (4, 3)


async def recalled_in_household(house, app, questions):
    """The notes for each question, each asked as if for the first time."""
    found = {}
    recall = next(one for one in app.agent.recallers if isinstance(one, Recall))

    async def spy(context, text):
        for question in questions:
            recalled = await recall(context, question)
            found[question] = recalled.text if recalled else ""

    app.agent.recallers.append(spy)
    await house.ask("ben", "hi")
    return found


def answered(found, questions):
    answers = dict(line.split("|")[::2] for line in household.CHATS.splitlines() if "|" in line)
    return sum(answers[label] in found[question] for question, label in questions.items())


@pytest.mark.parametrize("embedder", ["none", "e5-small-v2"])
async def test_recall_brings_answers_and_nothing_for_unrelated_messages(house, embedder, monkeypatch):
    house.config["memory"]["embedder"] = embedder
    if embedder != "none":
        await require_model(E5)
        # A busy machine must not make it do without the embedder.
        for module in "bot.features.search.recall", "memory.search.searcher", "memory.search.embedding":
            monkeypatch.setattr(f"{module}.RECALL_TIMEOUT", 60)
        monkeypatch.setattr("memory.search.embedding.BURST_SECONDS", 0)
    async with house.app() as app:
        await house.ask("ben", "hello")
        household.load(app.store, scope_of(house, "ben"))
        await app.searcher.catch_up()
        found = await recalled_in_household(
            house, app, [*household.PLAIN, *household.REWORDED, *household.UNRELATED]
        )
    assert answered(found, household.PLAIN) >= 22
    assert answered(found, household.REWORDED) >= (0 if embedder == "none" else 5)
    assert sum(bool(found[question]) for question in household.UNRELATED) <= 1


async def test_a_message_gets_its_vector_in_the_background_and_is_recalled_in_other_words(house, monkeypatch):
    await require_model(E5)
    house.config["memory"]["embedder"] = "e5-small-v2"
    monkeypatch.setattr("bot.features.search.recall.RECALL_TIMEOUT", 60)
    async with house.app(services=True):
        await house.ask("ben", "my dog is called Biscuit")
        await until(
            lambda: (
                not house.query("select 1 from search_documents where vector is null and kind = 'message'")
            )
        )
        await house.ask("ben", "/new")
        await house.ask("ben", "What pet do I have?")
        assert "Biscuit" in notes(house)


async def test_a_direct_chat_reaches_no_other_person_and_no_room(house):
    room = await house.room("ann", "ben")
    async with house.app():
        await house.ask("ben", "my locker code is marzipan")
        await house.ask("ben", "/new")
        assert "marzipan" in await searched(house, "ben", query="locker code")
        house.model.requests.clear()
        for name, where in ("ann", None), ("ben", room):
            assert await house.ask(name, "/search locker", room=where) == "Nothing was found."
            await house.ask(name, "What is my locker code?", room=where)
            await searched(house, name, where, query="locker code")
            await searched(house, name, where, query="")
    assert "marzipan" not in json.dumps(house.model.requests)


async def test_from_a_direct_chat_a_person_can_search_their_rooms(house):
    room = await house.room("ann", "ben")
    async with house.app():
        await house.ask("ben", "hello", room=room)
        await house.ask("ann", "the picnic is at *noon* <b>sharp</b>", room=room)
        assert "in a group: the picnic is at *noon* <b>sharp</b>" in await house.ask("ben", "/search picnic")
        assert "in a group] the picnic" in await searched(house, "ben", query="picnic")
        assert await house.ask("cat", "/search picnic") == "Nothing was found."


async def test_the_tool_shows_hits_in_context_and_takes_filters(house):
    async with house.app() as app:
        await house.ask("ben", "hello")
        household.load(app.store, scope_of(house, "ben"))
        assert (await searched(house, "ben", query="radiators")).splitlines()[1:] == [
            "[2025-02-20 12:00 Sam] boiler keeps showing F22 and the radiators are cold",
            "[2025-02-20 12:00 Mynah] F22 usually means low water pressure. Open the filling loop until "
            "the gauge reads 1.5 bar, then reset it.",
        ]
        assert "Nothing" in await searched(house, "ben", query="radiators", sender="Nora")
        listed = await searched(house, "ben", query="", sender="sam", after="2025-08-24", before="2025-08-25")
        assert [line.partition("] ")[2][:9] for line in listed.splitlines()] == ["I stopped", "lent our "]
        assert "not a date" in await searched(house, "ben", query="x", after="last week")


@pytest.mark.slow
async def test_imported_transcripts_are_searched_from_the_command_line(house, tmp_path):
    common = {"conversation": "c", "session": "s", "sender": "Zoë", "time": "2025-03-01T14:30:00+01:00"}
    texts = {"a": "明天下午去北京开会", "b": "use --dry-run \x1b[2J first"}
    file = tmp_path / "chats.jsonl"
    file.write_text("".join(json.dumps(common | {"id": i, "text": text}) + "\n" for i, text in texts.items()))
    assert (await house.cli("import", "transcripts", file)).stdout == "Imported 2 message(s).\n"

    finished = await house.cli("search", "--json", "--limit", "1", "-", stdin="北京\r\n\nzebra\n")
    found, empty, nothing = map(json.loads, finished.stdout.splitlines())
    expected = {"source_id": "a", "sender": "Zoë", "time": "2025-03-01T13:30:00+00:00", "scope": OPERATOR}
    assert found["query"] == "北京"
    assert expected.items() <= found["hits"][0].items()
    assert empty["hits"] == nothing["hits"] == []
    plain = await house.cli("search", "--dry-run")
    assert plain.stdout == "2025-03-01 13:30  scope 2  Zoë: use --dry-run \\x1b[2J first\n"

    file.write_text(json.dumps(common | {"id": "c", "text": "new"}) + "\n{\n")
    refused = await house.cli("import", "transcripts", file)
    assert (refused.status, refused.stderr.count("\n")) == (1, 1)
    assert "line 2" in refused.stderr
    assert house.query("select count(*) from messages") == [(2,)]
