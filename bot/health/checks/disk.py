"""Whether the home's disk has room, in bytes and in files."""

import os

from bot.health.types import Result, Subject
from scheduler.config import HeartbeatConfig

LEAST_FREE_FILES = 1000
FIX = "Delete old backups or large files in workspaces/, or set `days` under [retention]."


async def check(subject: Subject) -> list[Result]:
    volume = os.statvfs(subject.config.home)
    free_mb = volume.f_bavail * volume.f_frsize >> 20
    fault = ""
    if free_mb < subject.config.section("heartbeat", HeartbeatConfig).min_free_mb:
        fault = f"Only {free_mb:,} MB are free."
    elif volume.f_files and volume.f_favail < LEAST_FREE_FILES:  # some volumes count no files
        fault = f"Only {volume.f_favail:,} more files (inodes) can be made."
    return [Result("disk", "The disk", fault, FIX)]
