"""`mynah batch`."""

import logging
import sys
from pathlib import Path

import click

from bot.cli.home import run_app
from bot.cli.output import print_lines
from bot.errors import UserError


@click.command("batch")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--concurrency", type=click.IntRange(1, 256), default=4, help="Prompts that run at once.")
@click.option("--model", default="", help="Use this model instead of the configured one.")
@click.option("--tools", help="Offer only these tools, with commas between them; '' for none.")
@click.option("--name", help="Runs with the same name continue one another. By default, the file's path.")
def command(file: Path, concurrency: int, model: str, tools: str | None, name: str | None) -> None:
    """Run each prompt in FILE, and print the trajectories as JSON Lines. Run it again to resume."""
    import msgspec

    from bot.app import App
    from bot.features.batches.service import Batch, BatchItem, read_items

    chosen = None if tools is None else tuple(sorted(set(tools.replace(",", " ").split())))
    outcomes: list[str] = []

    async def run(app: App) -> None:
        def report(item: BatchItem, failure: str) -> None:
            outcomes.append(failure)
            print_lines([f"[{len(outcomes)}/{len(items)}] {item.id}: {failure or 'done'}"], err=True)

        items = read_items(file, app.chat_config.message_chars)
        batch = Batch(app, name or str(file.resolve()), model, chosen)
        await app.models.prepare(lambda line: click.echo(line, err=True))
        await batch.run(items, concurrency, report)
        with app.store.reading() as db:
            for item in items:
                sys.stdout.buffer.write(msgspec.json.encode(batch.trajectory(db, item)) + b"\n")

    run_app(run, logging.ERROR)
    if failed := sum(map(bool, outcomes)):
        raise UserError(f"{failed} of {len(outcomes)} prompts failed. The same command tries those again.")
