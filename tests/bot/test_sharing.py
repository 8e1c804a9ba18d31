"""Members share their own facts and skills, and take them back."""

import pytest

from memory import people
from memory.removal import holders
from tests.bot.lists.helpers import calling, named_room, press
from tests.bot.removal.helpers import CODE, erase, last_prompt, said, skill, traces
from tests.servers.model import Reply
from tests.support import until

ROTA = {"action": "create", "description": "Plan who washes up", "text": f"Begin with {CODE}."}


async def knows(house, name, word, room=None):
    house.model.respond = lambda body: Reply("Hello.")
    await house.ask(name, "/new", room=room)
    await house.ask(name, "Hello", room=room)
    return word in last_prompt(house)


async def family(house):
    """A room that Mynah has seen Ben in, once it runs."""
    return await named_room(house, "Family", "ann", "ben", "gus")


async def test_a_member_shares_an_allergy_with_all_who_cook_and_withdraws_it(house):
    room = await family(house)
    async with house.app():
        await house.ask("ben", "/remember I am allergic to cashews")
        assert not await knows(house, "ben", "cashews", room)
        assert "which one" in await house.ask("ben", "/share cashews")
        assert not await knows(house, "cat", "cashews")
        assert "do not read shared facts: Family" in await house.ask("ben", "/share 1")
        assert await knows(house, "cat", "Ben: I am allergic to cashews (shared with all members)")
        assert not await knows(house, "ben", "cashews", room)
        assert "Shared with Family" in await press(house, "ben", "Share with Family")
        assert await knows(house, "gus", "Ben: I am allergic to cashews", room)
        assert (await house.ask("ben", "/unshare")).count("cashews") == 2

        assert "only an admin or they" in await house.ask("cat", "/forget cashews")
        assert "shared nothing like that" in await house.ask("cat", "/unshare cashews")
        assert (await house.ask("ben", "/unshare cashews")).count("no longer shared") == 2
        assert not await knows(house, "cat", "cashews") and not await knows(house, "ann", "cashews", room)
        assert await knows(house, "ben", "- I am allergic to cashews\\n")


async def test_in_words_the_exact_text_is_shown_first_whatever_the_approval_mode(house):
    house.config["agent"] = {"approvals": "off"}
    async with house.app():
        for answer, is_known in (("Deny", False), ("Share", True)):
            asked = await calling(house, "ben", "Let everyone know", "share_fact", fact="No *nuts* for me")
            assert "Shall I share this with every member?" in asked and "Ben: No *nuts* for me" in asked
            await press(house, "ben", answer)
            assert await knows(house, "cat", "nuts") == is_known
        await calling(house, "ben", "It is soy now", "share_fact", fact="No soy for me", replaces="nuts")
        await press(house, "ben", "Share")
        assert await knows(house, "cat", "soy") and "nuts" not in last_prompt(house)
        assert "no longer shared" in await calling(house, "ben", "Take it back", "unshare", what="soy")
        assert not await knows(house, "cat", "for me")
        own = await house.ask("ben", "/memory")
        assert "soy" in own and "nuts" not in own


async def test_withdrawing_takes_the_words_out_of_other_chats_and_leaves_the_owner_the_fact(house):
    async with house.app():
        await house.ask("ben", f"/share My locker opens with {CODE}")
        house.model.script(Reply(f"Ben's locker opens with {CODE}."))
        await house.ask("cat", "How do I get at the racket?")
        await press(house, "ben", "Withdraw")
        assert CODE not in said(house, "assistant")[0]
        assert CODE in await house.ask("ben", "/memory") and CODE not in await house.ask("cat", "/memory")


@pytest.mark.parametrize("command", ["/forget 2", "/unshare 2"])
async def test_an_admin_can_take_a_shared_fact_down_but_not_its_owners_own(house, command):
    async with house.app():
        await house.ask("ben", "/remember My doctor is Dr Vasco")
        await house.ask("ben", "/share 1")
        await house.ask("ann", command)
        assert not await knows(house, "cat", "Vasco")
        assert await knows(house, "ben", "Vasco")


@pytest.mark.parametrize("to", ["household", "Family"])
@pytest.mark.parametrize("how", ["forget", "erase"])
async def test_forgetting_and_erasure_reach_what_was_shared(house, to, how):
    room = await family(house)
    async with house.app():
        await knows(house, "ben", "", room)
        await house.ask("ben", f"/remember My locker opens with {CODE}")
        await house.ask("ben", f"/share 1 with {to}")
        assert await knows(house, "ben", "(shared with")
        house.model.respond = lambda body: Reply(f"Ben's locker opens with {CODE}.")
        await house.ask("ann", "How do I get at the racket?", room=room if to == "Family" else None)
        await (erase(house, "ben") if how == "erase" else house.ask("ben", "/forget locker"))
        assert not await traces(house)


