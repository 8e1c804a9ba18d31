"""`mynah eval`."""

import logging

import click

from bot import logs
from bot.cli.home import open_home
from bot.cli.output import as_json, print_json, print_lines
from bot.errors import ConfigError, UserError
from bot.features.evaluation.tasks import AREAS, LANGUAGES, SETS, SHORT_RUN, load


@click.command("eval")
@click.option("--model", "models", multiple=True, metavar="NAME", help="Repeat it to compare models.")
@click.option("--tasks", "chosen", type=click.Choice([*SETS, "all"]), default="all", help="By default, all.")
@click.option("--area", "areas", type=click.Choice(AREAS), multiple=True, help="Can be repeated.")
@click.option("--language", "languages", type=click.Choice(LANGUAGES), multiple=True, help="Can be repeated.")
@click.option("--short", is_flag=True, help=f"Only {SHORT_RUN} tasks, from all the areas.")
@click.option("--seconds", type=click.IntRange(1, 3600), default=120, help="A task's time limit.")
@as_json
def command(
    models: tuple[str, ...],
    chosen: str,
    areas: tuple[str, ...],
    languages: tuple[str, ...],
    short: bool,
    seconds: int,
    as_json: bool,
) -> None:
    """Try a model on everyday tasks, each in a scratch home. What it spends counts in the budget."""
    import uvloop

    from agent.models.types import ModelConfigError
    from bot.features.evaluation.report import comparison
    from bot.features.evaluation.service import Evaluation

    tasks = load(SETS if chosen == "all" else [chosen], areas, languages)[: SHORT_RUN if short else None]
    if not tasks:
        raise UserError("No task is of that area and in that language.")
    with open_home() as (config, store):
        logs.configure(config.secrets.redact, logging.ERROR)
        evaluation = Evaluation(config, store, tasks, seconds, lambda line: print_lines([line], err=True))
        reports = evaluation.reports
        try:
            uvloop.run(evaluation.run(list(dict.fromkeys(name.strip() for name in models)) or [""]))
        except ModelConfigError as error:
            raise ConfigError(config.secrets.redact(str(error))) from None
        except KeyboardInterrupt:
            for report in reports[-1:]:
                report.stopped = "It was interrupted."
            raise
        finally:
            if as_json and reports:
                print_json([report.summary() for report in reports])
            elif tried := [report for report in reports if report.outcomes]:
                print_lines(
                    ["", *(line for report in tried for line in report.failures()), *comparison(tried)]
                )
    if stopped := [report for report in reports if report.stopped]:
        ends = (
            f"{r.model} stopped after {len(r.outcomes)} of {r.planned} tasks. {r.stopped}" for r in stopped
        )
        raise UserError(" ".join(ends))
