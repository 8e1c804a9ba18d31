import asyncio
import gc

import pytest

from bot.logs import OUR_PACKAGES
from tests.bot.scheduled.helpers import fall_due, history
from tests.bot.scheduled.test_jobs import adding
from tests.servers.channels import OTHERS
from tests.soak.days import DAYS
from tests.soak.run import soak
from tests.support import require_program

pytestmark = pytest.mark.slow


@pytest.mark.timeout(600)
async def test_a_short_soak_under_every_fault_loses_and_repeats_nothing(tmp_path):
    require_program("bwrap", "apt install bubblewrap")
    people = {"telegram": 6, "discord": 5, "slack": 5, "matrix": 1, "app": 2} | dict.fromkeys(OTHERS, 1)
    async with soak(tmp_path, people, embedder=False) as run:
        days = [day async for day in run.play(rounds=len(DAYS) + 1, calm_rounds=0)]
        outcome = run.judge()
    assert set(days) == {None, *DAYS}
    assert outcome.wrong.keys() <= {"did not work"}, outcome.examples
    assert outcome.wrong["did not work"] < 5, outcome.examples  # what chance makes of an act can be a fair no
    for name in ("side effects", "hogs stopped", "reminders and passed-on messages that came"):
        assert outcome.seen[name], name
    assert 100 < outcome.seen["cents spent by the runaway"] <= 2000  # the clock may pass midnight


def living_objects():
    """Mynah's own, and tasks. The servers in this process keep all that they are sent."""
    gc.collect()
    modules = (str(getattr(type(each), "__module__", "")) for each in gc.get_objects())
    return sum(module.partition(".")[0] in OUR_PACKAGES for module in modules) + len(asyncio.all_tasks())


async def test_turns_and_job_runs_leave_nothing_behind_in_memory(house):
    async def live(days):
        for day in range(days):
            await house.ask("ben", f"Good morning, number {day}")
            await fall_due(app, 1)
        return living_objects()

    house.model.script(*adding(prompt="Sum up the news"))
    async with house.app() as app:
        early, late = await live(10), await live(60)
        assert history(app, 1)[-1] == ("ok", "delivered")
    assert late - early < 60  # less than one a day
