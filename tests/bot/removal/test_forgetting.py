import asyncio
import json
import re
import time
from contextlib import suppress

import pytest
import time_machine

from agent import removing
from memory import transcripts
from memory.provenance import Source
from memory.removal.plan import BLANK
from memory.transcripts import Entry
from tests.bot.removal.helpers import CODE, last_prompt, overhear, said, skill, traces, using
from tests.bot.test_people import link, press
from tests.bot.web.conftest import serving
from tests.servers.model import Reply
from tests.support import until


async def keep(house, text, fact, name="ben", room=None, reply="Noted."):
    await using(house, name, text, "memory", room, reply, action="add", target="user", content=fact)


@pytest.mark.parametrize(
    ("text", "fact", "left"),
    [
        (
            "Book the 9:40 train. I need a gluten-free meal.",
            "Needs gluten-free meals",
            "Book the 9:40 train. [removed].",
        ),
        (
            "Find a hotel in Graz and note that I snore loudly",
            "Snores loudly",
            "Find a hotel in Graz and note that I [removed]",
        ),
        (
            "I own a dog. Her name is Pip. Any walks nearby?",
            "Owns a dog named Pip",
            "[removed]. [removed]. Any walks nearby?",
        ),
        (
            "I live in Bonn, but my aunt lives in Bonn too",
            "Lives in Bonn",
            "[removed], but my aunt lives in Bonn too",
        ),
        ("I never touch meat", "Is vegetarian", "[removed]"),
        ("帮我订一张去上海的票。我对花生过敏。", "对花生过敏", "帮我订一张去上海的票。[removed]。"),
        ("明日の予定を教えて。私は糖尿病です。", "糖尿病である", "明日の予定を教えて。[removed]。"),
        ("Закажи такси. У меня аллергия на орехи.", "Аллергия на орехи", "Закажи такси. У меня [removed]."),
        ("Zamów taksówkę. Mieszkam w Warszawie.", "Mieszka w: Warszawa", "Zamów taksówkę. [removed]."),
        ("احجز لي سيارة، عندي حساسية الفول", "حساسية الفول", "احجز لي سيارة، عندي [removed]"),
        ("टैक्सी बुलाओ। मुझे मधुमेह है।", "मधुमेह है", "टैक्सी बुलाओ। मुझे [removed]।"),
        ("ช่วยจองรถ ฉันแพ้กุ้ง", "แพ้กุ้ง", "ช่วยจองรถ ฉัน[removed]"),
    ],
)
@pytest.mark.sqlite_only
async def test_only_the_words_that_state_it_leave_its_source(house, text, fact, left):
    async with house.app():
        await keep(house, text, fact)
        await house.ask("ben", "/forget 1")
        assert said(house) == [left]
        assert not await traces(house, fact)


async def test_it_leaves_every_copy_and_the_database_files(house):
    room = await house.room("ann", "ben")
    async with house.app():
        first = await house.platform.say("ben", f"The safe opens with {CODE}")
        await keep(house, f"Order toner. Remember, the safe opens with {CODE}", f"The safe opens with {CODE}")
        house.model.script(Reply(f"Yes, {CODE} is hard to guess. The toner comes on Friday."))
        await house.ask("ben", "Is that good enough?", reply_to=first)
        house.model.script(Reply("Topics: 1. A combination for the strongbox [1]"))
        await house.ask("ben", "/digest")
        await house.ask("ben", "/new")
        await using(
            house, "ben", "What opens the safe?", "session_search", reply=f"It is {CODE}.", query="safe"
        )
        await using(house, "ben", "Look it up", "read_file", path=f"{CODE}.txt")
        await house.ask("ben", "The safe is in the cellar", room=room)
        assert await traces(house)
        answer = await house.ask("ben", f"/forget {CODE}")
        assert "Forgotten" in answer and re.findall(r"\d\. (.+: .+)", answer) == ["reply: safe"]  # its search
        assert not await traces(house, CODE, "strongbox")
        assert "Order toner" in await house.ask("ben", "/search toner")
        assert "toner comes on Friday" in await house.ask("ben", "/search toner Friday")
        assert "The safe is in the cellar" in said(house)


