# ruff: noqa: F811
import pytest

from memory.scopes import OPERATOR
from memory.work import board
from tests.bot.web import sample
from tests.bot.web.conftest import web  # noqa: F401
from tests.bot.web.test_browser import HOSTILE, press, tab  # noqa: F401


async def test_the_page_shows_tasks_as_text_and_drops_one(web):
    await web.sign_in()
    assert "No tasks yet" in (await web.http.get("/tasks")).text
    owner = {"scope": OPERATOR, "author": OPERATOR, "address": ""}
    for task in (
        board.Task(
            **owner, text="Paint <b>the fence</b>", state="blocked", holder="ada", note="Which colour?"
        ),
        board.Task(**owner, text="Check the parcel", state="waiting", due=2e9),
    ):
        await web.app.store.write(board.add, task)
    page = (await web.http.get("/tasks")).text
    assert "Paint &lt;b&gt;the fence" in page and "Which colour?" in page and "Check the parcel" in page
    assert (await web.http.post(f"/tasks/{OPERATOR}/1/drop")).json()["notice"] == "Task #1 is dropped."
    assert "Ended lately" in (await web.http.get("/tasks")).text


@pytest.mark.slow
async def test_it_shows_hostile_text_as_text_on_a_phone(house, web, tab):
    await web.app.store.write(sample.fill, HOSTILE)
    await tab.set_viewport_size({"width": 375, "height": 700})
    await tab.goto("/tasks")
    assert "<script>alert(1)</script>{{7*7}}" in await tab.text_content("main")
    assert await tab.evaluate("document.documentElement.scrollWidth") <= 375
    await press(tab, "Drop", "dropped")
    assert house.query("select id from board_tasks where state = 'dropped'") == [(3,)]
