"""An operation on a fact or a skill has the same effects, whichever interface asks for it."""

from functools import partial

import pytest

from bot.features.skills.library import Library
from memory.knowledge import facts, skills
from memory.knowledge.facts import Fact
from memory.knowledge.skills import Content
from memory.scopes import SHARED
from tests.servers.model import Reply


async def effects_of(house, action, state):
    """What `state` selects afterwards, whether Ann's prompt was renewed, and what was audited."""
    await house.ask("ann", "Hello")
    [(before,)] = house.query("select coalesce(max(id), 0) from audit")
    assert house.query("select 1 from sessions where epoch is not null")
    await action()
    renewed = not house.query("select 1 from sessions where epoch is not null")
    audited = house.query("select action from audit where id > :before", before=before)
    return house.query(state), renewed, [action for (action,) in audited]


async def anns_scope(house, web):
    await web.sign_in()
    await house.ask("ann", "Hello")
    return house.query("select author from inbox")[0].author


async def shell(house, *arguments):
    finished = await house.cli(*arguments)
    assert finished.status == 0, finished.stderr


async def post(web, path, **data):
    (await web.http.post(path, data=data)).raise_for_status()


async def call(house, tool, **arguments):
    house.model.script(Reply(calls=[(tool, arguments)]), Reply("Done."))
    await house.ask("ann", "Please do")


async def test_editing_a_fact(house, web):
    ann = await anns_scope(house, web)
    ways = [
        lambda fact: shell(house, "memory", "edit", fact, "Lives in Porto"),
        lambda fact: post(web, f"/memory/{fact}", text="Lives in Porto"),
    ]
    state = "select text, origin, author, cast(related as text) from facts where replaced_by is null"
    for way in ways:
        old = await web.app.store.write(
            facts.add, Fact(scope=ann, text="Lives in Faro", author=ann, related=[99])
        )
        effects = await effects_of(house, partial(way, old.id), state)
        assert effects == ([("Lives in Porto", "operator", ann, "[99]")], True, ["edit"])
        await web.app.store.write(facts.remove, [row.id for row in house.query("select id from facts")])


async def test_forgetting_a_shared_fact(house, web):
    await anns_scope(house, web)
    ways = [
        lambda fact: house.ask("ann", f"/forget #{fact}"),
        lambda fact: call(house, "memory", action="remove", old_text=f"#{fact}"),
        lambda fact: shell(house, "memory", "forget", fact),
        lambda fact: post(web, f"/memory/{fact}/forget"),
    ]
    for way in ways:
        fact = await web.app.store.write(facts.add, Fact(scope=SHARED, text="The bins go out on Tuesday"))
        left, _, audited = await effects_of(house, partial(way, fact.id), "select text from facts")
        assert (left, audited) == ([], ["forget"])
        assert not house.query("select 1 from sessions where cast(epoch as text) like '%Tuesday%'")


@pytest.mark.slow
async def test_only_what_is_shared_or_the_operators_doing_is_audited(house, web, tmp_path):
    await anns_scope(house, web)
    (tmp_path / "USER.md").write_text("Likes tea")
    of_ann = f"telegram:{await house.platform.user('ann')}"
    steps = [
        (partial(house.ask, "ann", "/remember Keeps bees"), 1, True, []),
        (partial(call, house, "memory", action="add", content="Owns a kayak"), 2, False, []),
        (partial(house.ask, "ann", "/share The gate sticks"), 3, True, ["share"]),
        (
            partial(shell, house, "memory", "import", tmp_path / "USER.md", "--of", of_ann),
            4,
            True,
            ["import"],
        ),
        (partial(house.ask, "ann", "/forget bees"), 3, True, []),
    ]
    for action, count, renewed, audited in steps:
        assert await effects_of(house, action, "select count(*) from facts") == ([(count,)], renewed, audited)


@pytest.mark.slow
async def test_deciding_on_a_skill(house, web):
    ann = await anns_scope(house, web)

    def prepare(db):
        for old in skills.listing(db, None):
            skills.remove(db, old.id)
        for body in "one", "two", "three":
            skills.save(db, ann, "rota", Content("The rota", body), "learned", proposed=body == "three")

    def page(action, version=2, **data):
        [(skill, seen)] = house.query("select skill, time from skill_versions where number = :n", n=version)
        return post(web, f"/skills/{skill}{action}", seen=str(seen), **data)

    def chat(action):
        return partial(house.ask, "ann", f"/skills {action} rota")

    tool = partial(call, house, "skill_manage", name="rota")
    cases = [  # the versions that are left, with ? for a proposal; the owner's ways; the operator's ways
        (
            "one two one three?",
            [chat("rollback")],
            [partial(shell, house, "skills", "rollback", "rota"), partial(page, "/roll-back", to=1)],
        ),
        ("one two three", [chat("approve")], [partial(page, "/approve", 3)]),
        ("one two", [chat("reject")], [partial(page, "/reject", 3)]),
        (
            "one two four three?",
            [partial(tool, action="edit", text="four")],
            [partial(page, "", description="The rota", body="four")],
        ),
        ("", [chat("delete"), partial(tool, action="delete")], [partial(page, "/delete")]),
    ]
    for bodies, owners, operators in cases:
        for way in *owners, *operators:
            await web.app.store.write(prepare)
            await web.app.get(Library).refresh()
            left, renewed, audited = await effects_of(
                house, way, "select body, proposed from skill_versions order by number"
            )
            assert left == [(body.rstrip("?"), body.endswith("?")) for body in bodies.split()]
            assert audited == (["skill"] if way in operators else [])
            if way.func is not call:  # a turn that goes on builds its prompt again
                assert renewed == (bodies != "one two")
