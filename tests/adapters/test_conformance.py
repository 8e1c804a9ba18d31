"""The same behaviours on every platform: a real `mynah serve`, the real libraries, real sockets.

The tests of one platform share a process, so each looks only at the messages that it caused. What a
platform lacks is said by its server, so an adapter cannot excuse itself.
"""

import asyncio
import re

import pytest
import pytest_asyncio

from adapters.registry import built_in
from memory.ledger import REPEAT_NOTE
from tests.adapters.hosting import opened
from tests.adapters.stage import Stage, choose, labels, words
from tests.harness import House
from tests.servers.channels import OTHERS, server_of
from tests.servers.model import ModelServer
from tests.servers.platforms import SERVERS
from tests.support import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

PLUGIN = """
import os
from bot.gateway.stream import ReplyStream
from bot.gateway.turns import Reply

async def offer(call):
    return Reply("Which one?", buttons=[("Tea", "/echo tea"), ("Coffee", "/echo coffee")])

async def echo(call):
    return f"{call.envelope.sender.name} says {call.argument}"

async def tick(call):
    left = call.argument.split()
    buttons = [(f"Tick {one}", "/tick " + call.argument.replace(one, "")) for one in left]
    return Reply(f"Left: {', '.join(left) or 'nothing'}", buttons, in_place=True)

async def paper(call):
    (call.app.home / "paper.txt").write_bytes(b"on paper")
    return Reply("Here it is.", file="paper.txt")

def install(app):
    for handler in (offer, echo, tick, paper):
        app.commands.add(handler.__name__, "For tests", handler)

    async def keep_or_die(stream, preview_id, keep=ReplyStream._keep):
        if (app.home / "doomed").exists():
            os._exit(9)
        await keep(stream, preview_id)

    ReplyStream._keep = keep_or_die
"""
LITERALS = "max_retry_count, a <widget>, R&D, 2 * 3, 你好 🦜"
WORDS = " ".join(f"word{number}" for number in range(40))


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=[*SERVERS, *OTHERS])
async def served(request, tmp_path_factory):
    async with ModelServer() as model, server_of(request.param)() as server:
        house = await House(tmp_path_factory.mktemp(server.name) / "home", model, server).admit()
        (house.home / "plugins").mkdir()
        (house.home / "plugins/conformance.py").write_text(PLUGIN)
        stage = Stage(house)
        # A room for each test, so that none waits for the allowance that another has spent.
        stage.rooms = [await house.room("ann", "ben") for _ in range(10 if server.has_rooms else 0)]
        async with house.serve():
            await until(lambda: "is receiving" in house.log)
            yield stage


@pytest.fixture
def stage(served):
    yield served
    violations, served.server.violations[:] = list(served.server.violations), []
    assert violations == []
    assert "Traceback" not in served.house.log


def needs(stage, *traits):
    if lacking := [trait for trait in traits if not getattr(stage.server, trait)]:
        pytest.skip(f"not so on {stage.server.name}: {lacking[0]}")


def new_room(stage):
    needs(stage, "has_rooms")
    return stage.rooms.pop()


async def test_an_adapter_declares_all_that_its_platform_can_do(stage, tmp_path):
    server = stage.server
    async with opened(server, tmp_path) as channel:
        declared = (channel.has_previews, channel.has_edits, channel.most_buttons != 0, channel.has_rooms)
    assert declared == (server.has_previews, server.has_edits, server.has_buttons, server.has_rooms)
    assert built_in(server.name).hears_rooms == server.hears_rooms


@pytest.mark.parametrize("place", ["direct", "room"])
async def test_a_reply_shows_while_it_is_written_and_ends_as_one_message(stage, place):
    room, stall = new_room(stage) if place == "room" else None, asyncio.Event()
    watch = await stage.watch("ann", room=room)
    question = stage.question(f"Early {WORDS}", stall=stall)
    await stage.server.say("ann", question, room=room, mention=bool(room))
    await watch.begun(question, "Early")
    stall.set()
    assert await watch.texts("word39") == [f"Early {WORDS}"]


async def test_a_long_formatted_reply_arrives_whole_and_pings_nobody(stage):
    code = "".join(f"if a < b && c > d: run_it(x[{n}] * 2)  # mark{n}x\n" for n in range(100))
    reply = (
        f"# Title\n\n***Both***, ~~gone~~, `code` and [a link](https://example.org). {LITERALS}\n\n"
        f"> @everyone @room <!channel>\n\n```python\n{code}```\n\n"
        "| Name | Age | City |\n|---|---|---|\n| Ann | 3 | mark100x |"
    )
    watch = await stage.watch("ben")
    await stage.server.say("ben", stage.question(reply))
    messages = await watch.settled("mark100x")
    text = "\n".join(shown.text for shown in messages)
    assert re.findall(r"mark(\d+)x", text) == [str(number) for number in range(101)]
    assert LITERALS in text and text.count("if a < b && c > d: run_it(x[") == 100
    assert not re.search(r"```|\*\*|\||\\", text)
    styles = stage.server.styles
    assert styles - {"block"} <= messages[0].styles
    assert "link" in styles or "https://example.org" in text
    assert all(styles & {"block"} <= shown.styles for shown in messages if "run_it" in shown.text)
    assert not any(shown.pings_everyone for shown in messages)


