"""The `[disk]` section."""

from msgspec import Struct

from agent.config import Positive


class DiskConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    quota_mb: Positive = 10_240  # for each person's or room's workspace and files; less on a small disk
    quota_files: Positive = 200_000  # the same, in files and folders
