"""`mynah jobs`."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import click

from bot.cli.home import open_home
from bot.cli.output import as_json, print_json, print_lines
from bot.config import Config, home_folder
from bot.errors import UserError
from scheduler import phrases
from scheduler.config import JobsConfig
from scheduler.zones import find_zone, host_zone, iso

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from memory.work.jobs import Job

schedule_option = click.option(
    "--schedule",
    required=True,
    metavar="WHEN",
    help="A crontab line, 'every 2h', an ISO time or 'weekdays 8:00'.",
)
zone_option = click.option("--tz", metavar="ZONE", help="Default: jobs.timezone, or else this machine's.")
job_argument = click.argument("job_id", metavar="ID", type=click.IntRange(1, 2**62))


@click.group("jobs")
def command() -> None:
    """Reminders and scheduled work. Jobs run while `mynah serve` does."""


@command.command("add")
@schedule_option
@zone_option
@click.option("--prompt", default="", help="What the agent is to do.")
@click.option("--message", default="", help="A text to send as it is, with no model call.")
@click.option(
    "--script", default="", help="A sandboxed command. The prompt runs only if it prints something."
)
@click.option("--on-change", is_flag=True, help="Only if the script's output differs from its last.")
@click.option("--network", is_flag=True, help="Let the script use the network.")
@click.option(
    "--to", metavar="ADDRESS", help="Where results go, such as telegram:1001. Default: `mynah chat`."
)
@click.option("--skill", "skills", multiple=True, help="A skill for the agent to load; can be repeated.")
@click.option("--model", default="", help="Instead of the usual one.")
@click.option("--name", default="", help="What listings call it.")
def add(
    schedule: str,
    tz: str | None,
    prompt: str,
    message: str,
    script: str,
    on_change: bool,
    network: bool,
    to: str | None,
    skills: tuple[str, ...],
    model: str,
    name: str,
) -> None:
    """Add a job, which runs as the operator."""
    from memory.people import OPERATOR_ADDRESS
    from memory.scopes import OPERATOR
    from memory.work.jobs import Job
    from scheduler import jobs as manage

    if bool(message) == bool(prompt or script):
        raise click.UsageError("give either --message, or --prompt, --script or both")
    if (on_change or network) and not script:
        raise click.UsageError("--on-change and --network need --script")
    with open_home() as (config, store), store.writing() as db:
        job = Job(
            scope=OPERATOR,
            author=OPERATOR,
            kind="script" if script else "prompt" if prompt else "message",
            text=prompt or message,
            schedule=schedule,
            zone=_zone(tz, config),
            origin="" if to else OPERATOR_ADDRESS,
            address=_address(to, config) if to else OPERATOR_ADDRESS,
            name=name,
            skills=list(skills),
            model=model,
            script=script,
            network=network,
            on_change=on_change,
        )
        manage.add(db, job, time.time())
    click.echo(manage.describe(job))


@command.command("next")
@schedule_option
@zone_option
@click.option("--after", metavar="ISO", help="Default: now. Without an offset, it is read in ZONE.")
@click.option("--count", type=click.IntRange(1, 1_000_000), default=5, metavar="N", help="Default: 5.")
@as_json
def next_runs(schedule: str, tz: str | None, after: str | None, count: int, as_json: bool) -> None:
    """Print when a schedule would run."""
    zone = _zone(tz)
    moment: float | None = _moment(after, zone) if after else time.time()
    assert moment is not None
    parsed, lines = phrases.parse(schedule, zone, moment), list[str]()
    try:
        while len(lines) < count and (moment := parsed.after(moment)) is not None:
            lines.append(iso(moment, zone))
    except (OverflowError, ValueError):
        raise UserError("that many runs reach past the year 9999") from None
    click.echo(json.dumps(lines) if as_json else "\n".join(lines))


@command.command("list")
@as_json
@click.option(
    "--all", "finished", is_flag=True, help="Also the one-off jobs of the last month that have run."
)
def list_jobs(as_json: bool, finished: bool) -> None:
    """List everyone's jobs."""
    from memory.work import jobs
    from scheduler import jobs as manage

    with open_home() as (_, store), store.reading() as db:
        rows = jobs.overview(db, None, finished=finished)
    if as_json:
        print_json([manage.as_json(job, last) for job, last in rows])
    else:
        print_lines([manage.describe(job, last) for job, last in rows] or ["No job is scheduled."])


@command.command("history")
@job_argument
@as_json
def history(job_id: int, as_json: bool) -> None:
    """Show how a job's last runs went, and whether their results arrived."""
    from memory.work import jobs
    from scheduler import jobs as manage

    with _job(job_id) as (db, job):
        runs = jobs.history(db, job)
    if as_json:
        print_json([manage.run_as_json(job, run) for run in runs])
    else:
        print_lines([manage.describe_run(job, run) for run in runs] or ["It has not run yet."])


def _add_action(action: str, description: str) -> None:
    @command.command(action, help=description)
    @job_argument
    def act(job_id: int) -> None:
        from scheduler import jobs as manage

        with _job(job_id) as (db, job):
            outcome = manage.act(db, job, action, time.time())
        print_lines([outcome])


_add_action("run", "Run a job now, beside its schedule.")
_add_action("pause", "Stop a job from running.")
_add_action("resume", "Let a paused job run again.")
_add_action("delete", "Delete a job and its history.")


@contextmanager
def _job(job_id: int) -> Iterator[tuple["Connection", "Job"]]:
    from memory.work import jobs

    with open_home() as (_, store), store.writing() as db:
        if not (job := jobs.get(db, job_id)):
            raise UserError(f"there is no job {job_id}; `mynah jobs list` shows them")
        yield db, job


def _zone(given: str | None, config: Config | None = None) -> str:
    if given is not None:
        return find_zone(given).key
    return (config or Config(home_folder())).section("jobs", JobsConfig).timezone or host_zone()


def _moment(text: str, zone: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise UserError(f"--after: {text!r} is not an ISO time, such as 2030-01-31T09:00") from None
    if not 1971 < moment.year < 9900:
        raise UserError("--after: the year must be from 1972 to 9899")
    return moment.replace(tzinfo=moment.tzinfo or find_zone(zone)).timestamp()


def _address(text: str, config: Config) -> str:
    """The id of a listed person stands for their direct chat, which most platforms number differently."""
    from adapters.envelope import Address

    try:
        address = Address.parse(text.strip())
    except ValueError as error:
        raise UserError(str(error)) from None
    if not (channel := config.channels.get(address.channel)):
        known = ", ".join(config.channels) or "none"
        raise UserError(f"there is no channel {address.channel!r}; {config.path} has: {known}")
    listed = [*channel.admins, *([] if channel.allow == "workspace" else channel.allow)]
    same_id = (channel.type or address.channel) == "telegram"
    if address.chat in listed and not address.thread and not same_id:
        return f"{address.channel}:~{address.chat}"
    return str(address)
