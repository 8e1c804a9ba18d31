"""How Mynah connects to PostgreSQL."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import msgspec
import psycopg
from psycopg.abc import Buffer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.json import set_json_dumps, set_json_loads
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import (
    BinaryExpression,
    BindParameter,
    Connection,
    Dialect,
    Engine,
    Integer,
    bindparam,
    create_engine,
)
from sqlalchemy.dialects.postgresql.psycopg import PGCompiler_psycopg
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.schema import CreateIndex
from sqlalchemy.sql.compiler import DDLCompiler
from sqlalchemy.types import NullType, TypeDecorator

from memory import locks

WRITE_LOCK = locks.HOME_KEY  # every write holds it, shared or alone
IDLE_LIMIT = 3  # seconds for which a frozen process can keep the others from writing

# So that a server that has vanished is noticed in seconds. The URL may say otherwise.
DEFAULTS = {
    "application_name": "mynah",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
# The queries are short and all go by an index, whatever the statistics of a young table say.
SETTINGS = "SET jit = off; SET enable_seqscan = off; SET client_encoding = 'UTF8'"


class _TextDumper(StrDumperUnknown):
    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\ufffd"))  # PostgreSQL's text cannot hold it


class CheckedConnection(psycopg.Connection[Any]):
    @cached_property
    def checks(self) -> list[Callable[[object], None]]:
        """Each is shown a statement before it runs, and may raise."""
        return []


class _CheckedCursor(psycopg.Cursor[Any]):
    def execute(self, query: Any, *args: Any, **kwargs: Any) -> Self:
        self._check(query)
        return super().execute(query, *args, **kwargs)

    def executemany(self, query: Any, *args: Any, **kwargs: Any) -> None:
        self._check(query)
        super().executemany(query, *args, **kwargs)

    def _check(self, query: object) -> None:
        for check in getattr(self.connection, "checks", ()):
            check(query)


@compiles(CreateIndex, "postgresql")
def _create_index(statement: CreateIndex, compiler: DDLCompiler, **options: Any) -> str:
    """Partial indexes are declared only with `sqlite_where`, as naming this dialect would import it."""
    dialects = statement.element.dialect_options
    if (where := dialects["sqlite"]["where"]) is not None:
        dialects["postgresql"]["where"] = where
    return str(compiler.visit_create_index(statement, **options))  # type: ignore[no-untyped-call]


class _IntegerArray(TypeDecorator[Iterable[int]]):
    impl = NullType
    cache_ok = True

    def process_bind_param(self, value: Iterable[int] | None, dialect: Dialect) -> str:
        return "{" + ",".join([f"{number:d}" for number in value or ()]) + "}"


class _Compiler(PGCompiler_psycopg):
    def visit_in_op_binary(self, binary: BinaryExpression[Any], operator: object, **options: Any) -> str:
        """A list of ids is one parameter, so that its statement is planned once, whatever its length."""
        items = binary.right
        if isinstance(items, BindParameter) and items.required and isinstance(binary.left.type, Integer):
            array = self.process(bindparam(items.key, type_=_IntegerArray()), **options)
            return f"{self.process(binary.left, **options)} = ANY({array}::bigint[])"
        return str(self._generate_generic_binary(binary, " IN ", **options))


def conninfo(url: str) -> str:
    return make_conninfo(**DEFAULTS | conninfo_to_dict(url))  # type: ignore[arg-type]


def connect(info: str) -> Engine:
    """Each statement commits by itself, as on SQLite, unless `BEGIN` was sent."""

    def create() -> psycopg.Connection[Any]:
        connection = CheckedConnection.connect(info, autocommit=True, cursor_factory=_CheckedCursor)
        connection.adapters.register_dumper(str, _TextDumper)
        set_json_dumps(msgspec.json.encode, connection)
        set_json_loads(msgspec.json.decode, connection)
        connection.execute(SETTINGS)
        return connection

    engine = create_engine(
        "postgresql+psycopg://",
        creator=create,
        isolation_level="AUTOCOMMIT",
        use_native_hstore=False,
        hide_parameters=True,  # they hold people's words, and errors are logged
    )
    engine.dialect.statement_compiler = _Compiler
    engine.dialect.supports_server_side_cursors = False  # they need a transaction
    return engine


def driver(db: Connection) -> CheckedConnection:
    connection = db.connection.driver_connection
    assert isinstance(connection, CheckedConnection)
    return connection
