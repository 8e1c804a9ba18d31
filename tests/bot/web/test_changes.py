"""A change on the dashboard does what its page showed, once, and those whom it affects are told."""

import asyncio
import re
from html import unescape

import pytest

from adapters.telegram import polling
from bot.features.jobs import service
from bot.features.jobs.built_in import BUILT_IN
from bot.features.skills.service import Library
from memory.knowledge import facts, skills
from memory.models import usage
from memory.scopes import OPERATOR
from memory.work import board, jobs
from tests.bot.scheduled.helpers import come_once, fall_due, history, settle
from tests.bot.web.conftest import serving
from tests.servers.model import Reply
from tests.support import has_feature, until

needs_teams = pytest.mark.skipif(not has_feature("teams"), reason="the teams feature was removed")


async def text_of(web, path):
    return unescape((await web.http.get(path)).text)


async def form_on(web, path, action):
    """A function that posts the form as the page has it now, and returns the notice or the error."""
    url, inside = re.search(
        rf'action="([^"]*{action})"(.*?)</form>', (await web.http.get(path)).text, re.S
    ).groups()
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', inside))

    async def submit(**typed):
        answer = (await web.http.post(url, data=hidden | typed)).json()
        return answer.get("error") or answer["notice"]

    return submit


async def meet(house, web, name):
    """Returns their scope, and the address of their chat."""
    await web.sign_in()
    await house.ask(name, "/timezone UTC")
    return house.query("select scope, address from inbox where kind = 'command' order by id desc")[0]


async def add_job(web, scope, address, kind, text, schedule):
    def add(db):
        actor = web.app.access.principal(db, scope, scope)
        where = {"origin": address, "address": address, "zone": "UTC"}
        return service.add(db, actor, BUILT_IN[kind], text=text, schedule=schedule, **where).id

    return await web.app.store.write(add)


async def told(house, name, words, room=None):
    async def found():
        return [text for text in await house.texts(name, room=room) if words in text]

    return await until(found)


async def test_a_proposal_shows_what_it_takes_from_a_shipped_skill(web):
    await web.sign_in()
    library = web.app.get(Library)
    await library.refresh()
    shipped = await library.content(library.by_name["plan-meals"])
    *kept, last = shipped.body.splitlines()
    new = skills.Content(shipped.description, "\n".join(kept))
    await web.app.store.write(skills.save, OPERATOR, "plan-meals", new, "learned", proposed=True)
    page = await text_of(web, "/skills/1")
    assert f'"removed">-{last}<' in page and '"added"' not in page


async def test_a_proposal_outlasts_a_save_and_is_approved_only_against_what_was_seen(house, web):
    await web.sign_in()
    for body, score, proposed in ("Boil water.", 7, False), ("Boil milk.", 9, True):
        tea = skills.Content("Make tea", body)
        await web.app.store.write(
            skills.save, OPERATOR, "tea", tea, "learned", score=score, proposed=proposed
        )
    assert re.findall(r"(\d+) / 10", await text_of(web, "/skills")) == ["7"]
    approve = await form_on(web, "/skills/1", "/approve")
    save = await form_on(web, "/skills/1", "/skills/1")
    assert await save(description="Make tea", body="Ask about allergies.") == "Saved as version 2."
    assert "/ 10" not in await text_of(web, "/skills")
    assert "has changed" in await approve()
    assert "-Ask about allergies." in await text_of(web, "/skills/1")
    assert "approved" in await (await form_on(web, "/skills/1", "/approve"))()
    assert house.query("select body from skill_versions order by number")[-1] == ("Boil milk.",)


