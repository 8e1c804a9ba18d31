"""`mynah doctor`."""

import asyncio
import logging
import sys

import click

from bot.cli.home import run_app
from bot.cli.output import as_json, print_json
from bot.config import Config, home_folder
from bot.errors import ConfigError, DatabaseUnusable, UserError
from bot.logs import CONTROLS

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command("doctor")
@as_json
def command(as_json: bool) -> None:
    """Make the checks of `status`, and try the config, models, channels and sandbox. A fault exits with 1.

    Each configured model is asked one short question.
    """
    from bot.features.doctor import service

    try:
        findings = run_app(service.examine, logging.ERROR)
    except ConfigError as error:
        fix = "Correct that, and run this again for the other checks."
        findings = [service.Finding("config", "fault", str(error), fix)]
    except DatabaseUnusable as error:
        findings = asyncio.run(service.without_database(Config(home_folder()), error.cause))
    except (UserError, OSError) as error:
        fix = "Make sure that $MYNAH_HOME is a folder of yours, on a disk with room."
        findings = [service.Finding("home", "fault", str(error), fix)]
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            lines = finding.detail.split("\n") + ([f"Fix: {finding.fix}"] if finding.fix else [])
            text = f"\n{'':18}".join(line.translate(CONTROLS) for line in lines)
            click.secho(finding.state.ljust(7), fg=COLOURS[finding.state], nl=False)
            click.echo(f" {finding.check:9} {text}")
    sys.exit(1 if any(finding.state == "fault" for finding in findings) else 0)