async def test_a_room_is_answered_only_on_a_mention_and_then_its_talk_is_seen(stage):
    watch = await stage.watch(room=(room := new_room(stage)))
    calls = len(stage.house.model.requests)
    await stage.server.say("ben", "Shall we say Friday?", room=room)
    await stage.server.say("ann", question := stage.question("Ben did."), room=room, mention=True)
    assert await watch.texts("Ben did.") == ["Ben did."]
    assert len(stage.house.model.requests) == calls + 1
    is_seen = re.search("Ben.{0,40}Shall we say Friday", stage.requests(question)[0])
    assert bool(is_seen) == stage.server.hears_rooms


async def test_a_reply_to_the_bot_needs_no_mention(stage):
    needs(stage, "hears_rooms")
    watch = await stage.watch(room=(room := new_room(stage)))
    await stage.server.say("ann", stage.question("First."), room=room, mention=True)
    (first,) = await watch.settled("First.")
    await stage.server.say("ben", stage.question("Second."), room=room, reply_to=first.id)
    assert await watch.texts("Second.") == ["First.", "Second."]


async def test_a_reply_brings_the_file_of_the_message_that_it_answers(stage):
    needs(stage, "hears_rooms")
    watch = await stage.watch(room=(room := new_room(stage)))
    first = await stage.server.say("ben", "", room=room, file=("notes.txt", b"buy damsons"))
    question = stage.question("A note.")
    await stage.server.say("ann", question, room=room, reply_to=first, mention=True)
    await watch.settled("A note.")
    assert "buy damsons" in stage.requests(question)[0]


async def test_a_thread_is_answered_in_place_and_has_its_own_history(stage):
    needs(stage, "has_threads")
    watch = await stage.watch(room=(room := new_room(stage)))
    threads = [await stage.server.thread("ann", room) for _ in range(2)]
    for thread, answer in zip(threads, ("Apples.", "Pears."), strict=True):
        await stage.server.say(
            "ann", question := stage.question(answer), room=room, thread=thread, mention=True
        )
        messages = await watch.settled(answer)
    assert [(shown.thread, shown.text) for shown in messages] == [
        (threads[0], "Apples."),
        (threads[1], "Pears."),
    ]
    assert "Apples." not in stage.requests(question)[0]


@pytest.mark.parametrize("place", ["direct", "room"])
async def test_a_native_command_runs_with_its_arguments(stage, place):
    room = new_room(stage) if place == "room" else None
    watch = await stage.watch("ann", room=room)
    await stage.server.command("ann", "/echo two words", room=room)
    assert await watch.texts("says") == ["Ann says two words"]


async def test_a_button_runs_its_command_for_whoever_pressed(stage):
    watch = await stage.watch("cat")
    await stage.server.command("cat", "/offer")
    (offer,) = await watch.settled("Which one?")
    assert labels(offer) == ["Tea", "Coffee"] and bool(offer.buttons) == stage.server.has_buttons
    await choose(stage.server, "cat", watch.chat, offer, "Coffee")
    assert list(map(words, await watch.settled("says"))) == ["Which one?", "Cat says coffee"]


async def test_a_button_in_a_room_needs_no_mention(stage):
    needs(stage, "hears_rooms")
    watch = await stage.watch(room=(room := new_room(stage)))
    await stage.server.command("ann", "/offer", room=room)
    await watch.settled("Which one?")
    await choose(stage.server, "ben", room, await watch.offered("Tea"), "Tea", room)
    assert (await watch.texts("says"))[-1] == "Ben says tea"


async def test_a_reply_can_take_the_place_of_the_message_whose_button_was_pressed(stage):
    watch = await stage.watch("ben")
    await stage.server.command("ben", "/tick milk eggs")
    (shown,) = await watch.settled("Left: milk, eggs")
    await choose(stage.server, "ben", watch.chat, shown, "Tick milk")
    if not (stage.server.has_buttons and stage.server.has_edits):
        _, below = await watch.settled("Left: eggs")
        assert labels(below) == ["Tick eggs"]
        return
    (shown,) = await watch.settled("Left: eggs")
    assert shown.buttons == ["Tick eggs"]
    await stage.server.press("ben", watch.chat, shown.id, "Tick eggs")
    (last,) = await watch.settled("Left: nothing")
    assert (last.id, last.buttons) == (shown.id, [])


