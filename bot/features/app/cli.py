"""`mynah app`."""

import click

from bot.cli.home import open_home


@click.command("app")
@click.argument("person", default="terminal:operator")
@click.option("--sign-out", is_flag=True, help="Sign all their devices out instead.")
def command(person: str, sign_out: bool) -> None:
    """Print a link that signs PERSON in to the web app, such as a member who has lost their only device."""
    from bot.access import Access
    from bot.features.app import devices, links

    with open_home() as (config, store), store.writing() as db:
        access = Access.of(config)
        scope = access.find_person(db, person).account.scope
        operator, owner = access.operator(db), access.principal(db, scope, scope)
        if sign_out:
            click.echo(f"Devices signed out: {devices.sign_out_all(db, operator, owner)}.")
            return
        link = links.link(links.require_url(config), devices.offer_to(db, operator, owner))
    click.echo(link)
    click.echo(f"That link works once, within {devices.CODE_SECONDS // 60} minutes.", err=True)
