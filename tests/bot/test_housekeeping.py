import time

from memory import housekeeping
from tests.bot.scheduled.helpers import fall_due, history


async def test_old_records_go_but_a_jobs_history_and_peoples_turns_stay(house):
    async with house.app() as app:
        await house.ask("ben", "/remind every 1h stretch")
        for _ in range(55):
            await fall_due(app, 1)
        assert await app.store.write(housekeeping.prune, time.time()) == 0
        await app.store.write(housekeeping.prune, time.time() + 31 * 86_400)
        assert history(app, 1) == [("ok", "delivered")] * 50
    assert len(house.query("select 1 from outbox")) == 50
    assert dict(house.query("select kind, count(*) from inbox group by 1")) == {"command": 1, "reminder": 50}