async def test_what_only_resembles_it_is_shown_and_goes_only_when_asked(house):
    async with house.app():
        await house.ask("ben", "/remember I work at Volta")
        house.model.script(Reply("Since your brother works at Volta, ask him on Monday."))
        await house.ask("ben", "My brother works at Volta. Whom can I ask for a tour?")
        await using(house, "ben", "List it", "todo", add=["Tell the bank that I work at Volta"])
        await skill(house, "ben", None, action="create", description="Sign mail", text="Say: I work at Volta")
        await using(
            house, "ben", "Save it", "write_file", path="bio.md", content="Hello.\nI work at Volta.\n"
        )
        answer = await house.ask("ben", "/forget 1")
        listed = dict(re.findall(r"(\d)\. (message|to-do|skill rota|file bio.md)", answer))
        assert sorted(listed.values()) == ["file bio.md", "message", "skill rota", "to-do"]
        assert "Since your brother works at Volta, ask him on Monday." in said(house, "assistant")
        assert "somebody else" in await house.ask("cat", "/forget also 1")
        assert "no match 9" in await house.ask("ben", "/forget also 1 9")

        others = " ".join(number for number, what in listed.items() if what != "message")
        assert "brother" in await house.ask("ben", f"/forget also 1 {others}")
        assert next(house.home.glob("workspaces/*/bio.md")).read_text() == "Hello.\n[removed].\n"
        assert "My brother works at Volta" in said(house)[0]
        await press(house, "ben", "Remove all")
        assert not await traces(house, "Volta")
        assert "Whom can I ask for a tour?" in said(house)[0]
        assert "gone already" in await house.ask("ben", "/forget also 1")


@pytest.mark.parametrize(
    ("fact", "text", "left"),
    [
        ("I live in Bonn", "Plan a route given that I live in Bonn", "Plan a route given that I [removed]"),
        ("Locker code 4711", "Print a label with locker code 4711", "Print a label with [removed]"),
        ("Lives in Bonn", "She lives in Bonn", "She lives in Bonn"),
        ("Locker code 4711", "The locker code is 9000", "The locker code is 9000"),
        ("我住在北京", "我姐姐住在北京", "我姐姐住在北京"),
    ],
)
@pytest.mark.sqlite_only
async def test_a_message_that_is_no_source_changes_only_if_it_says_the_same(house, fact, text, left):
    async with house.app():
        await house.ask("ben", text)
        await house.ask("ben", f"/remember {fact}")
        await house.ask("ben", "/forget 1")
    assert said(house) == [left]


@pytest.mark.parametrize(
    ("fact", "words", "reply"),
    [
        ("Is pregnant, due in July", "pregnant", "Since you are pregnant, skip raw fish."),
        ("Is pregnant, due in July", "1", "During pregnancy, skip raw fish."),
        ("Has HIV and sees the clinic monthly", "clinic", "Because you have HIV, ask a doctor."),
        ("Ist schwanger, Termin im Juli", "schwanger", "In der Schwangerschaft lieber keinen Fisch."),
        ("うつ病である", "うつ病", "うつ病の影響かもしれません。"),
        ("당뇨병이 있음", "당뇨병", "당뇨병 때문에 조금만 드세요."),
        ("مصاب بالسكري", "السكري", "بسبب السكري، تجنب الحلويات."),
        ("Dentist is Dr Weber", "dentist", "Buy the Weber Kettle 57."),
        ("Dentist is Dr Weber", "dentist", "Max Weber."),
        ("Is allergic to Ibuprofen", "allergic", "Pack Ibuprofen syrup for the children."),
        ("Leo is allergic to peanuts", "Leo", "Leo and Mia are allergic to peanuts."),
        ("Leo is allergic to peanuts", "Leo", "Mia and Leo are allergic to peanuts."),
        ("Leo is allergic to raw peanuts", "Leo", "Mia is allergic to raw peanuts."),
    ],
)
@pytest.mark.sqlite_only
async def test_a_reply_that_may_or_may_not_tell_it_is_shown_and_goes_when_asked(house, fact, words, reply):
    async with house.app():
        await house.ask("ben", f"/remember {fact}")
        house.model.script(reply, "The bus leaves in July.")
        await house.ask("ben", "What now?")
        await house.ask("ben", "And then?")
        answer = await house.ask("ben", f"/forget {words}")
        assert "1. reply" in answer and "bus" not in answer
        assert said(house, "assistant")[0] == reply
        await press(house, "ben", "Remove all")
    assert "[removed]" in said(house, "assistant")[0] and "[removed]" not in said(house, "assistant")[1]


@pytest.mark.sqlite_only
async def test_a_name_goes_unasked_from_the_answer_to_a_question_about_the_fact(house):
    async with house.app():
        await house.ask("ben", "/remember Dentist is Dr Weber")
        house.model.script("Ring Weber before noon.")
        await house.ask("ben", "When is my dentist in?")
        assert "my dentist" in await house.ask("ben", "/forget dentist")
    assert said(house, "assistant") == ["Ring [removed] before noon."]


@pytest.mark.sqlite_only
async def test_of_another_persons_turn_only_the_reply_is_shown(house):
    room = await house.room("ann", "ben")
    async with house.app():
        await house.ask("ben", "/remember I am pregnant, due in July", room=room)
        await using(
            house, "ann", "Menu?", "read_file", room, "No sushi while pregnant.", path="pregnant vault"
        )
        answer = await house.ask("ben", "/forget pregnant", room=room)
    assert "No sushi" in answer and "vault" not in answer


