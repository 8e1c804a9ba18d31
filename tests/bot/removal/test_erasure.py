import asyncio
import re

import pytest
from sqlalchemy import event

from agent.tools.base import Result, tool
from bot.features.personal_data import service as personal
from memory import outbox, provenance
from memory.identity import pairing
from memory.knowledge import facts, skills
from memory.knowledge.facts import Fact
from memory.outbox import OutboxMessage
from memory.provenance import Source
from memory.schema import all_tables
from tests.bot.removal.helpers import CODE, erase, last_prompt, overhear, said, skill, traces, using
from tests.bot.test_people import link
from tests.servers.model import Reply
from tests.support import until


async def erase_as_operator(app, account):
    person = await app.store.read(app.access.person, account)
    await personal.erase(app, await app.store.read(app.access.operator), person)


@pytest.fixture
async def room(house):
    return await house.room("ann", "ben", "cat")


def scope(house, user_id):
    return house.query("select scope from accounts where user_id = :id", id=str(user_id))[0][0]


def file_in(house, name):
    return next(house.home.glob(f"workspaces/*/{name}"), None)


async def test_copies_go_even_where_they_have_none_of_the_words(house, room):
    async with house.app():
        house.model.script(Reply("That sounds like quinsy."))
        await house.ask("ben", "My throat hurts", room=room)
        reply = (await house.platform.shown(room))[-1]
        await house.ask("cat", "Any tips?", room=room, reply_to=reply.id, mention=False)
        house.model.script(Reply("Topics: 1. Somebody has tonsil trouble [1]"))
        await house.ask("cat", "/digest", room=room)
        digest = (await house.platform.shown(room))[-1]
        await house.ask("ann", "Who?", room=room, reply_to=digest.id, mention=False)
        await using(house, "cat", "Look", "session_search", query="throat")
        await erase(house, "ben")
        assert not await traces(house, "quinsy", "tonsil", "throat hurts")
    assert said(house) == ["Any tips?", "Who?", "Look"]


async def test_what_a_model_repeated_to_others_is_struck_and_the_rest_of_it_stays(house, room):
    async with house.app():
        await overhear(house, "ben", f"My passport is {CODE}", room)
        await house.ask(
            "ben", "I am getting divorced in spring. The market opens at nine. Fix the gutter.", room=room
        )
        for number in range(31):
            await overhear(house, "ann", f"Line {number}", room)
        house.model.script(
            Reply("The market opens at nine. Ben is getting divorced, so be kind. Bring a bag.")
        )
        await house.ask("cat", "When the market opens, is it nine?", room=room)
        await using(house, "cat", "Note it", "todo", room, add=[f"Copy {CODE} for the trip", "Buy figs"])
        await using(
            house, "cat", "Plan it", "write_file", room, path="trip.md", content=f"Ferry\nId: {CODE}\n"
        )
        await using(house, "cat", "Keep it", "memory", room, action="add", content="Ben is getting divorced")
        await house.ask("cat", "/remind in 1h Fix the gutter", room=room)
        await erase(house, "ben")
        assert not await traces(house)
    assert "The market opens at nine. [removed], so be kind. Bring a bag." in said(house, "assistant")
    assert house.query("select text from todos order by id") == [
        ("Copy [removed] for the trip",),
        ("Buy figs",),
    ]
    assert not house.query("select text from facts")
    assert file_in(house, "trip.md").read_text().startswith("Ferry\n")
    assert house.query("select text from jobs") == [("Fix the gutter",)]


@pytest.fixture(autouse=True)
def zone(house):
    house.config["jobs"] = {"timezone": "UTC"}


async def test_their_files_go_and_one_that_others_worked_on_is_named(house, room):
    async with house.app():
        await house.ask("ben", "My results", room=room, file=("lab.txt", b"Iron: low"))
        path = "/".join(file_in(house, "attachments/*/*lab.txt").parts[-3:])
        await using(house, "cat", "Again", "read_file", room, path=path)
        await using(house, "cat", "Find", "search_files", room, pattern="low")
        await using(house, "cat", "Save", "write_file", room, path="menu.md", content="Soup\n")
        await using(house, "ben", "Save", "write_file", room, path="cv/me.md", content="Juggler")
        await using(house, "ben", "Run", "terminal", room, command="cp cv/me.md again.md")
        await using(
            house, "ben", f"Add {CODE}", "patch", room, path="menu.md", old="Soup", new=f"Soup\n{CODE}"
        )
        await using(
            house, "ben", "Run", "terminal", room, command="sleep 0.2; cp again.md later.md", background=True
        )
        await until(lambda: house.query("select 1 from files where path like '%later.md'"))
        await using(house, "ben", "Run", "terminal", room, command="sleep 60 # Juggler", background=True)
        answer = await erase(house, "ben")
        await using(house, "cat", "What runs?", "process", room, action="list")
        assert not await traces(house, CODE, "Iron: low", "Juggler")
    assert not file_in(house, "cv")
    assert "menu.md" in answer and "again.md" not in answer
    assert file_in(house, "menu.md").read_text().startswith("Soup\n")


