"""The bad days. Each strikes at a random moment of a round."""

import asyncio
import resource
from contextlib import suppress

HOG = "mkdir -p many; seq 9000 | (cd many; xargs touch); fallocate -l 1G big; head -c 1G /dev/zero > zeros"
DAYS = {}


def day(function):
    DAYS[function.__name__] = function
    return function


@day
async def kill(run):
    await run.house.restart()


@day
async def provider_outage(run):
    run.model.is_down = True
    await asyncio.sleep(run.outage_seconds)
    run.model.is_down = False


async def fail_platforms(run, status, seconds, **options):
    for platform in run.house.platforms:
        platform.fail(status, **options)
    await asyncio.sleep(seconds)
    for platform in run.house.platforms:
        platform.fail(0)


@day
async def platform_outage(run):
    await fail_platforms(run, run.chance.choice([404, 502]), run.outage_seconds, receiving=True)


@day
async def bursts_of_5xx(run):
    for status in (500, 502, 504):
        await fail_platforms(run, status, run.chance.uniform(0.1, run.outage_seconds / 6))
        await asyncio.sleep(0.2)


@day
async def dropped_connections(run):
    await asyncio.gather(*(platform.drop_connection() for platform in run.house.platforms))


@day
async def rate_limit(run):
    await asyncio.gather(*(one.rate_limit(1) for one in run.house.platforms if one.has_rate_limit))


@day
async def full_disk(run):
    """No file can be written past its first byte. A process that starts meanwhile inherits that."""
    before = resource.prlimit(run.house.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    await asyncio.sleep(1.5)
    for process in run.gauges.processes():
        with suppress(ProcessLookupError):
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)


@day
async def clock_jump(run):
    """Forwards, by more than the hour within which a job catches up; the next time, back."""
    run.set_clock(0 if run.clock_offset else run.chance.randrange(4000, 7200))


@day
async def disk_hog(run):
    for command in (HOG, "rm -rf big many zeros"):
        await run.aside("hog", f"Run: {command}")


@day
async def runaway_spending(run):
    """On a dear model that never stops calling tools."""
    await run.aside("spender", "Keep going.")


@day
async def erasure(run):
    token = f"gone{run.outcome.turns}z"
    await run.aside("leaver", f"/remember My word is {token}")
    await run.aside("leaver", f"My word is {token}")
    account = f"{run.house.platform.name}:{await run.house.platform.user('leaver')}"
    erased = await run.house.cli("people", "erase", account, "--yes", keep_config=True)
    left = "select 1 from messages where text like :word union all select 1 from facts where text like :word"
    if erased.status or run.house.query(left, word=f"%{token}%"):
        run.outcome.blame("not erased", erased)
