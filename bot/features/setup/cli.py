"""`mynah setup`."""

import logging
import sys

import click

from bot import logs
from bot.cli.home import database_errors, open_home
from bot.cli.output import print_lines
from bot.config import home_folder
from bot.errors import UserError
from bot.locks import is_held


@click.command("setup")
@click.option("--model", default="", metavar="NAME", help="Such as anthropic/claude-sonnet-5-6, or local.")
@click.option("--base-url", default="", metavar="URL", help="A server of your own that has that model.")
@click.option("--channel", "channels", multiple=True, metavar="PLATFORM", help="Can be repeated.")
@click.option("--admin", "admins", multiple=True, metavar="ACCOUNT", help="Such as telegram:1001.")
@click.option("--timezone", default="", metavar="ZONE", help="The home's, such as Europe/Berlin.")
@click.option("--language", default="", metavar="CODE", help="The home's, such as de or zh.")
@click.option("--unattended", is_flag=True, help="Ask nothing; take keys and tokens from the environment.")
@click.option("--no-check", is_flag=True, help="Save without trying the model and the tokens.")
@click.option("--code", is_flag=True, help="Only print a new code that makes its sender an admin.")
def command(
    model: str,
    base_url: str,
    channels: tuple[str, ...],
    admins: tuple[str, ...],
    timezone: str,
    language: str,
    unattended: bool,
    no_check: bool,
    code: bool,
) -> None:
    """Choose a model, connect a platform, and become the admin. Run it again to change or add one."""
    from bot.config.drafts import Draft
    from bot.features.setup.wizard import Wizard
    from bot.storage import open_store

    if base_url and not model:
        raise click.UsageError("--base-url needs --model")
    if wrong := [admin for admin in admins if not all(admin.partition(":"))]:
        raise click.UsageError(f"--admin takes an account such as telegram:1001, not {wrong[0]!r}")
    if not code:
        draft = Draft(home_folder())
        logs.configure(str, logging.CRITICAL)  # each failure is told in a sentence
        with database_errors(), open_store(draft.config()) as store:
            wizard = Wizard(draft, store, interactive=not unattended, tests_connections=not no_check)
            try:
                if model or unattended or not (channels or admins) or not draft.table("model"):
                    wizard.model(model.strip(), base_url.strip())
                wizard.channels([name.lower() for name in channels], admins)
                wizard.timezone(timezone.strip())
                wizard.language(language.strip())
                wizard.feature_steps()
            except click.Abort:
                if sys.stdin.isatty():
                    raise
                raise UserError("there is nobody to answer the questions; use --unattended") from None
        wizard.draft.save()
        click.echo(f"\nThe settings are in {draft.home}.")
        if not (unattended or no_check):
            _offer_extras()
    _next_steps(code)


def _offer_extras() -> None:
    from agent.sandbox import workbench

    what = "`mynah eval --short` tries the model on ten everyday tasks, and counts in today's budget."
    _offer(what, "eval", short=True)
    if not workbench.installed():
        _offer("`mynah sandbox install` lets Mynah make charts and documents (250 MB).", "sandbox", "install")


def _offer(what: str, *names: str, **options: object) -> None:
    from bot.cli import mynah  # at the top, it would be taken for a subcommand

    context = click.get_current_context()
    command: click.Command | None = mynah
    for name in names:
        command = command.get_command(context, name) if isinstance(command, click.Group) else None
    if not command:  # its folder has been deleted
        return
    click.echo(what)
    try:
        if click.confirm("Run that now?", False):
            context.invoke(command, **options)
    except UserError as error:  # the steps that follow are still needed
        print_lines([str(error)])
    except (click.Abort, KeyboardInterrupt):
        click.echo()


def _next_steps(code_wanted: bool) -> None:
    from adapters.registry import find_platform
    from bot.access import Access
    from memory.identity import admin_codes

    with open_home() as (config, store), store.writing() as db:
        kinds = {channel.type or name for name, channel in config.channels.items()}
        platforms = [platform for platform in map(find_platform, sorted(kinds)) if platform]
        has_chat = any(platform.is_chat for platform in platforms)
        wanted = code_wanted or (has_chat and not Access.of(config).admins(db))
        code = admin_codes.offer(db) if wanted else ""
    if not code_wanted:
        if not kinds:
            click.echo("Run `mynah` to chat in the terminal.")
        elif is_held(config.home / "run/serve"):
            click.echo("Restart `mynah serve` to use them.")
        else:
            click.echo("Start Mynah with `mynah serve`, or for good with `mynah service install`.")
    if code:
        click.echo(
            f"To become the admin, send the bot this direct message within an hour:\n\n    /claim {code}"
        )
        for platform in platforms:
            if platform.setup.claim_hint:
                click.echo(f"\n{platform.setup.claim_hint.format(code=code)}")
