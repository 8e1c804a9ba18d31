"""How subcommands print: lines, aligned columns, or JSON."""

import time
from collections.abc import Iterable, Mapping, Sequence

import click
import msgspec

from bot.logs import CONTROLS

as_json = click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
OWNERS = "operator, shared, or a person or room such as telegram:1001"
whose = click.option("--of", "owner", default="operator", show_default=True, help=f"Whose: {OWNERS}.")
TIMES = ("time", "created", "received", "finished", "expires")


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value).decode())


def print_lines(lines: Iterable[str], err: bool = False) -> None:
    """People's text can hold control characters, which a terminal would obey."""
    click.echo("".join(f"{line.translate(CONTROLS)}\n" for line in lines), nl=False, err=err)


def print_listing(rows: Sequence[Mapping[str, object]], as_json: bool) -> None:
    if as_json:
        print_json(rows)
        return
    table = [[key.upper() for key in row] for row in rows[:1]]
    table += [[_cell(key, value) for key, value in row.items()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print_lines("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)


def _cell(key: str, value: object) -> str:
    if key in TIMES and isinstance(value, float):
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(value))
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return "" if value is None else str(value).translate(CONTROLS)
