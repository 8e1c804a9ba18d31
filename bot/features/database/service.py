"""Moving a home's mynah.db to PostgreSQL, and copying it back out."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from agent.shares.space import DiskUsage, keep_reserve
from bot.config import Config
from bot.errors import UserError
from bot.recovery import matching
from bot.recovery.merging import folder_for_replaced
from bot.storage import alone_in, database_url, open_postgres, postgres_extra
from memory import scratch
from memory.sqlite import files
from memory.store import Store


class Move(Struct):
    rows: dict[str, int]  # by table
    replaced: Path | None  # the folder that has what PostgreSQL held before


def move(config: Config, *, replace: bool, keep_file: bool = True, aside: Path | None = None) -> Move:
    """With `replace`, what the server holds is first saved in `aside`, or in a new folder of backups/."""
    path = config.home / files.NAME
    if not (url := database_url(config)):
        raise UserError(f"first set `url` under [database] in {config.path}")
    if not path.exists():
        raise UserError(f"there is no {path} to move")
    with alone_in(config.home):
        with Store.open(path) as source, open_postgres(url) as target:
            from memory.postgres import moving, queue

            with target.reading() as db:
                is_first_move = not matching.position_in(db)
                replace = replace and moving.is_used(db)
                if replace and queue.live_workers(db):
                    raise UserError("a node uses that database, or did in the last 30 s; stop it first")
            replaced = _set_aside(config.home, url, aside) if replace else None
            if is_first_move or replace:
                matching.match(config, source)
            with source.writing() as old, target.writing() as new:
                counts = moving.copy(old, new, replace)
        if keep_file:
            path.rename(config.home / files.MOVED)
        else:
            path.unlink()
    return Move(counts, replaced)


def snapshot(url: str, path: Path, check_room: Callable[[int], object]) -> None:
    """Copy a PostgreSQL database to a new SQLite file. `check_room` is told about how large it will be."""
    with postgres_extra():
        from bot.features.database import snapshots
    snapshots.snapshot(url, path, check_room)


def _set_aside(home: Path, url: str, aside: Path | None) -> Path:
    (home / "backups").mkdir(exist_ok=True)
    with scratch.folder(home, home / "backups") as folder:
        snapshot(url, folder / files.NAME, lambda size: keep_reserve(folder, DiskUsage(size, 1)))
        if not aside or (aside / files.NAME).exists():
            aside = folder_for_replaced(home)
        (folder / files.NAME).rename(aside / files.NAME)
    return aside
