"""`mynah usage`."""

from typing import Any

import click

from bot.cli.home import open_home
from bot.cli.output import as_json, print_json

GROUPINGS = ("model", "person", "room", "job", "purpose", "day")
COUNTS = ("calls", "input", "cached", "output", "unpriced")


@click.command("usage")
@click.option(
    "--days", type=click.IntRange(1, 36_500), default=30, show_default=True, help="1 is today alone."
)
@click.option("--by", type=click.Choice(GROUPINGS), default="model", show_default=True)
@as_json
def command(days: int, by: Any, as_json: bool) -> None:
    """Show the tokens and money spent on models. `unpriced` counts the tokens that the cost leaves out."""
    from memory.models import usage

    with open_home() as (_, store), store.reading() as db:
        lines = usage.report(db, by, usage.first_of_last(days))
    if as_json:
        print_json(lines)
        return
    lines.append(usage.summed(lines))
    width = max(len(by), *(len(line.name) for line in lines))
    click.echo(f"{by:<{width}}{''.join(f'{name:>14}' for name in COUNTS)}{'cost, $':>11}")
    for line in lines:
        name = "".join(letter if letter.isprintable() else " " for letter in line.name)  # people choose it
        counts = "".join(f"{getattr(line, count):>14,}" for count in COUNTS)
        click.echo(f"{name:<{width}}{counts}{line.cost:>11,.4f}")