async def test_another_persons_message_and_the_reply_to_it_stay(house):
    room = await house.room("ann", "ben", "cat")
    async with house.app():
        house.model.script(Reply("So the retreat is in Lugano."))
        await house.ask("ann", "The retreat is in Lugano", room=room)
        await overhear(house, "cat", "The retreat is in Lugano", room)
        await overhear(house, "ben", "The retreat is in Lugano", room)
        await house.ask("ben", "/remember The retreat is in Lugano", room=room)
        assert "in 2 places" in await house.ask("ben", "/forget Lugano", room=room)
    assert (said(house), said(house, "assistant")) == (
        ["The retreat is in Lugano"],
        ["So the retreat is in Lugano."],
    )
    assert house.query("select text from room_lines order by id") == [
        ("The retreat is in Lugano",),
        ("[removed]",),
    ]


async def test_it_leaves_the_searches_of_other_chats(house):
    room = await house.room("ben", "cat")
    async with house.app():
        await house.ask("cat", "Hello", room=room)
        await keep(house, f"The shed code is {CODE}", f"The shed code is {CODE}", room=room)
        await using(
            house, "cat", "Shed?", "session_search", reply=f"Ben said that it is {CODE}.", query="shed"
        )
        await house.ask("ben", "/forget shed", room=room)
        assert not await traces(house)


async def test_a_shared_fact_leaves_the_replies_that_repeated_it_and_shows_nobodys_words(house):
    async with house.app():
        await house.ask("ann", f"/share The door code is {CODE}")
        house.model.script(Reply(f"Type {CODE}, then push."), Reply("Good."))
        await house.ask("ben", "How do I get in?")
        await house.ask("cat", f"My diary says {CODE}")
        answer = await house.ask("ann", "/forget door")
    assert "diary" not in answer and "place(s)" not in answer
    assert said(house, "assistant")[0].endswith(", then push.") and CODE not in said(house, "assistant")[0]
    assert said(house)[-1] == f"My diary says {CODE}"


async def test_an_admin_is_shown_a_shared_fact_that_says_the_same(house):
    async with house.app():
        await house.ask("ann", f"/share The door code is {CODE}")
        await house.ask("ann", f"/remember The cellar opens with {CODE}")
        assert "door code" in await house.ask("ann", "/forget cellar")
        await press(house, "ann", "Remove all")
        assert not await traces(house)


@pytest.mark.parametrize("writes", range(2, 9))
async def test_a_crash_at_any_write_neither_loses_the_request_nor_the_question(house, writes):
    async with house.app() as app:
        await keep(house, f"My policy number is {CODE}", f"Policy number is {CODE}")
        await using(house, "ben", "List it", "todo", add=[f"Renew policy {CODE} in May"])
        before = len(await house.texts("ben"))
        write = app.store.write
        made = []

        def dying(*arguments, **options):
            made.append(arguments)
            if len(made) > writes:
                raise asyncio.CancelledError
            return write(*arguments, **options)

        app.store.write = app.store.write_unsynced = dying
        await house.platform.say("ben", f"/forget {CODE}")
        await until(lambda: len(made) > writes)
        with suppress(asyncio.CancelledError):
            await app.sessions.stop(0)
    async with house.app():
        await until(house.is_quiet)
        answer, *others = (await house.texts("ben"))[before:]
        assert answer.startswith("Forgotten") and "in May" in answer
        assert all("may be a repeat" in other for other in others)
        await press(house, "ben", "Remove all")
        assert not await traces(house)


async def test_the_tool_does_the_same_within_its_own_turn(house):
    async with house.app():
        await keep(house, f"My policy number is {CODE}", f"Policy number is {CODE}")
        await using(house, "ben", "List it", "todo", add=["Renew the car"])
        await using(
            house,
            "ben",
            f"Forget my policy {CODE}, and find a cheaper policy",
            "memory",
            action="remove",
            old_text=CODE,
        )
        assert CODE not in last_prompt(house) and "find a cheaper policy" in last_prompt(house)
        assert not await traces(house)


async def test_the_tool_shows_the_user_what_else_matches(house):
    async with house.app():
        await house.ask("ben", f"/remember Policy number is {CODE}")
        await using(house, "ben", "List it", "todo", add=[f"Renew {CODE}"])
        assert "to-do #1" in await using(
            house, "ben", "Forget it", "memory", action="remove", old_text="policy"
        )
        await press(house, "ben", "Remove all")
        assert not await traces(house)