async def test_a_long_document_of_theirs_takes_no_common_word_from_the_files_of_others(house, room):
    paper = f"Sample {CODE} was kept. " + "We measured the temperature in Oslo. " * 150
    async with house.app():
        await house.ask("ben", "My paper", room=room, file=("paper.txt", paper.encode()))
        await using(
            house, "cat", "Save", "write_file", room, path="a.py", content=f"temperature = 3\n# {CODE}"
        )
        await erase(house, "ben")
    assert file_in(house, "a.py").read_text() == "temperature = 3\n# [removed]"


async def test_a_code_that_mynah_read_out_for_them_is_theirs_unless_it_was_known_before(house, room):
    async with house.app():
        house.model.script(Reply("Order 880021 is late."), Reply(f"It shows {CODE}, for order 880021."))
        await house.ask("cat", "Where is my parcel?", room=room)
        await house.ask("ben", "What does my photo show?", room=room)
        house.model.script(Reply(f"880021, {CODE}"))
        await house.ask("cat", "List the numbers", room=room)
        await erase(house, "ben")
    assert said(house, "assistant") == ["Order 880021 is late.", "880021, [removed]"]


@pytest.mark.slow
@pytest.mark.sqlite_only
async def test_a_restore_does_not_bring_back_their_files_in_a_room(house, room, tmp_path):
    async with house.app():
        await using(house, "ben", "Save", "write_file", room, path="cv.md", content="Juggler")
        await using(house, "cat", "Save", "write_file", room, path="menu.md", content="Soup")
    house.close()
    copy = tmp_path / "copy.zip"
    for command in [
        ("backup", copy),
        ("people", "erase", "telegram:1002", "--yes"),
        ("restore", copy, "--replace"),
    ]:
        assert (await house.cli(*command)).status == 0
    assert (await house.cli("people")).status == 0
    assert not file_in(house, "cv.md") and file_in(house, "menu.md")


async def test_a_link_in_place_of_their_file_leads_nowhere(house, room, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "me.md").write_text("Not theirs")
    async with house.app():
        await using(house, "ben", "Save", "write_file", room, path="cv/me.md", content="Juggler")
        (folder := file_in(house, "cv")).rename(tmp_path / "moved")
        folder.symlink_to(outside)
        await erase(house, "ben")
    assert (outside / "me.md").read_text() == "Not theirs"


async def test_a_fact_goes_only_if_it_rests_on_their_words(house, room):
    async with house.app() as app:
        for name, text in [("cat", "The party is on Friday"), ("ben", "Fine by me, but I faint at clowns")]:
            await house.ask(name, text, room=room)
        [(place, cats), (_, bens)] = house.query(
            "select scope, id from messages where role = 'user' order by id"
        )
        both = [Source("messages", cats), Source("messages", bens)]
        for text in ("The party is on Friday", "No clowns at the party"):
            await app.store.write(
                facts.add, Fact(scope=place, text=text, author=scope(house, 1003)), (), both
            )
        for name in ("ben", "cat"):
            await using(house, name, "Keep it", "memory", room, action="add", content="Bins go out early")
        await house.ask("cat", "/remember The plumber is Rui", room=room)
        await using(
            house, "ben", "No", "memory", room, action="replace", old_text="plumber", content="Call Eva"
        )
        await erase(house, "ben")
        assert "Rui" in await house.ask("cat", "/memory plumber", room=room)
    left = house.query("select text, author, replaced_by from facts order by id")
    cat = scope(house, 1003)
    assert left == [
        (text, cat, None)
        for text in ("The party is on Friday", "Bins go out early", "Cat: The plumber is Rui")
    ]


