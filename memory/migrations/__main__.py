"""Writes a revision from the tables that the code declares.

    python -m memory.migrations next add_colours

Read what `next` writes: it takes a renamed column for a dropped one, and does not see the word index.
"""

import subprocess
import sys

import click
from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext
from sqlalchemy import Connection, create_engine

from memory.migrations import revisions
from memory.schema import all_tables

TEMPLATE = '''"""{title}. Written by `python -m memory.migrations`; once released, it never changes."""

import sqlalchemy as sa
from alembic import op

revision = "{number:04}"
down_revision = "{previous:04}"


def upgrade() -> None:
{steps}
'''


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("next")
@click.argument("name")
def following(name: str) -> None:
    with create_engine("sqlite://").connect() as db:
        revisions.upgrade(db, "head")
        last = int(MigrationContext.configure(db).get_current_revision() or 0)
        steps = _steps_from(db)
    path = revisions.FOLDER / "versions" / f"{last + 1:04}_{name}.py"
    title = name.replace("_", " ").capitalize()
    path.write_text(TEMPLATE.format(title=title, number=last + 1, previous=last, steps=steps))
    for arguments in (["format"], ["check", "--fix"]):
        subprocess.run([sys.executable, "-m", "ruff", *arguments, "--quiet", path], check=True)
    click.echo(path)


def _steps_from(db: Connection) -> str:
    def is_declared(name: str | None, kind: str, _: object) -> bool:
        return kind != "table" or name in all_tables().tables

    context = MigrationContext.configure(db, opts={"include_name": is_declared})
    operations = produce_migrations(context, all_tables()).upgrade_ops
    assert operations
    lines = render_python_code(operations).splitlines()
    return "\n".join(line for line in lines if "# ###" not in line)


if __name__ == "__main__":
    main()
