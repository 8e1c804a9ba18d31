import asyncio
import gc

import pytest

from bot.logs import OUR_PACKAGES
from tests.bot.scheduled.helpers import fall_due, history
from tests.bot.scheduled.test_jobs import adding
from tests.servers.channels import OTHERS
from tests.soak import FAULTS, soak
from tests.support import require_program


@pytest.mark.timeout(600)
async def test_a_short_soak_under_every_fault_loses_and_repeats_nothing(tmp_path):
    require_program("bwrap", "apt install bubblewrap")
    chats = {"telegram": 7, "discord": 7, "slack": 6, "matrix": 1} | dict.fromkeys(OTHERS, 1)
    outcome = await soak(tmp_path, chats, rounds=len(FAULTS) + 1, fault_every=1)
    assert set(outcome.faults) == set(FAULTS)
    assert (outcome.lost, outcome.repeated, outcome.crossed) == ([], [], [])
    assert outcome.side_effects and outcome.repeated_side_effects == []
    assert (outcome.undeliverable, outcome.lost_reminders) == (0, 0) and outcome.hogs_stopped
    assert (outcome.repeated_reminders, outcome.integrity) == (0, "ok")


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
