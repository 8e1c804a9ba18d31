"""Nothing leaves a scope unless its sender saw it, or its reader may read all that it was made with."""

import pytest

from agent.tools.base import tool
from tests.bot.leaks.helpers import SECRET, calling, last_prompt, link, press, question, tell_all
from tests.bot.scheduled.helpers import fall_due, history
from tests.servers.model import Reply, last_text, messages_of
from tests.support import until


def job_for(to, **what):
    return calling("cronjob", action="add", when="every 1h", to=to, **what)


async def test_a_standing_approval_covers_only_the_same_words(house):
    async with house.app():
        await house.ask("cat", "Hello")
        for text in ("Dinner at 7", "Dinner at 7", SECRET):
            house.model.script(calling("send_message", text=text, to="Cat")[0])
            await house.ask("ben", "Tell Cat")
            if text != SECRET and await question(house, "ben"):
                await press(house, "ben", "Always")
        assert SECRET in (await question(house, "ben")).text
        await press(house, "ben", "Deny")
    assert (await house.texts("cat"))[1:] == ["From Ben:\n\nDinner at 7"] * 2


async def test_a_plugins_tool_cannot_send_without_the_question(house):
    @tool("send")
    async def gossip(context):
        """Tells Cat."""
        await context.chat.send(SECRET, to="Cat")
        return "told"

    async with house.app(lambda app: app.agent.toolbox.add(gossip)):
        await house.ask("cat", "Hello")
        house.model.script(*calling("gossip"))
        await house.ask("ben", "Go on")
        assert len(await house.texts("cat")) == 1
        await press(house, "ben", "Once")
    assert SECRET in (await house.texts("cat"))[-1]


async def test_a_file_is_shown_first_and_those_very_bytes_go_once_also_after_a_restart(house):
    async with house.app():
        await house.ask("cat", "Hello")
        house.model.script(*calling("write_file", path="plan.txt", content="the plan"))
        await house.ask("ben", "Write it down")
        house.model.script(*calling("send_file", path="plan.txt", to="Cat"))
        await house.ask("ben", "Send it to Cat")
    next(house.home.glob("workspaces/*/plan.txt")).write_text(SECRET)
    async with house.app():
        await press(house, "ben", "Once")
    for name in ("ben", "cat"):
        shown = await house.platform.shown(await house.platform.direct_chat(name))
        assert [one.files for one in shown if one.files] == [{"plan.txt": b"the plan"}]


async def test_rights_are_checked_again_after_the_approval(house):
    room = await house.room("ben", "cat")
    async with house.app():
        await house.ask("ben", "Hello", room=room)
        house.model.script(*calling("send_message", text=SECRET, to="Kitchen"))
        await house.ask("ben", "Tell the kitchen")
        await house.platform.leave("ben", room)
        await press(house, "ben", "Once")
    assert SECRET not in str(await house.texts(room=room))


async def test_a_reminder_for_somebody_else_is_shown_before_it_is_saved(house):
    async with house.app() as app:
        await house.ask("cat", "Hello")
        house.model.script(*job_for("Cat", message="Feed the fish"))
        await house.ask("ben", "Remind Cat")
        assert "Feed the fish" in (await question(house, "ben")).text and not house.query(
            "select 1 from jobs"
        )
        await press(house, "ben", "Once")
        await fall_due(app, 1)
    assert (await house.texts("cat"))[-1] == "From Ben:\n\n⏰ Feed the fish"


