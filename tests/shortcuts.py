"""Makes Mynah cheaper in the tests' own process, mostly by doing once what each test would repeat.

A `mynah` that a test starts as a process of its own takes none of these shortcuts.
"""

import functools
import shutil

from sqlalchemy.util import LRUCache

from agent.models.local import children
from bot.features.skills import folders
from memory.postgres import connections as postgres
from memory.sqlite import connections as sqlite
from memory.store import Store


class CompiledStatements(LRUCache):
    """SQLAlchemy's keys begin with the dialect, of which each engine has its own, though all are alike."""

    def get(self, key, default=None):
        return super().get(key[1:], default)

    def __setitem__(self, key, statement):
        super().__setitem__(key[1:], statement)


def share_compiled_sql(patch):
    for module in (sqlite, postgres):
        options = {"compiled_cache": CompiledStatements(3000)}
        patch.setattr(
            module, "create_engine", functools.partial(module.create_engine, execution_options=options)
        )


def copy_new_databases(patch, template):
    open_store = Store.open.__func__
    open_store(Store, template).close()

    def open_copy(cls, path, **options):
        if path.exists():
            return open_store(cls, path, **options)
        shutil.copy(template, path)
        store = open_store(cls, path, **options)
        with store.writing():  # creating the tables would have left a connection open too
            return store

    patch.setattr(Store, "open", classmethod(open_copy))


def trust_the_disk(patch):
    """Only a power cut could tell the difference."""
    patch.setattr(sqlite, "PRAGMAS", (*sqlite.PRAGMAS, "synchronous=OFF"))
    patch.setattr(sqlite, "SYNCED", sqlite.UNSYNCED)


def read_built_in_skills_once(patch):
    read, remembered = folders.header_of, functools.cache(folders.header_of)

    def header_of(file, **options):
        return (remembered if file.is_relative_to(folders.BUILT_IN) else read)(file, **options)

    patch.setattr(folders, "header_of", header_of)


def give_models_one_thread(patch):
    """More would spin while they wait for each other, as the other tests have the cores."""
    patch.setattr(children, "cores", lambda: 1)
