"""Runs the named benchmarks, or all but the soak, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

from tests.support import has_feature

every = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py") if path.stem != "soak")
if not all(map(has_feature, ("teams", "hub", "external_memory"))):
    every.remove("teams")
failed = []
for name in sys.argv[1:] or every:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