@pytest.mark.parametrize(("action", "news"), [("pause", "has paused"), ("delete", "has deleted")])
async def test_pausing_or_deleting_a_job_stops_its_run_and_tells_its_chat(house, web, action, news):
    job = await add_job(web, *await meet(house, web, "ben"), "prompt", "Water the plants", "every 1d")
    house.model.script(Reply("Watering, and more.", stall=asyncio.Event()))
    await web.http.post(f"/jobs/{job}/run")
    await until(lambda: house.model.streaming)
    await web.http.post(f"/jobs/{job}/{action}")
    await until(lambda: not house.model.streaming)
    await told(house, "ben", f"An admin {news}")
    assert house.query("select state from inbox where kind = 'job'") == [("stopped",)]
    named = f"</b> {action} “Water the plants”" if action == "pause" else f"</b> delete {job}"
    assert named in await text_of(web, "/people")


async def test_the_jobs_page_has_one_offs_that_went_wrong_first_and_a_paused_job_last(house, web):
    chat = await meet(house, web, "ben")
    paused = await add_job(web, *chat, "message", "Is paused", "every 1h")
    await add_job(web, *chat, "message", "Is active", "every 2d")
    once = await add_job(web, *chat, "prompt", "Is broken", "in 1h")
    await web.http.post(f"/jobs/{paused}/pause")
    house.model.respond = lambda body: Reply(status=400, error="no such model")
    await come_once(web.app, once)
    await come_once(web.app, await add_job(web, chat.scope, "telegram:-404", "message", "Is lost", "in 1h"))
    listed = await text_of(web, "/jobs")
    assert re.findall(r"<b>Is (\w+)", listed) == ["broken", "lost", "active", "paused"]
    assert ">undeliverable<" in listed
    page = await text_of(web, f"/jobs/{once}")
    assert ">failed<" in page and "delivered" not in page and re.search(r"<b>[^<]*\d:\d\d \S+</b>", page)


async def test_deleting_a_rooms_digest_tells_the_room(house):
    room = await house.room("ann", "ben")
    async with serving(house) as web:
        await meet(house, web, "ann")
        await house.ask("ann", "/digest every day at 18:00", room=room)
        [(job,)] = house.query("select id from jobs where kind = 'digest'")
        await web.http.post(f"/jobs/{job}/delete")
        await told(house, "ann", "I no longer record this room", room)


async def test_a_stranger_who_is_blocked_or_turned_down_waits_no_longer(house, web):
    await web.sign_in()
    await house.ask("dee", "Hello")
    admit = await form_on(web, "/people", "/pair")
    await house.ask_meanwhile("ann", f"/block telegram:{await house.platform.user('dee')}")
    await told(house, "ann", "is blocked")
    assert "Waiting to be let in" not in await text_of(web, "/people")
    assert "unknown" in await admit()

    await house.ask("eve", "Hello")
    assert "is blocked" in await (await form_on(web, "/people", "/turn-down"))()
    await house.platform.say("eve", "Please")
    await until(lambda: house.query("select 1 from inbox where reason like 'user % is blocked'"))
    assert not house.query("select 1 from pairings union select 1 from outbox where text like '%re in.%'")


async def test_people_of_the_config_are_listed_and_changed_before_they_write(house, web):
    await web.sign_in()
    ben = f"telegram:{await house.platform.user('ben')}"
    page = await text_of(web, "/people")
    assert page.count("Has not written yet") == 3 and f"Give {ben} the member role, as the config" in page
    set_role = await form_on(web, "/people", "/0/role")
    assert await set_role(account=ben, role="child") == f"{ben} has the child role."
    assert "no such person" in await set_role(account="nowhere:1", role="admin")
    await meet(house, web, "ben")
    assert "</b> Ben: child" in await text_of(web, "/people")
    assert "(Ben): child" in await house.ask("ann", "/audit")


