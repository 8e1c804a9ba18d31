"""A long run on every channel, with bad days: python -m benchmarks.soak [TURNS].

Ctrl-C ends it with the verdict so far. It exits with 1 if anything was lost, leaked or overspent, or if
something that should level off did not. `tests/soak/gauges.py` explains the columns.
"""

import argparse
import asyncio
import logging
import signal
import sys
import tempfile
import traceback
from math import ceil
from pathlib import Path

import uvloop

from tests.soak.days import DAYS
from tests.soak.gauges import TURNS_TO_LEVEL, Sample, row
from tests.soak.run import soak

# Few where the server is a real one, or a slow one. With 13 rooms, that is 500 chats.
PEOPLE = {"telegram": 200, "discord": 80, "slack": 80, "feishu": 40, "signal": 40, "wecom": 20}
PEOPLE |= {"app": 16, "whatsapp": 4, "email": 4, "matrix": 3}
SAMPLES = 50


async def play(run, turns, bad_days):
    rounds = ceil(turns / len(run.chats))
    calm_rounds = max(rounds // (bad_days + 1) - 1, 0)
    print(f"{rounds} rounds of {len(run.chats)} chats\n{row(Sample._fields)}  wrong", flush=True)
    days, shown, number = [], 0, 0
    async for day in run.play(rounds, calm_rounds):
        days, number = days + [day] * bool(day), number + 1
        if not number % ceil(rounds / SAMPLES):
            sample = run.gauges.sample(run.outcome.turns)
            print(row(sample), f"{run.outcome.wrong.total():6}", *days, flush=True)
            days = []
        for example in run.outcome.examples[shown:]:
            print("!", example, flush=True)
        shown = len(run.outcome.examples)


def verdict(run, ended):
    outcome = run.judge()
    lines, rising = run.gauges.trends()
    for title, counts in (("Acts", outcome.acts), ("Bad days", outcome.days)):
        print(f"\n{title}:", ", ".join(f"{name} {count:,}" for name, count in counts.most_common()))
    print("", *(f"{count:8,} {name}" for name, count in sorted(outcome.seen.items())), "", *lines, sep="\n")
    print(*outcome.examples, sep="\n")
    print(f"{ended} after {outcome.turns:,} turns. Wrong: {dict(outcome.wrong) or 'nothing'}.")
    if outcome.turns >= TURNS_TO_LEVEL:
        print(f"Still rising: {', '.join(rising) or 'nothing'}.")
    return not (outcome.wrong or rising)


async def main(folder, options):
    people = {name: ceil(count * options.scale) for name, count in PEOPLE.items()}
    async with soak(folder, people, seed=options.seed, outage_seconds=options.outage, window=12_000) as run:
        playing = asyncio.create_task(play(run, options.turns, options.bad_days))
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, playing.cancel)
        await asyncio.wait([playing])
        if not playing.cancelled() and (error := playing.exception()):
            traceback.print_exception(error)
            run.outcome.blame("broke off", repr(error))
        return verdict(run, "Stopped" if playing.cancelled() else "Ended")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turns", type=int, nargs="?", default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="of the number of people")
    parser.add_argument("--bad-days", type=int, default=3 * len(DAYS), help="about how many")
    parser.add_argument("--outage", type=float, default=15, help="seconds")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the home and the log")
    arguments = parser.parse_args()
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # the SMTP server warns at each sign-in
    with tempfile.TemporaryDirectory() as scratch:
        (where := (arguments.keep or Path(scratch, "soak")).absolute()).mkdir(parents=True)
        sys.exit(not uvloop.run(main(where, arguments)))