async def test_a_question_stands_below_the_text_before_it_and_then_shows_its_answer(stage):
    watch = await stage.watch("cat")
    options = [stage.question("Long it is."), "Neither"]
    asking = [("clarify", {"question": "Which?", "options": options})]
    await stage.server.say("cat", stage.question("Two drafts.", calls=asking))
    drafts, question = await watch.settled("Which?")
    assert (drafts.text, labels(question)) == ("Two drafts.", options)
    await choose(stage.server, "cat", watch.chat, question, options[0])
    first, closed, last = await watch.settled("Long it is.")
    assert [(one.text, one.buttons) for one in (first, last)] == [("Two drafts.", []), ("Long it is.", [])]
    if stage.server.has_edits:
        assert (closed.text, closed.buttons) == (f"Which?\n\n✓ {options[0]}", [])
    if not stage.server.has_buttons:
        return
    await stage.server.press("cat", watch.chat, question.id, "Neither")
    assert (await watch.texts("answered already"))[-1].endswith(options[0])


async def test_a_file_is_sent_and_one_that_arrives_keeps_its_caption(stage):
    watch = await stage.watch("ann")
    await stage.server.command("ann", "/paper")
    assert [shown.files for shown in await watch.settled("Here it is.")] == [{}, {"paper.txt": b"on paper"}]
    await stage.server.say("ann", question := stage.question("Read."), file=("notes.txt", b"buy plums"))
    await watch.settled("Read.")
    assert len(stage.requests(question)) == 1


async def test_a_rate_limit_is_waited_out(stage):
    needs(stage, "has_rate_limit")
    watch = await stage.watch("ben")
    await stage.server.rate_limit(1.5)
    await stage.server.say("ben", stage.question(WORDS, pace=0.005))
    assert await watch.texts("word39") == [WORDS]


async def test_a_message_sent_as_the_connection_drops_is_answered(stage):
    watch = await stage.watch("cat")
    await stage.server.drop_connection()
    await stage.server.until_reachable()
    await stage.server.say("cat", stage.question("Still here."))
    assert await watch.texts("Still here.") == ["Still here."]


async def test_a_send_whose_response_is_lost_shows_once_or_as_a_marked_repeat(stage):
    watch = await stage.watch("ann")
    await stage.server.lose_next_response()
    await stage.server.command("ann", "/echo once")
    repeats = [f"Ann says once\n\n{REPEAT_NOTE}"] if stage.server.may_repeat else []
    assert await watch.texts("says") == ["Ann says once", *repeats]


async def test_a_reply_cut_by_a_kill_and_messages_sent_while_down_are_answered_once(stage):
    house, server, stall = stage.house, stage.server, asyncio.Event()
    room = stage.rooms.pop() if server.has_rooms else None
    direct, elsewhere = await stage.watch("ben"), await stage.watch("ann", room=room)
    meanwhile = await stage.watch("cat")
    for name, watch, place in (("ben", direct, None), ("ann", elsewhere, room)):
        question = stage.question(f"Cut {WORDS}", stall=stall)
        await server.say(name, question, room=place, mention=bool(place))
        await watch.begun(question, "Cut")
    standing = len(await direct.new()) + len(await elsewhere.new())
    remembered = "select 1 from inbox where finished is null and preview_id not like 'unconfirmed%'"
    await until(lambda: len(house.query(remembered)) == standing)
    await house.kill()
    stall.set()
    if not (server.keeps_messages and server.redelivers):
        await server.drop_connection()  # the server may not have noticed yet
    if not server.keeps_messages:
        await house.start()
        await server.until_reachable()
    await server.say("cat", question := stage.question("Caught up."))
    if room:
        await server.say("ben", stage.question("In the room too."), room=room, mention=True)
    if server.keeps_messages:
        await house.start()
    assert await meanwhile.texts("Caught up.") == ["Caught up."]
    assert await direct.texts("word39") == [f"Cut {WORDS}"]
    expected = [f"Cut {WORDS}", "In the room too."] if room else [f"Cut {WORDS}"]
    assert await elsewhere.texts(expected[-1]) == expected
    assert len(stage.requests(question)) == 1


@pytest.mark.parametrize("place", ["room", "thread"])
async def test_a_crash_between_a_first_preview_and_storing_its_id_leaves_no_unmarked_repeat(stage, place):
    needs(stage, "has_previews", *(["has_threads"] if place == "thread" else []))
    house, room, stall = stage.house, new_room(stage), asyncio.Event()
    thread = await stage.server.thread("ann", room) if place == "thread" else ""
    watch = await stage.watch(room=room)
    await stage.server.say("ann", stage.question("Earlier."), room=room, thread=thread, mention=True)
    await watch.settled("Earlier.")
    (house.home / "doomed").touch()
    question = stage.question(f"Cut {WORDS}", stall=stall)
    await stage.server.say("ann", question, room=room, thread=thread, mention=True)
    await until(lambda: house.process.returncode)
    _, preview = await watch.new()
    (house.home / "doomed").unlink()
    if stage.server.name == "slack":  # each start catches up, and these tests start often within a minute
        stage.server.api.calls.clear()
    stall.set()
    await house.start()
    if stage.server.may_repeat:  # a bot cannot look its messages up
        assert await watch.texts("word39") == ["Earlier.", preview.text, f"Cut {WORDS}\n\n{REPEAT_NOTE}"]
    else:
        assert await watch.texts("word39") == ["Earlier.", f"Cut {WORDS}"]
