"""A real Synapse on loopback, installed on first use and started once per test process."""

import atexit
import fcntl
import functools
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from tests.support import TEST_CACHE, missing

VERSION = "1.163.2"
SERVER_NAME = "localhost"
MAX_UPLOAD = 2_000_000
# Synapse leaves when its standard input closes, so it does not outlive a test process that is killed.
_LAUNCHER = """
import os, runpy, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
runpy.run_module("synapse.app.homeserver", run_name="__main__")
"""


def installed_python():
    home = TEST_CACHE / f"synapse-{VERSION}"
    python = home / "bin/python"
    TEST_CACHE.mkdir(parents=True, exist_ok=True)
    with open(TEST_CACHE / "synapse.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ((home / "installed").exists() and python.exists()):
            for command in (
                [sys.executable, "-m", "venv", "--clear", home],
                [python, "-m", "pip", "install", "--quiet", f"matrix-synapse=={VERSION}"],
            ):
                done = subprocess.run(command, capture_output=True, text=True)
                if done.returncode:
                    missing(f"could not install Synapse: {done.stderr[-500:]}")
            (home / "installed").touch()
    return python


def _config(folder, port):
    free = {"per_second": 1000, "burst_count": 1000}
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
    return {
        "server_name": SERVER_NAME,
        "listeners": [listener | {"resources": [{"names": ["client", "media"]}]}],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": str(folder / "media"),
        "signing_key_path": str(folder / "signing.key"),
        "pid_file": str(folder / "pid"),
        "macaroon_secret_key": "for tests only",
        "bcrypt_rounds": 4,
        "max_upload_size": MAX_UPLOAD,
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "presence": {"enabled": False},
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "rc_message": free,
        "rc_registration": free,
        "rc_room_creation": free,
        "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), free),
        "rc_joins": {"local": free},
        "rc_joins_per_room": free,
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), free),
    }


@functools.cache
def synapse_url():
    python, folder = installed_python(), Path(tempfile.mkdtemp(prefix="synapse-"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "config.yaml").write_text(json.dumps(_config(folder, port)))
    with open(folder / "log", "w") as log:
        command = [python, "-c", _LAUNCHER, "-c", folder / "config.yaml"]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=folder)

    @atexit.register
    def stop():
        process.kill()
        process.communicate()
        shutil.rmtree(folder, ignore_errors=True)

    while process.poll() is None:
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=30)) as probe:
            probe.request("GET", "/_matrix/client/v3/register/available?username=probe")
            if probe.getresponse().status == 200:  # the port opens before the database answers
                return f"http://127.0.0.1:{port}"
        time.sleep(0.2)
    raise RuntimeError(f"Synapse did not start: {(folder / 'log').read_text()[-2000:]}")