async def test_a_rooms_fact_that_was_shared_and_withdrawn_is_forgotten_in_its_owners_chat_too(house):
    room = await family(house)
    async with house.app():
        await house.ask("ben", f"/remember My locker opens with {CODE}", room=room)
        await house.ask("ben", "/share 1", room=room)
        house.model.script(Reply(f"Your locker opens with {CODE}."))
        await house.ask("ben", "How do I get at the racket?")
        assert "no longer shared" in await house.ask("ben", "/unshare locker")
        await house.ask("ben", "/forget locker", room=room)
        assert not await traces(house)


async def test_only_ones_own_facts_go_and_only_to_rooms_that_one_is_in(house):
    room = await family(house)
    async with house.app():
        await house.ask("ann", "/remember We eat at six", room=room)
        assert "of your own" in await house.ask("ben", "/share 1", room=room)
        assert "member role" in await house.ask("gus", "/share I am the boss", room=room)
        await house.ask("cat", "/remember I sing")
        assert "of your own" in await house.ask("ben", "/share 2")
        [(scope,)] = house.query("select scope from rooms")
        for to in ("Family", f"#{scope}", "Ben", "#1", "Famly"):
            refusal = await house.ask("cat", f"/share 2 with {to}")
            assert "Shared" not in refusal and (to == "Family" or "Family" not in refusal)
        assert "Shall I share this with Family?" in await house.ask("ben", "/share I ski with Family")
        await press(house, "ben", "Deny")
        await house.ask("ann", "/share 1", room=room)
        assert await knows(house, "cat", "eat at six") and await knows(house, "ben", "eat at six", room)
    assert len(house.query("select 1 from facts")) == 3


async def test_a_long_fact_is_shown_whole_before_its_number_shares_it(house):
    async with house.app():
        await house.ask("ben", f"/remember {'I like long walks. ' * 15}My PIN is {CODE}")
        assert CODE in await house.ask("ben", "/share 1")
        assert not house.query("select 1 from facts where scope = 1")


async def test_a_skill_is_shown_shared_without_its_history_and_withdrawn(house):
    async with house.app():
        await skill(house, "ben", None, **ROTA | {"text": "A first draft."})
        await skill(house, "ben", None, **ROTA | {"action": "edit"})
        assert CODE in await calling(
            house, "ben", "Give the others my rota skill", "share_skill", name="rota"
        )
        assert "rota" not in await house.ask("cat", "/skills")
        await press(house, "ben", "Share")
        assert "rota (shared)" in await house.ask("cat", "/skills")
        assert CODE in await calling(house, "cat", "Who washes up?", "skill_view", name="rota")
        assert house.query("select count(*) from skill_versions where scope = 1") == [(1,)]
        assert "shared nothing like that" in await house.ask("cat", "/unshare skill rota")

        await house.ask("ben", "/skills delete rota")
        assert "no longer shared" in await house.ask("ben", "/unshare skill rota")
        assert "rota" not in await house.ask("cat", "/skills") and "rota" in await house.ask("ben", "/skills")
        assert CODE not in " ".join(said(house, "tool") + said(house, "assistant"))


async def test_a_shared_skill_hides_nobody_elses(house):
    async with house.app():
        for name in ("ben", "cat"):
            await skill(house, name, None, **ROTA)
        await house.ask("ben", "/share skill rota")
        await press(house, "ben", "Share")
        assert "already is another skill" in await house.ask("cat", "/share skill rota")
        assert "no skill split-costs of your own" in await house.ask("cat", "/share skill split-costs")


async def test_forgetting_offers_to_take_the_words_out_of_a_shared_skill(house):
    async with house.app():
        await house.ask("ben", f"/remember Begin with {CODE}")
        await skill(house, "ben", None, **ROTA)
        await house.ask("ben", "/share skill rota")
        await press(house, "ben", "Share")
        await house.ask("ben", f"/forget {CODE}")
        await press(house, "ben", "Remove all")
        assert not await traces(house)


async def test_an_erasure_reaches_a_shared_fact_that_the_model_made_of_the_persons_words(house):
    room = await house.room("ben", "cat")
    house.model.script("Noted.", Reply(calls=[("share_fact", {"fact": "The gate code is zq4711x"})]))
    async with house.app():
        await house.ask("cat", "My gate code is zq4711x", room=room)
        await house.ask("ben", "Share that with the household", room=room)
        await house.platform.press("ben", room, (await house.platform.shown(room))[-1].id, "Share")
        await until(
            lambda: house.query("select 1 from facts where origin = 'shared-for'") and house.is_quiet()
        )
        await erase(house, "cat")
    assert house.query("select text from facts where text like '%zq4711x%'") == []


async def test_a_withdrawal_reads_no_table_for_people_who_have_nothing_in_it(house, monkeypatch):
    async def reads_to_withdraw(word):
        await house.ask("ben", f"/share The key hangs by the {word}")
        reads.clear()
        assert "no longer shared" in await house.ask("ben", f"/unshare {word}")
        return len(reads)

    reads, read = [], holders.read
    monkeypatch.setattr(holders, "read", lambda *arguments: reads.append(1) or read(*arguments))
    async with house.app() as app:
        few = await reads_to_withdraw("shed")
        for number in range(50):
            await app.store.write(people.add, "telegram", f"x{number}", f"Person {number}")
        assert await reads_to_withdraw("porch") < few + 50
