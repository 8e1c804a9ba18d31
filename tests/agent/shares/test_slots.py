import asyncio
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from agent.shares.slots import Slots


async def order_served(slots, scopes):
    served = []

    async def work(scope):
        async with slots.hold(scope):
            served.append(scope)
            await asyncio.sleep(0)

    await asyncio.gather(*map(work, scopes))
    return "".join(served)


async def test_a_long_queue_of_one_scope_does_not_hold_up_the_others():
    assert await order_served(Slots(1, 1), "aaaaabbc") == "aabcabaa"
    assert (await order_served(Slots(4, 2), "a" * 200 + "b")).index("b") == 2


async def test_a_large_request_is_not_passed_by_small_ones():
    slots = Slots(4, 4)
    await slots.take("a", 2)
    large = asyncio.create_task(slots.take("b", 4))
    small = asyncio.create_task(slots.take("c", 1))
    await asyncio.sleep(0)
    assert not small.done()
    large.cancel()
    await small


async def test_what_is_held_can_be_corrected():
    slots = Slots(10, 10)
    await slots.take("a", 10)
    waiting = asyncio.create_task(slots.take("b", 6))
    slots.adjust("a", -5)
    await asyncio.sleep(0)
    assert not waiting.done()
    slots.adjust("a", -1)
    await waiting


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 5), st.none() | st.integers(0, 6))))
def test_no_limit_is_passed_and_nothing_is_lost_to_a_cancellation(requests):
    slots, held = Slots(5, 3), Counter()

    async def work(scope, amount):
        async with slots.hold(scope, amount):
            held[scope] += min(amount, 3)
            try:
                assert held[scope] <= 3 and held.total() <= 5
                await asyncio.sleep(0)
            finally:
                held[scope] -= min(amount, 3)

    async def request(scope, amount, cancelled_after):
        task = asyncio.create_task(work(scope, amount))
        if cancelled_after is not None:
            for _ in range(cancelled_after):
                await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() or not task.exception()

    async def main():
        async with asyncio.timeout(10):
            await asyncio.gather(*(request(*one) for one in requests))
            await slots.take("a", 3)
            await slots.take("b", 2)

    asyncio.run(main())