async def test_after_an_unblocking_reminders_go_on_and_missed_ones_are_told_once(house, web):
    ben, address = await meet(house, web, "ben")
    daily = await add_job(web, ben, address, "message", "Stretch", "every 1d")
    once = await add_job(web, ben, address, "message", "Call Mum", "in 1h")
    await web.http.post(f"/people/{ben}/block")
    await fall_due(web.app, daily)
    await come_once(web.app, once)
    assert (await web.app.store.read(jobs.get, daily)).state == "paused"
    for action in "unblock", "block", "unblock":
        await web.http.post(f"/people/{ben}/{action}")
    await settle(web.app)
    notices = await told(house, "ben", "could not run at its time")
    assert [notice.split()[-1] for notice in notices] == [str(daily), str(once)]
    await fall_due(web.app, daily)
    assert history(web.app, daily)[-1][0] == "ok"
    await told(house, "ben", "Stretch")


@needs_teams
async def test_a_task_waits_through_a_block_and_its_chat_hears_of_its_dropping(house):
    (house.home / "agents").mkdir()
    (house.home / "agents/ada.md").write_text("---\ndescription: A helper\n---\nHelp.")
    house.model.script(Reply("Slow work, and more.", stall=asyncio.Event()), Reply("Found it."))
    async with serving(house) as web:
        ben, address = await meet(house, web, "ben")
        whose = {"scope": ben, "author": ben, "address": address}
        await web.app.store.write(board.add, board.Task(**whose, text="Search", assignee="ada"))
        await until(lambda: house.model.streaming)
        await web.http.post(f"/people/{ben}/block")
        assert "Under way" not in await text_of(web, "/tasks")
        await web.http.post(f"/people/{ben}/unblock")
        await told(house, "ben", "Found it.")

        await web.app.store.write(board.add, board.Task(**whose, text=(long := "Tidy up. " * 40 + "The end")))
        assert long in await text_of(web, "/tasks")
        await (await form_on(web, "/tasks", "/2/drop"))()
        await told(house, "ben", "An admin has dropped task #2.")


async def test_a_cap_is_raised_once_from_two_tabs_and_can_be_lowered(house):
    house.config["budget"] = {"install": 10, "job": 100}
    async with serving(house) as web:
        job = await add_job(web, *await meet(house, web, "ben"), "prompt", "Water the plants", "every 1d")
        await web.app.store.write(usage.add, usage.today(), usage.accounts(job=job), usage.Amount(19))
        overview = await text_of(web, "/")
        assert "All is well" not in overview
        # No call is on record, as after an erasure, yet the chart has the same figure.
        assert "<b>$19.00</b>" in overview and re.search(r'"Cost by day[^"]*\$19\.00', overview)
        assert "Job “Water the plants”" in await text_of(web, "/people")

        raise_cap = await form_on(web, "/people", "/raise")
        assert "allowance" in await raise_cap() and "has changed" in await raise_cap()
        assert "$19.00 of $20.00" in await text_of(web, "/people")
        await (await form_on(web, "/people", "/lower"))()
        assert "$19.00 of $10.00" in await text_of(web, "/people")


async def test_an_edit_that_merges_two_facts_says_so(web):
    await web.sign_in()
    for text in "Likes tea", "Likes coffee":
        await web.app.store.write(facts.add, facts.Fact(scope=OPERATOR, text=text))
    save = await form_on(web, "/memory/2", "/memory/2")
    assert await save(text="Likes coffee") == "Nothing was changed."
    assert await save(text="Likes tea") == "Fact 1 already says that, so fact 2 is merged into it."


async def test_telegrams_admin_menu_comes_and_goes_with_the_role(house, monkeypatch):
    monkeypatch.setattr(polling, "MENU_SECONDS", 0)
    monkeypatch.setattr(polling, "POLL_SECONDS", 1)
    async with serving(house) as web:
        ben, _ = await meet(house, web, "ben")
        chat, menus = await house.platform.direct_chat("ben"), house.platform.menus
        await web.http.post(f"/people/{ben}/role", data={"role": "admin"})
        await until(lambda: "block" in menus.get(chat, ()))
        await web.http.post(f"/people/{ben}/role", data={"role": "member"})
        await until(lambda: "block" not in menus[chat])
