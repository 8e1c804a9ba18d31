"""`mynah import`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.home import open_home, run_app
from bot.cli.output import print_json, print_lines
from bot.config import home_folder
from bot.errors import UserError

if TYPE_CHECKING:
    from bot.config import Config
    from memory.store import Store


with_erased = click.option("--with-erased", is_flag=True, help="Also bring what is an erased person's.")


@click.group("import")
def command() -> None:
    """Bring in data from elsewhere."""


@command.command("transcripts")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@with_erased
def transcripts(file: Path, with_erased: bool) -> None:
    """Add messages to the operator's history, and index them.

    FILE is JSON Lines of {"id", "conversation", "session", "sender", "time", "text"}. Messages that are
    already there are skipped. If any line is bad, nothing is imported.
    """
    from memory.chats import imports
    from memory.config import MemoryConfig
    from memory.ledger import Ledger, owner_key
    from memory.people import OPERATOR_ACCOUNT
    from memory.scopes import OPERATOR

    with open_home() as (config, store):
        config.section("memory", MemoryConfig)  # a mistake in it should stop us now, not halfway
        if not with_erased and owner_key("person", *OPERATOR_ACCOUNT) in Ledger(config.home).erased():
            raise UserError("the operator's data was erased; if this may bring it back, add --with-erased")
        try:
            added, known = imports.add(store, OPERATOR, imports.read_json_lines(file), _counter("Stored"))
        except imports.BadImport as error:
            raise UserError(f"nothing was imported: {file}: {error}") from None
        index_by_meaning(config, store)
    click.echo(f"Imported {added:,} message(s)" + (f"; {known:,} were already there." if known else "."))


def index_by_meaning(config: "Config", store: "Store") -> None:
    """Give what was imported its vectors. It is already found by its words, so a failure is only reported."""
    import asyncio

    from agent.models.types import ModelError
    from bot.features.search.service import open_searcher

    async def index() -> None:
        async with open_searcher(config, store) as searcher:
            await searcher.catch_up(_counter("Embedded"))

    try:
        asyncio.run(index())
    except ModelError as error:
        reason = config.secrets.redact(str(error))
        click.echo(f"mynah: indexed by words only, until the embedder works. {reason}", err=True)


def _counter(label: str) -> Callable[[int], None]:
    total = 0

    def count(more: int) -> None:
        nonlocal total
        total += more
        if sys.stderr.isatty():
            click.echo(f"\x1b[K{label} {total:,}\r", nl=False, err=True)

    return count


def _add_importer(name: str, title: str, variable: str) -> None:
    @command.command(
        name,
        help=f"Bring the persona, memory, skills, transcripts, jobs and settings of {title}.\n\n"
        f"FOLDER is its home, by default ${variable} or ~/.{name}. It is only read. "
        "Importing again adds what is new.",
    )
    @click.argument("folder", required=False, type=click.Path(path_type=Path))
    @click.option("--dry-run", is_flag=True, help="Only report what would be brought, and what skipped.")
    @click.option(
        "--owner", metavar="ACCOUNT", help="Yours, like telegram:1001, for what has no known owner."
    )
    @click.option("--start-jobs", is_flag=True, help="The old bot is stopped, so its jobs may run here.")
    @click.option("--json", "as_json", is_flag=True, help="Print the report as a JSON object.")
    @with_erased
    def import_home(
        folder: Path | None,
        dry_run: bool,
        owner: str | None,
        start_jobs: bool,
        as_json: bool,
        with_erased: bool,
    ) -> None:
        from bot.features.importers import hermes, openclaw
        from bot.features.importers.bundle import Owner
        from bot.features.importers.report import report
        from bot.features.importers.service import Importer

        reader = hermes if name == "hermes" else openclaw
        folder = (folder or Path(os.environ.get(variable) or f"~/.{name}")).expanduser().absolute()
        if not any((folder / sign).exists() for sign in reader.MARKER_FILES):
            raise UserError(f"{folder} is not a home of {title}: it has no {reader.MARKER_FILES[0]}")
        if home_folder().resolve().is_relative_to(folder.resolve()):
            raise UserError(f"Mynah's home must lie outside {folder}")
        if owner is not None and not all(owner.partition(":")):
            raise click.UsageError("--owner takes an account, such as telegram:1001")
        account = Owner(*owner.split(":", 1)) if owner else None
        importer = Importer(reader.read(folder), home_folder(), account, with_erased)
        new = None
        if not dry_run:
            with open_home() as (config, store):
                new = importer.apply(store, start_jobs)
                index_by_meaning(config, store)
            if importer.skills:
                new["skills"] = run_app(importer.install_skills)
        summary = report(importer, new, title, start_jobs)
        if as_json:
            print_json(summary)
        else:
            print_lines([f"{'Would bring' if dry_run else 'Brought'} from {folder}:", *summary.lines()])


_add_importer("hermes", "Hermes", "HERMES_HOME")
_add_importer("openclaw", "OpenClaw", "OPENCLAW_STATE_DIR")
