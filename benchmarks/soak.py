"""A long run under faults: python -m benchmarks.soak [TURNS]. The default is 100,000."""

import sys
import tempfile
from math import ceil
from pathlib import Path

import uvloop

from tests.soak import soak

CHATS = {"telegram": 166, "discord": 166, "slack": 166, "matrix": 2}


def main():
    rounds = ceil(int(sys.argv[1] if sys.argv[1:] else 100_000) / sum(CHATS.values()))
    print("turns  resident MB  descriptors  tasks")
    with tempfile.TemporaryDirectory() as folder:
        outcome = uvloop.run(
            soak(
                Path(folder),
                CHATS,
                rounds,
                fault_every=5,
                outage_seconds=150,
                report=lambda row: print(*row, flush=True),
            )
        )
    for name, value in vars(outcome).items():
        if name != "samples":
            print(f"{name}: {f'{len(value)} {str(value[:5])[:300]}' if isinstance(value, list) else value}")


if __name__ == "__main__":
    main()
