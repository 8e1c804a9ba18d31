"""python -m tests.privacy --steps 100000 --seed 1"""

import argparse
import asyncio
import gc
import sys
import time
import traceback
from collections import Counter

from tests.privacy.accounts import running_servers
from tests.privacy.life import STEPS, Life, has_accounts, has_app


async def main(servers):
    parser = argparse.ArgumentParser(prog="python -m tests.privacy", description="Run the property test.")
    parser.add_argument("--steps", type=int, default=2000, help=f"in all; a life has {STEPS}")
    parser.add_argument("--seed", type=int, default=0, help="of the first life; the others count on from it")
    parser.add_argument("--keep-going", action="store_true", help="give each failure one line, and go on")
    options = parser.parse_args()
    tally, failures = Counter(), 0
    gc.freeze()
    gc.set_threshold(50_000)  # collecting once after each life is quicker
    began = time.monotonic()
    for seed, taken in enumerate(range(0, options.steps, STEPS), options.seed):
        try:
            await Life(seed, tally, servers if has_accounts(seed) else None, has_app(seed)).live(
                min(STEPS, options.steps - taken)
            )
        except Exception as error:
            failures += 1
            if not options.keep_going:
                traceback.print_exc()
                break
            print(f"seed {seed}: {error!r:.250}", flush=True)
        gc.collect()
    print(", ".join(f"{name} {count}" for name, count in tally.most_common()))
    steps = sum(count for name, count in tally.items() if not name.startswith("("))
    seconds = f"{time.monotonic() - began:.0f} s ({time.process_time():.0f} s of CPU)"
    print(f"{steps} steps in {seconds}; {failures} lives failed")
    return bool(failures)


with running_servers() as started:
    sys.exit(asyncio.run(main(started)))