async def test_the_shell_does_the_same_on_every_linked_account(house):
    async with house.app():
        await link(house, "ben", "cat")
        await house.ask("cat", f"My policy number is {CODE}")
        await keep(house, f"My policy number is {CODE}", f"Policy number is {CODE}")
        await using(house, "ben", "List it", "todo", add=[f"Renew {CODE} in May"])
    shown = (await house.cli("memory", "forget", 1)).stdout
    assert "--also 1" in shown and f"to-do #1: Renew {CODE} in May" in shown
    assert (await house.cli("memory", "forget", "--also", 1)).status == 0
    assert not await traces(house)
    assert house.query("select text from todos") == [("Renew [removed] in May",)]


@pytest.mark.sqlite_only
async def test_the_dashboard_does_the_same(house):
    async with serving(house) as web:
        await keep(house, f"My policy number is {CODE}", f"Policy number is {CODE}")
        await using(house, "ben", "List it", "todo", add=[f"Renew <b>{CODE}", f"Pay {CODE}"])
        await web.sign_in()
        question = (await web.http.post("/memory/1/forget")).json()["location"]
        assert f"Renew &lt;b&gt;{CODE}" in (await web.http.get(question)).text
        question = (await web.http.post(f"{question}/1")).json()["location"]
        assert "Renew" not in (await web.http.get(question)).text
        assert (await web.http.post(question)).json()["location"] == "/memory"
        assert not await traces(house)


async def test_a_copy_that_is_stored_while_the_plan_is_made_goes_too(house, monkeypatch):
    write = removing.write

    async def write_after_a_copy(store, steps):
        monkeypatch.setattr(removing, "write", write)
        [(scope, session, source)] = house.query(
            "select scope, session, id from messages where role = 'user'"
        )
        copy = Entry(role="tool", text="In other words", searchable=False).made_from(
            [Source("messages", source)]
        )
        await store.write(transcripts.append, scope, session, [copy])
        await write(store, steps)

    async with house.app():
        await keep(house, f"My policy number is {CODE}", f"Policy number is {CODE}")
        monkeypatch.setattr(removing, "write", write_after_a_copy)
        await house.ask("ben", "/forget policy")
    assert said(house, "tool") == ["Saved.", BLANK]


async def test_a_summary_and_signed_reasoning_do_not_keep_it(house):
    async with house.app() as app:
        await keep(house, f"My policy number is {CODE}", f"Policy number is {CODE}")
        summary = json.dumps({"text": "The insurer knows them as ninety-one", "head": 0, "covers": 4})
        thought = json.dumps({"opaque": {"thinking": f"They said {CODE}"}})
        await app.store.write(lambda db: db.exec_driver_sql(f"update sessions set summary = '{summary}'"))
        await app.store.write(
            lambda db: db.exec_driver_sql(f"update messages set detail = '{thought}' where id = 4")
        )
        await house.ask("ben", "/forget policy")
        assert not await traces(house, CODE, "ninety-one")


async def test_a_match_that_is_removed_takes_the_earlier_replies_that_were_left_for_it(house):
    async with house.app():
        with time_machine.travel(time.time() - 3600):
            await keep(house, f"My policy number is {CODE}", f"Policy number is {CODE}")
            house.model.script(f"{CODE} covers the tractor")
            await house.ask("ben", "What does it cover?")
        await using(house, "ben", "Note that", "todo", add=[f"Renew {CODE} for the tractor"])
        assert "to-do" in await house.ask("ben", "/forget 1")
        await press(house, "ben", "Remove all")
        assert not await traces(house)


async def test_a_reply_is_not_left_for_a_match_that_has_less_of_the_fact(house):
    async with house.app():
        await keep(house, f"My policies are {CODE} and zz1234y", f"Policies are {CODE} and zz1234y")
        await using(house, "ben", "Note the second", "todo", add=["Renew zz1234y for the tractor"])
        house.model.script(f"{CODE} and zz1234y cover the tractor")
        await house.ask("ben", "What do they cover?")
        assert "Renew zz1234y" in await house.ask("ben", "/forget 1")
        assert not await traces(house)


async def test_words_are_struck_from_files_in_any_encoding_which_they_keep(house):
    fact, other = "王小雨的保险箱密码是梨子七号", "明天下午三点去深圳开会，记得带上电脑和合同。\r\n" * 3
    forms = {
        "gbk": lambda line: f"{line}\r\n{other}".encode("gbk"),
        "wide": lambda line: f"\ufeff{line}\r\n{other}".encode("utf-16-be"),
        "mixed": lambda line: other.encode("gbk") + f"{line}\n".encode(),
    }
    async with house.app():
        await keep(house, f"记住：{fact}", fact)
        await using(house, "ben", "Save it", "write_file", path="a.txt", content="Hello.")
        folder = next(house.home.glob("workspaces/*/a.txt")).parent
        for name, form in forms.items():
            (folder / name).write_bytes(form(fact))
        await house.ask("ben", "/forget 1")
        await press(house, "ben", "Remove all")
    for name, form in forms.items():
        assert (folder / name).read_bytes() == form("[removed]"), name
