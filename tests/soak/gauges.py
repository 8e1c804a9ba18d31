"""Samples what Mynah holds, and says whether that has levelled off."""

import time
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import psutil

MB = 2**20
# How a quarter is summed up, and by how much the last may exceed the one before: a share of it, and a number.
LEVEL = {
    "mb": (median, 0.03, 2),
    "children_mb": (max, 0.1, 40),  # they come and go
    "blocks": (median, 0.03, 5),
    "fds": (median, 0.05, 20),
    "tasks": (median, 0, 20),
    "wal_mb": (max, 0, 8),
}
GROWING = ("db_mb", "files_mb", "logs_mb")  # with the transcript
TURNS_TO_LEVEL = 40_000  # in fewer, the caches and the chats' windows are still filling


class Sample(NamedTuple):
    turns: int
    seconds: int
    mb: float  # PSS
    children_mb: float
    blocks: int  # thousands, of Python's allocator
    fds: int  # the children's too
    tasks: int
    wal_mb: float
    db_mb: float
    files_mb: float
    logs_mb: float
    to_embed: int  # texts that wait for the embedder, which gives way to replies
    harness_mb: float
    cpu_s: int  # since the last `kill -9`
    children_s: int
    harness_s: int


def row(values):
    return "".join(
        f"{value:>{max(len(name), 6) + 1}}" for name, value in zip(Sample._fields, values, strict=True)
    )


class Gauges:
    def __init__(self, house):
        self.house, self.samples, self.began = house, [], time.monotonic()

    def processes(self):
        server = psutil.Process(self.house.process.pid)
        return [server, *server.children(recursive=True)]

    def sample(self, turns):
        memory, cpu, descriptors = [], [], 0
        for process in self.processes():
            with suppress(psutil.Error):
                descriptors += process.num_fds()
                memory.append(process.memory_full_info().pss)
                cpu.append(sum(process.cpu_times()[:2]))
        tasks, blocks = map(int, next((self.house.home.parent / "counts").iterdir()).name.split("-"))
        disk = dict.fromkeys(("wal_mb", *GROWING), 0)
        for path in self.house.home.rglob("*"):
            kind = {"mynah.db": "db_mb", "mynah.db-wal": "wal_mb"}.get(path.name, "files_mb")
            with suppress(FileNotFoundError):
                disk["logs_mb" if ".log" in path.name else kind] += path.is_file() and path.stat().st_size
        sizes = disk | {"mb": memory[0], "children_mb": sum(memory[1:])}
        sizes["harness_mb"] = psutil.Process().memory_info().rss
        [(to_embed,)] = self.house.query("select count(*) from search_documents where vector is null")
        counts = {"blocks": blocks // 1000, "fds": descriptors, "tasks": tasks, "to_embed": to_embed}
        counts |= {"turns": turns, "seconds": round(time.monotonic() - self.began)}
        counts |= {"cpu_s": round(cpu[0]), "children_s": round(sum(cpu[1:]))}
        counts["harness_s"] = round(time.process_time())
        self.samples.append(Sample(**counts, **{name: round(size / MB, 1) for name, size in sizes.items()}))
        return self.samples[-1]

    def trends(self):
        """Lines on the second half, which is one process's, and what should be level there and is not."""
        half = self.samples[len(self.samples) // 2 :]
        if len(half) < 2:
            return [], []
        lines, rising = [], []
        for name, (summed, share, number) in LEVEL.items():
            values = [getattr(sample, name) for sample in half]
            third, fourth = summed(values[: len(half) // 2]), summed(values[len(half) // 2 :])
            lines.append(
                f"{name}: {third:g} in the third quarter, {fourth:g} in the last, at most {max(values):g}"
            )
            if fourth > third * (1 + share) + number and half[-1].turns >= TURNS_TO_LEVEL:
                rising.append(name)
        for name in GROWING:
            growth = (
                (getattr(half[-1], name) - getattr(half[0], name)) * MB / (half[-1].turns - half[0].turns)
            )
            lines.append(f"{name}: {getattr(half[-1], name):g}, growing by {growth:,.0f} bytes a turn")
        return lines, rising
