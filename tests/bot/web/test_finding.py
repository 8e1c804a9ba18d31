"""Every list has pages, a search finds all that matches, and a turn shows all that it did."""

import asyncio
import re

from agent.tools.base import tool
from memory import people, rooms, sessions, transcripts
from memory.chats import posts
from memory.identity import audit
from memory.knowledge import facts, reflections
from memory.scopes import OPERATOR
from memory.transcripts import Entry
from memory.work import board
from tests.bot.web.conftest import serving
from tests.bot.web.test_pages import walk
from tests.servers.model import Reply
from tests.support import has_feature, until


async def test_a_search_lists_every_match_once_by_a_words_start_and_in_rooms(web):
    def fill(db):
        dee, eve = (people.add(db, "telegram", name, name).scope for name in ("Dee", "Eve"))
        room = rooms.add(db, "telegram", "-1", "Family").scope
        for scope, author, numbers in ((dee, dee, range(45)), (room, dee, [45]), (room, eve, [46])):
            said = [Entry(role="user", text=f"The dentist, visit {n}.", author=author) for n in numbers]
            transcripts.append(db, scope, sessions.current(db, scope, f"telegram:{scope}").id, said)
        for number in range(120):
            facts.add(
                db, facts.Fact(scope=dee, text=f"Saw the dentist, visit {number}.", created=999 - number)
            )
        return dee

    async def found(path):
        return list(map(int, await walk(web, path, "More", r"visit (\d+)\.")))

    dee = await web.app.store.write(fill)
    await web.sign_in()
    for words in "dentist", "dent":
        assert sorted(await found(f"/conversations?q={words}")) == list(range(47))
        assert sorted(await found(f"/conversations?q={words}&owner={dee}")) == list(range(46))
        assert sorted(await found(f"/memory?q={words}")) == list(range(120))
    assert await found("/memory?q=dent&order=newest") == list(range(120))
    for words in "zebra", "%22*'", "-":
        assert await found(f"/conversations?q={words}") == await found(f"/memory?q={words}") == []


async def test_each_list_can_be_paged_to_its_end_and_back(web):
    def fill(db):
        whose = {"scope": OPERATOR, "author": OPERATOR}
        for n in range(45):
            audit.record(db, OPERATOR, "reload", f"item {n}.")
            lesson = reflections.Reflection(
                **whose, time=n, report=f"item {n}.", lesson="", needs_person=False
            )
            reflections.add(db, lesson)
            board.add(db, board.Task(**whose, address="", text=f"item {n}.", state="done"))

    await web.app.store.write(fill)
    await web.sign_in()
    lists = [("/people", "Older", "Newer", "actions=36"), ("/failures", "Older", "Newer", "reflections=30")]
    lists += [("/tasks", "More", "Back", "ended=40")] if has_feature("teams") else []
    for path, forward, back, last in lists:
        for start, label in (path, forward), (f"{path}?{last}", back):
            assert sorted(map(int, await walk(web, start, label, r"item (\d+)\."))) == list(range(45)), start
        beyond = await web.http.get(f"{path}?{last}{'0' * 16}")
        assert beyond.status_code == 200 and f">{back}<" in beyond.text


async def test_a_long_turn_has_each_step_on_one_page_and_shows_a_call_without_a_result(house):
    began = asyncio.Event()

    @tool("read")
    async def step(context, label: str) -> str:
        """Take a step."""
        if label == "last":
            began.set()
            await asyncio.Future()
        return f"Took {label}"

    house.config["agent"] = {"steps": 50}
    labels = [*(f"number-{n}" for n in range(40)), "last"]
    house.model.script(*(Reply(calls=[("step", {"label": label})]) for label in labels))
    async with serving(house, lambda app: app.agent.toolbox.add(step)) as web:
        await web.sign_in()
        await house.platform.say("ann", "Walk")
        await until(began.is_set)
        await until(lambda: len(house.query("select 1 from usage")) == len(labels))
        [(turn, session)] = house.query("select turn, session from messages where text = 'Walk'")
        path = f"/conversations/{session}"
        for start, label in (path, "Earlier"), (f"{path}?from=1", "Later"), (f"{path}?at=1", "Later"):
            assert len(await walk(web, start, label, '<li class="model">')) == len(labels)
            shown = await walk(web, start, label, r"<pre>[^<]*label[^<]*(number-\d+|last)")
            assert sorted(shown) == sorted(labels)
        assert re.search(r"step</code>\s*<span[^>]*>running", (await web.http.get(path)).text)
        await web.http.post(f"/turns/{turn}/stop")
        assert re.search(r"step</code>\s*<span[^>]*>no result", (await web.http.get(path)).text)


async def test_a_mistyped_command_is_no_failure_and_a_retry_counts(house, web):
    async def figures():
        page = (await web.http.get("/")).text
        return re.search(r"Answered today</h2><b>(\d+)<.*?(\w+) failed", page, re.S).groups()

    await web.sign_in()
    for text in "/hlep", "/queue sideways", "Hello", "/retry":
        await house.ask("ann", text)
    await web.app.models.budget.settle()
    assert await figures() == ("2", "none")
    assert "No turn has failed" in (await web.http.get("/failures")).text
    [(mistyped,)] = house.query("select min(id) from inbox where kind = 'command'")
    assert f"Turn {mistyped}" in (await web.http.get(f"/conversations/turn/{mistyped}")).text

    house.model.respond = lambda body: Reply(status=401, error="bad key")
    await house.ask("ann", "/retry")
    assert await figures() == ("2", "1")
    assert "All is well" not in (await web.http.get("/")).text
    [link] = re.findall(r"/conversations/turn/\d+", (await web.http.get("/failures")).text)
    assert "Ended: " in (await web.http.get(link, follow_redirects=True)).text


async def test_the_chat_has_its_earlier_messages_and_their_files(web):
    def fill(db):
        for n in range(150):
            said = {"key": str(n), "text": f"line {n}.", "file": None if n else "files/plan.pdf"}
            posts.add(db, posts.Post(scope=OPERATOR, address=f"web:{OPERATOR}", **said))

    await web.app.store.write(fill)
    await web.sign_in()
    for start, label in ("/chat", "Earlier"), ("/chat?before=31", "Later"):
        assert sorted(map(int, await walk(web, start, label, r"line (\d+)\."))) == list(range(150))
    assert await walk(web, "/chat", "Earlier", r'"/chat/files/1" download>([^<]+)') == ["plan.pdf"]
