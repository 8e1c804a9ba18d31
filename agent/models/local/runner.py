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
    """Also ends this process when stdin closes, which happens however the parent dies.

    Until then, each further byte asks it to release its model's weights.
    """
    settings = json.loads(sys.stdin.readline())
    os.nice(settings.get("nice", 0))

    def watch() -> None:
        try:
            while os.read(0, 1):
                release_pages(settings["path"])
        finally:
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    return settings


def release_pages(path: str) -> None:
    """Leave a mapped file's pages to the kernel's cache. They come back when they are next read."""
    if sys.platform != "linux":
        return
    import ctypes
    import mmap

    ending = os.fsencode(os.path.realpath(path)) + b"\n"
    with open("/proc/self/maps", "rb") as mappings:
        for line in mappings:
            addresses, mode, _ = line.split(maxsplit=2)
            if mode == b"r--s" and line.endswith(ending):  # a private mapping would lose its changes
                start, end = (int(address, 16) for address in addresses.split(b"-"))
                pages = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
                ctypes.CDLL(None).madvise(*pages, mmap.MADV_DONTNEED)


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
