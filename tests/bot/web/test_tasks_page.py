from memory.scopes import OPERATOR
from memory.work import board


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
