"""`mynah why`."""

import click
import msgspec

from bot.cli.home import open_home
from bot.cli.output import as_json, print_lines, print_listing
from bot.health.report import server_state


@click.command("why")
@click.argument("which", nargs=-1)
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, metavar="N", help="Default: 10.")
@as_json
def command(which: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Explain what became of the latest messages, newest first.

    WHICH is a person's name, an address such as telegram:1001, a channel, or a turn's number.
    """
    from bot.access import Access
    from bot.features.why import service

    with open_home() as (config, store), store.reading() as db:
        serving, report = server_state(config.home)
        reported = report.channels if report else {}
        faults = reported if serving else None
        found = service.explain(db, Access.of(config), faults, " ".join(which), limit)
    print_listing(msgspec.to_builtins(found), as_json)
    if not found:
        print_lines([service.NOTHING, service.IN_GROUPS], err=True)
    print_lines(service.obstacles(faults), err=True)
