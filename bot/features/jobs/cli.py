"""`mynah jobs`."""

import json
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from bot.cli.home import as_operator, open_home, run_app
from bot.cli.output import as_json, print_json, print_lines
from bot.config import Config, home_folder
from bot.errors import UserError
from scheduler import phrases
from scheduler.config import JobsConfig
from scheduler.zones import find_zone, iso

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from bot.access import Principal
    from bot.features.jobs.kinds import JobKinds
    from memory.work.jobs import Job, JobRun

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
@click.option("--network", is_flag=True, help="Let the script reach public hosts.")
@click.option("--host", "hosts", multiple=True, help="With --network: only this one; can be repeated.")
@click.option(
    "--to", metavar="ADDRESS", help="Where results go, such as telegram:1001. Default: `mynah chat`."
)
@click.option("--skill", "skills", multiple=True, help="A skill for the agent to load; can be repeated.")
@click.option("--model", default="", help="Instead of the usual one.")
@click.option("--name", default="", help="What listings call it.")
@click.option("--kind", metavar="NAME", help="Another kind of job, such as a plugin's.")
@click.option(
    "--option", "options", multiple=True, metavar="KEY=VALUE", help="Of that kind; can be repeated."
)
def add(
    tz: str | None,
    prompt: str,
    message: str,
    to: str | None,
    kind: str | None,
    options: list[str],
    hosts: list[str],
    **fields: Any,
) -> None:
    """Add a job, which runs as the operator."""
    from agent.sandbox.hosts import wanted
    from bot.features.jobs import service
    from memory.people import OPERATOR_ADDRESS
    from scheduler.display import describe

    script = fields["script"]
    if (message and (prompt or script)) or not (message or prompt or script or kind):
        raise click.UsageError("give either --message, or --prompt, --script or both")
    if (fields["on_change"] or fields["network"]) and not script:
        raise click.UsageError("--on-change and --network need --script")
    if hosts and not fields["network"]:
        raise click.UsageError("--host needs --network")
    if script and kind:
        raise click.UsageError("give either --script or --kind")
    config = Config(home_folder())
    name = kind or ("script" if script else "prompt" if prompt else "message")
    fields |= {"text": prompt or message, "options": _options(options), "skills": list(fields["skills"])}
    if hosts:
        fields["options"]["hosts"] = wanted(script, hosts)
    fields["zone"] = _zone(tz, config)
    fields["origin"] = "" if to else OPERATOR_ADDRESS
    fields["address"] = _address(to, config) if to else OPERATOR_ADDRESS
    _perform(lambda db, actor, kinds: describe(service.add(db, actor, kinds.named(name), **fields)), name)


@command.command("next")
@schedule_option
@zone_option
@click.option("--after", metavar="ISO", help="Default: now. Without an offset, it is read in ZONE.")
@click.option("--count", type=click.IntRange(1, 1_000_000), default=5, metavar="N", help="Default: 5.")
@as_json
def next_runs(schedule: str, tz: str | None, after: str | None, count: int, as_json: bool) -> None:
    """Print when a schedule would run."""
    zone = _zone(tz)
    start = _moment(after, zone) if after else time.time()
    parsed = phrases.parse(schedule, zone, start)
    lines: list[str] = []
    try:
        while len(lines) < count and (moment := parsed.after(start)) is not None:
            lines.append(iso(moment, zone))
            start = moment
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
    from scheduler import display

    with open_home() as (_, store), store.reading() as db:
        rows = jobs.overview(db, None, finished=finished)
    if as_json:
        print_json([display.as_json(job, last) for job, last in rows])
    else:
        print_lines([display.describe(job, last) for job, last in rows] or ["No job is scheduled."])


@command.command("history")
@job_argument
@as_json
def history(job_id: int, as_json: bool) -> None:
    """Show how a job's last runs went, and whether their results arrived."""
    from scheduler import display

    job, runs = _read(job_id)
    if as_json:
        print_json([display.run_as_json(job, run) for run in runs])
    else:
        print_lines([display.describe_run(job, run) for run in runs] or ["It has not run yet."])


def _add_action(action: str, description: str) -> None:
    @command.command(action, help=description)
    @job_argument
    def act(job_id: int) -> None:
        from bot.features.jobs import service

        kind = _read(job_id)[0].kind if action == "delete" else None  # a kind has a say only in deletion
        _perform(partial(service.act, action=action, job_id=job_id), kind)


@command.command("move")
@job_argument
@schedule_option
@click.option("--tz", metavar="ZONE", help="Default: the job's own.")
def move(job_id: int, schedule: str, tz: str | None) -> None:
    """Give a job another time. What WHEN does not name stays."""
    from bot.features.jobs import service

    _perform(lambda db, actor, _: service.move(db, actor, job_id, schedule, tz or ""), None)


@command.command("done")
@job_argument
def done(job_id: int) -> None:
    """Confirm a reminder, so that it is not repeated."""
    from bot.features.jobs.reminders import service

    _perform(lambda db, actor, _: service.confirm(db, actor, job_id), None)


_add_action("run", "Run a job now, beside its schedule.")
_add_action("pause", "Stop a job from running.")
_add_action("resume", "Let a paused job run again.")
_add_action("delete", "Delete a job and its history.")


def _read(job_id: int) -> tuple["Job", list["JobRun"]]:
    from memory.work import jobs

    with open_home() as (_, store), store.reading() as db:
        if not (job := jobs.get(db, job_id)):
            raise UserError(f"There is no job {job_id} here. `mynah jobs list` lists them.")
        return job, jobs.history(db, job)


def _perform(operation: Callable[["Connection", "Principal", "JobKinds"], str], kind: str | None) -> None:
    """Print an operation's outcome. Other features' and plugins' kinds need the app, which is slower."""
    from bot.features.jobs.built_in import BUILT_IN
    from bot.features.jobs.kinds import JobKinds

    if kind and kind not in BUILT_IN:
        outcome = run_app(
            lambda app: app.store.write(lambda db: operation(db, app.access.operator(db), app.get(JobKinds)))
        )
    else:
        with as_operator() as (db, actor):
            outcome = operation(db, actor, JobKinds(BUILT_IN))
    print_lines([outcome])


def _options(pairs: list[str]) -> dict[str, object]:
    """A key that is repeated gives a list."""
    values: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.UsageError(f"--option {pair!r} must be written KEY=VALUE")
        values.setdefault(key, []).append(value)
    return {key: given if len(given) > 1 else given[0] for key, given in values.items()}


def _zone(given: str | None, config: Config | None = None) -> str:
    if given is not None:
        return find_zone(given).key
    return (config or Config(home_folder())).section("jobs", JobsConfig).usual_zone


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
