"""The tables that plugins have made in a database.

They are read from the database, so export and erasure reach them in a process that lacks the plugin.
"""

from msgspec import Struct
from sqlalchemy import Connection, MetaData, Table, inspect, select

from memory.schema import all_tables, table


class PluginSchema(Struct):
    plugin: str
    version: int  # how many of its migrations have been applied
    tables: dict[str, list[str]]  # the sorted names of each one's columns


schemas = table("plugin_schemas", PluginSchema, key=["plugin"])


def stored_schemas(db: Connection) -> dict[str, PluginSchema]:
    """By plugin, without the tables that someone has dropped since."""
    present = set(inspect(db).get_table_names())
    return {
        plugin: PluginSchema(plugin, version, {name: tables[name] for name in tables if name in present})
        for plugin, version, tables in db.execute(select(schemas))
    }


def tables_in(db: Connection) -> dict[str, Table]:
    """Mynah's own tables and the plugins'. Reflection is slow, so the connection keeps its result."""
    stored = stored_schemas(db)
    if db.info.get("plugin_schemas") != stored:
        reflected = MetaData()
        for name in (name for schema in stored.values() for name in schema.tables):
            Table(name, reflected, autoload_with=db)
        db.info.update(plugin_schemas=stored, plugin_tables=reflected.tables)
    known = {**all_tables().tables, **db.info["plugin_tables"]}
    present = set(inspect(db).get_table_names())
    return {name: one for name, one in known.items() if name in present}