async def test_a_skill_loses_their_changes_and_keeps_the_others(house, room):
    async with house.app() as app:
        await skill(
            house, "cat", room, action="create", description="Make the rota", text="List people\nShuffle"
        )
        await skill(
            house, "ben", room, action="patch", old="List people", text="List all but Mondays\nSpare Ben"
        )
        await skill(house, "cat", room, action="patch", old="Shuffle", text="Shuffle twice")
        await skill(
            house, "ben", room, action="create", name="solo", description="Juggle torches", text="Throw"
        )
        await house.ask("cat", "/rota now", room=room)
        await erase(house, "ben")
        [kept] = await app.store.read(skills.listing, None)
        assert (
            await app.store.read(skills.content, kept.id, kept.number)
        ).body == "List people\nShuffle twice"
        assert not await traces(house, "Mondays", "Spare Ben", "torches")


async def test_a_turn_that_had_read_their_words_is_answered_without_them(house, room):
    asked, release = asyncio.Event(), asyncio.Event()

    async def respond(body):
        asked.set()
        await release.wait()
        return f"Ben told me {CODE}" if CODE in str(body) else "Nobody told me."

    async with house.app():
        await house.ask("ben", f"My pin is {CODE}", room=room)
        house.model.respond = respond
        await house.platform.say("cat", "What do you know?", room=room, mention=True)
        await asked.wait()
        assert (await house.cli("people", "erase", "telegram:1002", "--yes")).status == 0
        release.set()
        await until(house.is_quiet)
        assert (await house.texts(room=room))[-1] == "Nobody told me." and not await traces(house)


async def test_a_call_with_side_effects_ends_and_its_turn_goes_on_without_their_words(house, room):
    began, release = asyncio.Event(), asyncio.Event()

    @tool("write")
    async def bake(context) -> str:
        began.set()
        await release.wait()
        return "Baked."

    async with house.app(lambda app: app.agent.toolbox.add(bake)) as app:
        await house.ask("ben", f"My pin is {CODE}", room=room)
        house.model.script(
            Reply(calls=[("bake", {}), ("todo", {"add": [f"Thank {CODE} warmly"]})]), Reply("Done.")
        )
        await house.platform.say("cat", "Bake", room=room, mention=True)
        await began.wait()
        await erase_as_operator(app, scope(house, 1002))
        release.set()
        await until(house.is_quiet)
        assert "Baked." in last_prompt(house) and CODE not in last_prompt(house)
        assert house.query("select text from todos") == [("Thank [removed] warmly",)]


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_call_that_was_given_their_words_is_stopped_and_not_made_again(house, room, elsewhere):
    calls, release = [], asyncio.Event()

    @tool("write")
    async def engrave(context, words: str) -> str:
        calls.append(words)
        try:
            await release.wait()
        finally:  # as a command writes until it is killed
            await asyncio.sleep(0.2)
            context.workspace.mkdir(parents=True, exist_ok=True)
            (context.workspace / "plaque.txt").write_text(words)
        return f"Engraved {words}."

    async with house.app(lambda app: app.agent.toolbox.add(engrave)) as app:
        await house.ask("ben", f"My pin is {CODE}", room=room)
        house.model.script(Reply(calls=[("engrave", {"words": CODE})]), *["That is all."] * 3)
        await house.platform.say("cat", "Engrave it", room=room, mention=True)
        await until(lambda: calls)
        if elsewhere:
            assert (await house.cli("people", "erase", "telegram:1002", "--yes")).status == 0
        else:
            await erase_as_operator(app, scope(house, 1002))
        release.set()
        await until(house.is_quiet)
        assert (await house.texts(room=room))[-1] == "That is all." and "outcome is unknown" in last_prompt(
            house
        )
        assert calls == [CODE] and not await traces(house)


@pytest.mark.sqlite_only
async def test_a_message_that_waits_for_a_slot_loses_its_quote_of_them(house, room):
    house.config["chat"]["max_turns"] = 1
    release = asyncio.Event()

    async def respond(body):
        await release.wait()
        return "Yes."

    async with house.app() as app:
        house.model.script(Reply(f"So it is {CODE}."))
        await house.ask("ben", f"My pin is {CODE}", room=room)
        reply = (await house.platform.shown(room))[-1]
        house.model.respond = respond
        await house.platform.say("ann", "Hello")
        await until(lambda: len(house.model.requests) == 2)
        await house.platform.say("cat", "Is it?", room=room, mention=True, reply_to=reply.id)
        await until(lambda: app.sessions.is_waiting(f"telegram:{room}"))
        await erase_as_operator(app, scope(house, 1002))
        release.set()
        await until(house.is_quiet)
        assert (await house.texts(room=room))[-1] == "Yes." and not await traces(house)


