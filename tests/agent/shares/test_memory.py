import asyncio

import pytest

from agent.sandbox import Sandbox, SandboxConfig
from tests.agent.sandbox import backends
from tests.support import until

HOLD = "head -c 30M /dev/zero > /tmp/held; touch up$RANDOM; sleep 60"


@pytest.fixture
async def start(tmp_path):
    tasks = []

    def start(command, scope=7, **options):
        tasks.append(asyncio.create_task(sandbox.run(command, tmp_path / f"workspaces/{scope}", **options)))
        return tasks[-1]

    with backends.bubblewrap(tmp_path):
        sandbox = Sandbox(SandboxConfig(backend="bubblewrap", memory_mb=64), tmp_path)
        yield start
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def test_a_short_command_waits_neither_for_its_owners_jobs_nor_for_background_ones(start, tmp_path):
    long = [start(HOLD, background=True), *(start(HOLD, scheduled=True) for _ in range(20))]
    await until(lambda: len(list(tmp_path.glob("workspaces/7/up*"))) >= 4)
    assert (await start("echo hi")).output == (await start("echo hi", scope=8)).output == "hi\n"
    assert len(list(tmp_path.glob("workspaces/7/up*"))) <= 5 and not any(task.done() for task in long)


@pytest.mark.parametrize(("scopes", "words"), [("7777777", "this chat's"), ("777778888", "all")])
async def test_past_a_joint_limit_the_heaviest_scope_loses_a_command(start, scopes, words):
    light = start("sleep 60", scope=9)
    heavy = [start(HOLD, scope, background=True) for scope in scopes]
    done, _ = await asyncio.wait(heavy, return_when=asyncio.FIRST_COMPLETED)
    assert f"{words} commands together used more than" in done.pop().result().output
    assert not light.done()
