import asyncio

import pytest

from tests.bot.test_background import Research
from tests.cluster.nodes import node
from tests.support import until


@pytest.mark.slow
async def test_another_node_leaves_background_work_alone_while_its_node_lives(house):
    work = Research(house)
    async with node(house, serving=True, prepare=work.install), node(house, prepare=work.install):
        await work.begin()
        taken = "select 1 from procrastinate_jobs where lock like 'background:%' and status = 'doing'"
        await until(lambda: house.query(taken))
        await asyncio.sleep(1.2)
        await work.finish()
        await until(lambda: not house.query("select 1 from procrastinate_jobs"))
    assert house.query("select max(attempt) from inbox") == [(1,)]


@pytest.mark.slow
async def test_background_work_outlives_its_node(house):
    work = Research(house)
    async with node(house, serving=True, prepare=work.install) as holder:
        await holder.app.sessions.stop(0)
        async with node(house, prepare=work.install):
            await work.begin()
        async with node(house, prepare=work.install):
            await work.sees("The ferry is cheapest.")
    assert work.runs == 1
