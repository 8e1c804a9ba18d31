"""Opens a home's database."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from sqlalchemy import Table

from bot.config import Config
from bot.errors import ConfigError, UserError
from bot.locks import Locks
from bot.plugins import Extension, blamed_on
from bot.recovery import matching
from memory import scratch
from memory.plugin_tables import stored_schemas
from memory.schema import all_tables
from memory.sqlite.files import MOVED
from memory.store import Store

RESTORING = "run/restoring"  # exists while the home is partly the old one and partly the backup


class DatabaseConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    url: str = ""  # a postgresql:// URL, for a cluster; or MYNAH_DATABASE_URL; with neither, SQLite
    takeover_seconds: float = 5  # a node that is silent for this long loses its turns and channels

    def __post_init__(self) -> None:
        if self.url and not self.url.startswith(("postgresql://", "postgres://")):
            raise ValueError("url must begin with postgresql://; leave it out to use SQLite")
        if not 2 <= self.takeover_seconds <= 30:
            raise ValueError("takeover_seconds must be between 2 and 30")


def database_url(config: Config) -> str:
    """Empty for SQLite. The variable lets a container have its database before it has a config."""
    return config.section("database", DatabaseConfig).url or config.env.get("MYNAH_DATABASE_URL", "")


def open_store(config: Config, *, accepting: bool = False) -> Store:
    """With `accepting`, the database becomes this home's even if it is empty or was another's."""
    home = config.home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    scratch.sweep(home)
    url = database_url(config)
    path = home / "mynah.db"
    # In each case Mynah would seem to have forgotten everything.
    if (home / RESTORING).exists():
        raise ConfigError(f"a restore of {home} was cut short: run `mynah restore FILE --replace` again")
    if url and path.exists():
        raise ConfigError(f"database.url is set, but {path} exists: run `mynah db move`")
    if not url and not path.exists() and (home / MOVED).exists():
        raise ConfigError(f"this home was moved to PostgreSQL: set `url` under [database] in {config.path}")

    def if_empty(what: str = "the database is empty") -> None:
        if not accepting:
            matching.refuse_empty(home, what)

    if not (url or (path.exists() and path.stat().st_size)):
        if_empty(f"{path} is {'empty' if path.exists() else 'missing'}")
    store = open_postgres(url, if_empty) if url else Store.open(path)
    try:
        if accepting:
            matching.accept(home, store)
        matching.match(config, store)
    except BaseException:
        store.close()
        raise
    return store


def open_postgres(url: str, if_empty: Callable[[], None] = lambda: None) -> Store:
    with postgres_extra():
        from memory.postgres.store import PostgresStore
    return PostgresStore.connect(url, if_empty)


@contextmanager
def postgres_extra() -> Iterator[None]:
    """Around the first import of what needs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"PostgreSQL needs {error.name}: run pip install '.[postgres]' in Mynah's checkout"
        ) from None


def prepare_tables(store: Store, plugins: Iterable[Extension]) -> None:
    """Create or migrate the tables that these plugins declare. Ordinarily it writes nothing."""
    for plugin in plugins:
        part = plugin.part("tables")
        tables = [t for t in vars(part).values() if isinstance(t, Table) and t.metadata.info.get("plugin")]
        steps = getattr(part, "MIGRATIONS", ()) if tables or part is not plugin.module else ()
        if not tables and not steps:
            continue
        with store.reading() as db:
            stored = stored_schemas(db).get(plugin.name)
        columns = {table.name: sorted(table.c.keys()) for table in tables}
        if stored and stored.version == len(steps) and stored.tables | columns == stored.tables:
            continue
        from memory.migrations.plugins import migrate

        all_tables()  # its imports are slow, so they come before the write lock
        with store.writing() as db, blamed_on(plugin.origin):
            migrate(db, plugin.name, tables, steps)


@contextmanager
def alone_in(home: Path) -> Iterator[None]:
    """For replacing the database: no other Mynah has it open, and none can begin to serve."""
    locks = Locks(home)
    try:
        own = locks.owner  # this also clears away the locks of dead processes
        others = [path for path in (home / "run").glob("process-*") if path.name != own]
        if others or not locks.take("serve"):
            raise UserError(f"Mynah is running on {home}; stop it first")
        yield
    finally:
        locks.release()
