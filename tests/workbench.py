"""The real workbench, installed once into the tests' cache."""

import fcntl
import os
import subprocess
import sys
import tempfile
import zlib

from bot.features.workbench.service import KIT
from tests.support import ROOT, TEST_CACHE, missing


def require_workbench():
    kit = b"".join(path.read_bytes() for path in sorted(KIT.iterdir()) if path.is_file())
    folder = TEST_CACHE / f"workbench-{zlib.crc32(kit):08x}"
    TEST_CACHE.mkdir(parents=True, exist_ok=True)
    with open(TEST_CACHE / "workbench.lock", "w") as lock, tempfile.TemporaryDirectory() as home:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "sitecustomize.py").exists():
            env = os.environ | {"MYNAH_HOME": home, "MYNAH_WORKBENCH": str(folder)}
            command = [sys.executable, "-m", "bot", "sandbox", "install"]
            if (
                done := subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
            ).returncode:
                missing(done.stderr)
    return folder
