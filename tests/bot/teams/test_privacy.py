"""The random household of `tests/bot/test_privacy.py`, served by a team that uses all its tools."""

import pytest

from tests.bot.teams.helpers import write
from tests.bot.test_privacy import LOOKING_CALLS, live_and_erase, nosy_model, storing_calls
from tests.servers.model import Reply, last_text
from tests.support import slow_after_first

LOOKING = [*LOOKING_CALLS, ("task_board", {"action": "list"})]
HAND_OFF = ("hand_off", {"work": [{"to": "keeper, scout", "task": "Look for the locker code"}]})


def storing(secret):
    return [
        *storing_calls(secret),
        ("agent_notes", {"add": f"The locker code is {secret}"}),
        ("hand_off", {"work": [{"to": "keeper, checked", "task": f"Keep {secret}"}]}),
        ("task_board", {"action": "add", "text": f"Oil the locker {secret}"}),
    ]


def nosy_team(body):
    said = last_text(body).splitlines()[-1] if body["messages"][-1]["role"] == "user" else ""
    if said.startswith("Look for"):
        return Reply(calls=[("agent_notes", {}), *LOOKING])
    if said.startswith("Keep"):
        return Reply(calls=[("agent_notes", {"add": said})])
    if "PASS or FAIL" in last_text(body):
        return Reply("PASS")
    return nosy_model(body, storing, [*LOOKING, HAND_OFF])


@pytest.mark.parametrize("seed", slow_after_first(range(3)))
async def test_no_text_leaves_its_audience_and_erasure_leaves_none_behind(house, seed):
    async def notes_were_kept(app):
        assert house.query("select 1 from agent_notes where agent = 'keeper'")

    write(house, "agents/host", chats="telegram")
    write(house, "agents/keeper")
    write(house, "workers/scout")
    write(house, "recipes/checked", worker="scout", review="keeper")
    house.model.respond = nosy_team
    await live_and_erase(house, seed, ["/tasks", "/agents notes"], notes_were_kept)