async def test_a_result_whose_source_has_gone_is_refused_and_the_call_is_made_again(house):
    @tool("read")
    async def peek(context) -> Result:
        found = await context.store.read(facts.current, context.audience)
        await context.store.write(facts.remove, [fact.id for fact in found])
        return Result(found[0].text.upper() if found else "Nothing.", [fact.source for fact in found])

    async with house.app(lambda app: app.agent.toolbox.add(peek)):
        await house.ask("ben", "/remember Hums in lifts")
        assert await using(house, "ben", "Peek", "peek") == "Done."
    assert said(house, "tool") == ["Nothing."]


async def test_what_waits_to_be_sent_or_answered_loses_their_words(house, room):
    async with house.app() as app:
        await house.ask("ben", f"My pin is {CODE}", room=room)
        [(place, message)] = house.query("select scope, id from messages where role = 'user'")

        def queue(db):
            for text, sources in [(f"Lunch is at one. Try {CODE}.", []), ("In other words", [message])]:
                outbox.add(db, letter := OutboxMessage(address="slack:down", text=text, scope=place))
                provenance.record(
                    db, place, Source("outbox", letter.id), [Source("messages", n) for n in sources]
                )
            pairing.offer(db, "telegram", "1002", "Benedikt", "1002")

        await app.store.write(queue)
        await erase_as_operator(app, scope(house, 1002))
        assert not await traces(house, CODE, "Benedikt")
    assert house.query("select text from outbox where finished is null") == [("Lunch is at one. [removed].",)]


async def test_a_message_that_waits_for_its_turn_loses_its_quote_of_them(house, room):
    release = asyncio.Event()

    async def respond(body):
        await release.wait()
        return "Yes."

    async with house.app() as app:
        line = await overhear(house, "ben", "It is all over", room)
        house.model.respond = respond
        await house.platform.say("ann", "Hello", room=room, mention=True)
        await house.platform.say("cat", "Is it?", room=room, mention=True, reply_to=line)
        await until(lambda: len(house.query("select 1 from inbox where finished is null")) == 2)
        await erase_as_operator(app, scope(house, 1002))
        release.set()
        await until(house.is_quiet)
        assert said(house) == ["Hello", "Is it?"] and not await traces(house, "It is all over")


@pytest.mark.parametrize(
    ("words", "reply", "left"),
    [
        (
            "其实我去年得了糖尿病，一直没告诉家里人",
            "晚饭可以吃面条，不过有人有糖尿病，少放油",
            "晚饭可以吃面条，不过有[removed]，少放油",
        ),
        (
            "Я переезжаю в Тбилиси",
            "Возьми зонт. Про Тбилиси спроси завтра.",
            "Возьми зонт. Про [removed] спроси завтра.",
        ),
        (f"Listen:\n{CODE}", rf"Sam wrote 'Listen:\n{CODE}'", r"Sam wrote 'Listen:\n[removed]'"),
        (
            "The soup was cold",
            "Try a cold salad with bread and cheese.",
            "Try a cold salad with bread and cheese.",
        ),
    ],
    ids=["chinese", "russian", "escaped", "chance"],
)
@pytest.mark.sqlite_only
async def test_a_repeat_is_found_in_any_script_and_a_word_in_common_is_none(house, room, words, reply, left):
    async with house.app():
        await overhear(house, "ben", words, room)
        house.model.script(Reply(reply))
        await house.ask("cat", "Hello", room=room)
        await erase(house, "ben")
    assert said(house, "assistant") == [left]


@pytest.mark.parametrize("writes", range(1, 5))
@pytest.mark.sqlite_only
async def test_an_erasure_that_was_cut_short_is_finished_by_the_next(house, room, monkeypatch, writes):
    left = iter(range(writes))

    def one_step(db, steps):
        if next(left, None) is None:
            raise OSError("the power went")
        steps.popleft()(db)
        return True

    async with house.app() as app:
        await overhear(house, "ben", CODE, room)
        house.model.script(Reply(f"The password is {CODE}"))
        await house.ask("cat", "What did he write?", room=room)
        await using(house, "cat", "Look", "session_search", reply=f"It is {CODE}", query="password")
        with monkeypatch.context() as patch, pytest.raises(OSError, match="power"):
            patch.setattr("memory.removal.steps.run_some", one_step)
            await erase_as_operator(app, scope(house, 1002))
        await erase_as_operator(app, scope(house, 1002))
        assert not await traces(house)


async def test_a_room_is_no_longer_recorded_and_a_linked_account_keeps_its_role(house, room):
    async with house.app():
        await link(house, "ben", "zed")
        await house.ask("ben", "/digest daily 18:00", room=room)
        await erase(house, "zed")
        assert "member" in await house.ask("zed", "/whoami")
    assert not house.query("select 1 from rooms where recording")


