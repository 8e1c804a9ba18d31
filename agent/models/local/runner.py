"""A child process that serves one GGUF model on loopback.

It is run as a script, and imports nothing of Mynah's, to stay small. Its settings are the first line of
stdin, which keeps the key out of the process list.
"""

import json
import os
import sys
import threading
from importlib import import_module
from typing import Any


def receive_settings() -> Any:
    """Also ends this process when stdin closes, which happens however the parent dies."""
    settings = json.loads(sys.stdin.readline())
    os.nice(settings.get("nice", 0))

    def watch() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    return settings


def report(**fields: str) -> None:
    print(json.dumps(fields), flush=True)


def main() -> None:
    settings = receive_settings()
    xllamacpp = import_module("xllamacpp")  # a compiled module without type information

    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    params.sampling.temp = 0.3  # small models ramble at the default
    params.cache_ram_mib = 0
    params.verbosity = 1  # errors only
    params.ui = params.warmup = params.fit_params = False
    for name, value in settings["params"].items():
        setattr(params, name, value)
    server = xllamacpp.Server(params)
    report(result=server.listening_address)
    threading.Event().wait()


if __name__ == "__main__":
    main()
