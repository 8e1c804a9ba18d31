import html
import re

from memory import sessions, transcripts
from memory.knowledge import facts, skills
from memory.models import usage
from memory.scopes import OPERATOR
from memory.transcripts import Entry
from tests.bot.web.conftest import serving
from tests.servers.model import Reply
from tests.support import until


async def walk(web, path, label, pattern):
    """What matches on each page, following the link with this label."""
    found = []
    while True:
        page = (await web.http.get(path)).text
        found += re.findall(pattern, page)
        if not (link := re.search(rf'href="(\?[^"#]*)[^"]*">{label}<', page)):
            return found
        path = path.partition("?")[0] + html.unescape(link[1])


async def test_paging_reaches_every_conversation_and_message_once(web):
    def fill(db):
        for number in range(70):
            session = sessions.start(db, OPERATOR, f"import:{number}").id
            said = [Entry(role="user", text=f"line {n}.") for n in range(130 if number == 0 else 1)]
            transcripts.append(db, OPERATOR, session, said)

    await web.app.store.write(fill)
    await web.sign_in()
    listed = await walk(web, "/conversations", "Older", r'href="/conversations/(\d+)"')
    assert list(map(int, listed)) == list(range(70, 0, -1))
    lines = await walk(web, "/conversations/1", "Earlier", r"line (\d+)\.")
    assert sorted(map(int, lines)) == list(range(130))


async def test_a_proposal_is_decided_only_as_it_was_seen(house, web):
    def save(body, proposed):
        content = skills.Content("Make tea", body)
        return web.app.store.write(skills.save, OPERATOR, "tea", content, "learned", proposed=proposed)

    async def shown():
        page = (await web.http.get("/skills/1")).text
        return re.search(r'/approve".*?name="seen" value="([^"]+)"', page, re.S)[1]

    await web.sign_in()
    await save("Boil water.", False)
    await save("Boil milk.", True)
    assert "+Boil milk." in (await web.http.get("/skills/1")).text
    await web.http.post("/skills/1/reject", data={"seen": await shown()})
    assert house.query("select body from skill_versions") == [("Boil water.",)]

    await save("Warm the pot.", True)
    seen = await shown()
    await save("Something that nobody has read.", True)
    assert "has changed" in (await web.http.post("/skills/1/approve", data={"seen": seen})).json()["error"]
    seen = await shown()
    assert (await web.http.post("/skills/1/approve", data={"seen": seen})).status_code == 200
    assert not house.query("select 1 from skill_versions where proposed")


async def test_a_reached_cap_is_raised_and_a_repeated_chat_message_is_answered_once(house):
    house.config["budget"] = {"person_tokens": 20_000}
    house.model.respond = lambda body: Reply("Hello.", usage=(19_000, 900, 0))
    async with serving(house) as web:
        await web.sign_in()

        async def say(key):
            await web.http.post("/chat", data={"text": "Hello", "key": key * 32})
            await until(house.is_quiet)
            await web.app.models.budget.settle()

        for key in "aab":
            await say(key)
        assert house.query("select state from inbox where source = 'web'") == [("done",), ("failed",)]
        assert "spending cap" in (await web.http.get("/failures")).text
        assert ">Raise<" in (await web.http.get("/people")).text
        form = {"account": usage.accounts(OPERATOR)[1]}
        clicks = [await web.http.post("/people/budgets/raise", data=form) for _ in range(3)]
        assert clicks[0].status_code == 200 and clicks[-1].status_code == 400  # it is no longer near
        await say("c")
        assert len(house.model.requests) == 2


async def test_facts_are_listed_in_order_and_counted_without_their_old_versions(web):
    def fill(db):
        def add(number, *replaced):
            return facts.add(db, facts.Fact(scope=OPERATOR, text=f"Fact {number}.", created=number), replaced)

        for number in range(59, 0, -1):  # a captured fact has the time of its message, not of its storing
            add(number)
        add(60, add(0).id)

    await web.app.store.write(fill)
    await web.sign_in()
    assert list(map(int, await walk(web, "/memory", "More", r"Fact (\d+)\."))) == list(range(60, 0, -1))
    oldest = (await web.http.get("/memory?order=oldest")).text
    assert re.search(r"Fact (\d+)\.", oldest)[1] == "1" and "Operator (60)" in oldest