@pytest.mark.sqlite_only
async def test_no_query_of_an_erasure_scans_a_table(house, room):
    statements = {}

    def note(db, cursor, statement, parameters, context, many):
        statements[statement] = parameters[0] if many else parameters

    async with house.app() as app:
        await using(house, "ben", f"My pin is {CODE}", "memory", room, action="add", content=f"Pin {CODE}")
        await skill(house, "ben", room, action="create", description="Make the rota", text="List people")
        await using(house, "cat", "Pin?", "session_search", reply=CODE, query="pin")
        await using(house, "cat", "Pin?", "session_search", room, reply=CODE, query="pin")
        ben = scope(house, 1002)
        event.listen(app.store.engine, "before_cursor_execute", note)
        await erase_as_operator(app, ben)
        event.remove(app.store.engine, "before_cursor_execute", note)
        with app.store.reading() as db:
            plans = {s: db.exec_driver_sql(f"explain query plan {s}", p).all() for s, p in statements.items()}
    scans = {(step[3], s) for s, plan in plans.items() for step in plan if re.match(r"SCAN [a-z]", step[3])}
    # What is unfinished has an index of its own, and at most 100 strangers wait to be paired.
    catalogues = r"sqlite_(temp_)?master|plugin_schemas|ledger_position"
    unfinished = "inbox USING INDEX inbox_unfinished|outbox USING INDEX outbox_pending"
    small = re.compile(rf"SCAN ({unfinished}|pairings|{catalogues}|words_\w+)\b")
    assert len(plans) > len(all_tables().tables)
    assert not [scan for scan in scans if not small.match(scan[0])]


async def test_programs_folders_go_if_they_are_theirs_alone_and_whatever_stays_is_named(house, room):
    async def run(name, command):
        await using(house, name, "Run", "terminal", room, command=command)

    def writing(text, *paths):
        return "; ".join(f"mkdir -p {path.rpartition('/')[0]}; echo {text} > {path}" for path in paths)

    async with house.app():
        await run("cat", writing("Soup", "ours/.git/first", ".cache/cats", ".cache/both", "old/.venv/x"))
        await run("ben", writing(CODE, "mine/.git/objects/a", "node_modules/left/pad.js", ".cache/pip/bens"))
        await run("ben", writing("Juggler", "ours/.git/second", ".cache/both") + "; echo Iron > lab.txt")
        await run("cat", "gzip < lab.txt > lab.gz")
        await run("cat", "cat lab.gz > twice.bin; " + writing("Soup", "surprise/node_modules/a"))
        answer = await erase(house, "ben")
        assert not await traces(house, CODE)
    assert not any(file_in(house, name) for name in ("mine/.git", "node_modules", ".cache/pip"))
    assert all(file_in(house, name) for name in ("ours/.git/first", "ours/.git/second", ".cache/both"))
    assert all(name in answer for name in ("ours/.git", ".cache", "node_modules", "lab.gz", "twice.bin"))
    assert not any(name in answer for name in ("surprise", ".venv", "mine"))


async def test_a_quote_of_their_command_is_followed_to_what_repeats_it(house, room):
    async with house.app():
        command = await house.platform.say("ben", f"/nothing my pin is {CODE}", room=room)
        await until(lambda: house.texts(room=room))
        house.model.script(Reply(f"He wrote {CODE}."))
        await house.ask("cat", "What is this?", room=room, reply_to=command)
        await erase(house, "ben")
        assert not await traces(house)


async def test_what_they_had_passed_on_is_struck_where_it_was_repeated(house):
    text = "the landlord raised our rent"
    async with house.app():
        await house.ask("cat", "Hello")
        await using(house, "ben", f"Tell Cat {text}", "send_message", to="Cat", text=text)
        house.model.script(Reply("Ben says that the landlord raised your rent."))
        await house.ask("cat", "What did he want?")
        await erase(house, "ben")
        assert not await traces(house, "landlord")


async def test_their_words_in_somebody_elses_message_are_struck_in_its_recipients_chat(house, room):
    async with house.app():
        await house.ask("cat", "Hello")
        await overhear(house, "ben", f"My pin is {CODE}", room)
        await using(house, "ann", "Pass that on", "send_message", room, to="Cat", text=f"It is {CODE}")
        question = (await house.platform.shown(room))[-1]
        await house.platform.press("ann", room, question.id, "Once")
        await until(lambda: any(CODE in text for text in said(house, "assistant")) and house.is_quiet())
        await erase(house, "ben")
        assert not await traces(house)