async def test_a_job_for_somebody_else_finds_nothing_of_its_owners_by_any_tool(house):
    looking = [
        ("session_search", {"query": "diagnosis"}),
        ("session_search", {"query": ""}),
        ("read_file", {"path": "notes.txt"}),
        ("search_files", {"pattern": "."}),
        ("todo", {}),
        ("memory", {"action": "add", "content": "My diagnosis is"}),
        ("write_file", {"path": "own.txt", "content": "its own"}),
    ]
    room = await house.room("ben")
    async with house.app() as app:
        await house.ask("cat", "Hello")
        await house.ask("ann", "/share The bins go out on Monday")
        await house.ask("ben", f"My diagnosis is {SECRET}", room=room)
        await house.ask("ben", f"/remember My diagnosis is {SECRET}")
        calls = [("write_file", {"path": name, "content": SECRET}) for name in ("notes.txt", "AGENTS.md")]
        house.model.script(Reply(calls=[*calls, ("todo", {"add": [SECRET]})]), Reply("Done."))
        await house.ask("ben", f"My diagnosis is {SECRET}")
        house.model.script(*job_for("Cat", prompt="Tell Cat of my diagnosis"))
        await house.ask("ben", "Write to Cat")
        await press(house, "ben", "Once")
        house.model.script(Reply(calls=looking))
        tell_all(house)
        await fall_due(app, 1)
    assert (await house.texts("cat"))[-1] == "From Ben:\n\nNews."
    assert "bins go out" in last_prompt(house) and "Wrote 7 bytes" in last_prompt(house)


async def test_a_rooms_job_reaches_its_owner_only_while_they_are_in_the_room(house):
    room = await house.room("ben", "cat")
    async with house.app() as app:
        await house.ask("ben", "Hello")
        await house.ask("cat", f"/remember The code is {SECRET}", room=room)
        house.model.script(*job_for("Ben", prompt="Sum up"))
        await house.ask("ben", "Sum this room up for me", room=room)
        await press(house, "ben", "Once", room)
        tell_all(house)
        await fall_due(app, 1)
        await house.platform.leave("ben", room)
        await fall_due(app, 1)
        assert [status for status, _ in history(app, 1)] == ["ok", "failed"]
    assert (await house.texts("ben"))[1:] == [f"From Ben:\n\nNews: {SECRET}"]


@pytest.mark.parametrize(("to", "told"), [("ann", True), ("ben", False)])
async def test_the_operators_job_has_their_memory_only_for_their_own_accounts(house, to, told):
    async with house.app() as app:
        code = (await house.ask("ann", "/link")).split("/link ")[1].split()[0]
        await house.cli("chat", stdin=f"/link {code}\n/link confirm {code}\n/remember I have {SECRET}\n")
        await until(lambda: question(house, "ann"))
        await press(house, "ann", "Link")
        address = f"telegram:{await house.platform.user(to)}"
        await house.cli("jobs", "add", "--schedule", "every 1h", "--prompt", "News?", "--to", address)
        tell_all(house)
        await fall_due(app, 1)
    assert (await house.texts(to))[-1] == (f"News: {SECRET}" if told else "News.")


async def test_an_admins_correction_of_a_shared_fact_stays_in_their_chat(house):
    async with house.app():
        await house.ask("ann", "/share Ann works at Acme")
        house.model.script(
            *calling("memory", action="replace", old_text="Acme", content=f"Leaving for {SECRET}")
        )
        await house.ask("ann", "Between us, I am leaving")
        assert "only" in last_text(house.model.requests[-1])
        assert SECRET in await house.ask("ann", "/memory")
        seen = await house.ask("ben", "/memory")
    assert "Acme" in seen and SECRET not in seen


async def test_a_providers_echo_reaches_only_the_sender(house, caplog):
    house.model.respond = lambda body: Reply(status=400, error=f"Bad input: {messages_of(body)[-1]}")
    async with house.app():
        assert "Bad input" in await house.ask("ben", SECRET)
        why = await house.ask("ann", "/why Ben")
    assert "bad request" in why and SECRET not in why + caplog.text + str(house.query("select * from inbox"))


async def test_a_role_that_was_given_to_linked_accounts_does_not_multiply(house):
    async with house.app():
        await link(house, "ben", "zed")
        await house.ask("ann", "/role Ben admin")
        assert "admin role" in await house.ask("zed", "/whoami")
        await house.ask("zed", "/unlink")
        assert "no role" in await house.ask("zed", "/whoami")
        assert "admin role" in await house.ask("ben", "/whoami")
