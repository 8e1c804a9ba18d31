"""Statements that every turn runs. SQLAlchemy compiles them, and on SQLite the driver runs them directly.

There, SQLAlchemy's own work around a lookup by key takes several times as long as the lookup.
"""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Executable, Insert, Select, TextClause, Update
from sqlalchemy.sql.compiler import SQLCompiler

Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete | TextClause
Values = Mapping[str, Any]
Rows = Sequence[Sequence[Any]]


class Prepared:
    """Make one for each statement, at import. Its parameters are those of `Connection.execute`."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._lists: list[str] | None = None  # the parameters that stand for the items of an IN
        self._compiled: dict[tuple[object, ...], _Compiled] = {}

    def all(self, db: Connection, /, **values: Any) -> Rows:
        if db.dialect.name != "sqlite":
            return db.execute(self.statement, values).all()
        return self.compiled(db.dialect, values).execute(db, values)[0]

    def scalar(self, db: Connection, /, **values: Any) -> Any:
        rows = self.all(db, **values)
        return rows[0][0] if rows else None

    def run(self, db: Connection, /, **values: Any) -> int:
        """Returns how many rows it changed."""
        if db.dialect.name != "sqlite":
            return db.execute(self.statement, values).rowcount
        return self.compiled(db.dialect, values).execute(db, values)[1]

    def run_each(self, db: Connection, rows: Sequence[Values]) -> Rows:
        """For one or more rows with the same keys. Returns what the statement does, in their order."""
        if db.dialect.name != "sqlite":
            result = db.execute(self.statement, rows)
            return result.all() if result.returns_rows else []
        compiled = self.compiled(db.dialect, rows[0])
        return [returned for values in rows for returned in compiled.execute(db, values)[0]]

    def compiled(self, dialect: Dialect, values: Values) -> "_Compiled":
        if self._lists is None:
            self._lists = list(_Compiled(self.statement, dialect, values).items)
        key = (*values, *[len(values[name]) for name in self._lists])
        if key not in self._compiled:
            self._compiled[key] = _Compiled(self.statement, dialect, values)
        return self._compiled[key]


def mappings(
    db: Connection, query: Executable | Prepared, values: Values, most: int | None = None
) -> list[dict[str, Any]]:
    """A query's rows, by their columns' names."""
    if isinstance(query, Prepared) and db.dialect.name == "sqlite":
        compiled = query.compiled(db.dialect, values)
        columns, rows = compiled.columns, compiled.execute(db, values)[0][:most]
    else:
        with db.execute(query.statement if isinstance(query, Prepared) else query, values) as result:
            columns = list(map(str, result.keys()))  # msgspec takes no subclass of str
            rows = result.fetchmany(most) if most else result.all()
    return [dict(zip(columns, row, strict=True)) for row in rows]


class _Compiled:
    """A statement's SQL for one set of parameters. It keeps none of their values."""

    def __init__(self, statement: Statement, dialect: Dialect, values: Values) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(values))
        assert isinstance(compiled, SQLCompiler)
        expanded = compiled.construct_expanded_state(dict(values))
        self._sql = expanded.statement
        self.items = expanded.parameter_expansion
        list_of = {item: name for name, items in self.items.items() for item in items}
        defaults = {column.key: column.default.arg for column in compiled.insert_prefetch}  # type: ignore[union-attr]
        self._constants = {
            name: defaults.get(name, value)
            for name, value in expanded.parameters.items()
            if list_of.get(name, name) not in values
        }
        self._names = list(expanded.positiontup or ())
        types = [compiled.binds[list_of.get(name, name)].type.dialect_impl(dialect) for name in self._names]
        self._encoders = _by_place([kind.bind_processor(dialect) for kind in types])
        returned = [] if isinstance(statement, TextClause) else list(statement.exported_columns)
        self.columns = [str(column.key) for column in returned]
        types = [column.type.dialect_impl(dialect) for column in returned]
        self._decoders = _by_place([kind.result_processor(dialect, None) for kind in types])

    def execute(self, db: Connection, values: Values) -> tuple[Rows, int]:
        named = {**self._constants, **values}
        for name, items in self.items.items():
            named.update(zip(items, named[name], strict=True))
        arguments = _converted([named[name] for name in self._names], self._encoders)
        try:
            cursor = db.connection.driver_connection.execute(self._sql, arguments)  # type: ignore[union-attr]
            rows = cursor.fetchall()
        except sqlite3.Error as error:  # raised as SQLAlchemy's, past the listeners that health checks have
            db._handle_dbapi_exception(error, self._sql, None, None, None)
        if self._decoders:
            rows = [_converted(list(row), self._decoders) for row in rows]
        return rows, cursor.rowcount


Converters = list[tuple[int, Callable[[Any], Any]]]


def _by_place(converters: Sequence[Callable[[Any], Any] | None]) -> Converters:
    return [(place, converter) for place, converter in enumerate(converters) if converter]


def _converted(row: list[Any], converters: Converters) -> list[Any]:
    for place, converter in converters:
        row[place] = converter(row[place])
    return row
