"""`mynah skills`."""

import asyncio
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.home import as_operator, open_home, run_app
from bot.cli.output import as_json, print_json, print_lines
from bot.config import Config, home_folder
from bot.errors import UserError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from bot.app import App
    from bot.features.skills.installing import Found
    from bot.features.skills.library import Skill
    from memory.knowledge.skills import Learned

in_scope = click.option("--scope", type=int, help="Whose skill, if several have this name.")
warn = partial(click.echo, err=True)


@click.group("skills")
def command() -> None:
    """List, find, install, roll back and improve skills."""


@command.command("list")
@as_json
def list_(as_json: bool) -> None:
    """Every skill: those in folders, broken ones too, and everyone's learned ones."""
    from bot.features.skills.library import Library

    found = run_app(lambda app: app.get(Library).everything())
    if as_json:
        print_json([_as_dict(skill) for skill in found])
        return
    for skill in found:
        kind = f"learned, scope {skill.learned.scope}" if skill.learned else skill.trust
        remark = f"not offered: {skill.unavailable}" if skill.unavailable else skill.warning
        text = f"BROKEN {skill.file}: {skill.problem}" if skill.problem else skill.description
        print_lines([f"{skill.name} ({kind}): {text}" + (f" [{remark}]" if remark else "")])


@command.command()
@click.argument("words", nargs=-1)
@as_json
def search(words: tuple[str, ...], as_json: bool) -> None:
    """Look through the hubs under [skills]. With no words, list all that they have."""
    from bot.features.skills import sources
    from bot.features.skills.config import SkillsConfig
    from bot.features.skills.installing import public

    config = Config(home_folder())
    found = asyncio.run(sources.in_hubs(config.home, config.section("skills", SkillsConfig), warn))
    results = [
        {"name": one.header.name, "description": one.header.description, "hub": public(one.source)}
        for one in sources.matching(found, " ".join(words))
    ]
    if as_json:
        print_json(results)
        return
    lines = ["{name}: {description} ({hub})".format(**result) for result in results]
    print_lines(lines or ["Nothing matches."])


@command.command()
@click.argument("source")
@click.argument("names", nargs=-1)
@click.option("--all", "take_all", is_flag=True, help="Install every skill in SOURCE.")
@click.option("--replace", is_flag=True, help="Overwrite an installed skill of the same name.")
@click.option("--accept", metavar="CODE", multiple=True, help="Overrule the scanner, by its refusal's code.")
def install(
    source: str, names: tuple[str, ...], take_all: bool, replace: bool, accept: tuple[str, ...]
) -> None:
    """Install from SOURCE: a name from `search`, a git address, an archive or its address, or a folder.

    NAMES choose among several skills in it.
    """
    from agent.web.config import WebConfig
    from bot.features.skills import service, sources
    from bot.features.skills.format import SkillError

    async def run(app: "App") -> None:
        config = app.get(service.Library).config
        web = app.settings("web", WebConfig)
        with tempfile.TemporaryDirectory(prefix="mynah-") as scratch:
            found = await sources.offered_by(source, Path(scratch), app.home, config, web, warn)
            chosen, refusals = _choose(found, names, take_all), 0
            for one in chosen:
                try:
                    skill = await service.install(app, one, replace, accept)
                except SkillError as error:
                    if len(chosen) == 1:
                        raise
                    refusals += 1
                    print_lines([str(error)], err=True)
                else:
                    click.echo(f"Installed {skill.name} ({skill.origin.trust}) in {skill.target(app.home)}")
        if refusals:
            raise UserError(f"{refusals} of {len(chosen)} skills were not installed.")

    run_app(run)


@command.command()
@click.argument("name")
@in_scope
@as_json
def history(name: str, scope: int | None, as_json: bool) -> None:
    """A learned skill's versions, with the tasks that made and used each."""
    from bot.features.skills.commands import describe
    from memory.knowledge import skills

    with open_home() as (_, store), store.reading() as db:
        versions = skills.history(db, _learned(db, name, scope).id)
    if as_json:
        print_json(versions)
        return
    for version in versions:
        click.echo(describe(version))
        for task in version.tasks:
            click.echo(f"  {task.relation}, turn {task.turn}: {' '.join((task.request or '').split())}")


@command.command()
@click.argument("name")
@click.argument("version", type=int, required=False)
@in_scope
def rollback(name: str, version: int | None, scope: int | None) -> None:
    """Return a learned skill to VERSION, or to the one before."""
    from bot.features.skills import service

    with as_operator() as (db, actor):
        version = service.roll_back(db, actor, _learned(db, name, scope), version)
    click.echo(f"{name} is back at version {version}.")


@command.command()
@click.argument("name")
@in_scope
@click.option("--max-calls", type=click.IntRange(1), default=200, help="The most model calls to make.")
def evolve(name: str, scope: int | None, max_calls: int) -> None:
    """Improve a learned skill on its recorded tasks, and propose the result if it scores better."""
    from bot.extras import require

    require("evolve", "mynah skills evolve")
    from agent.models.types import Spender
    from bot.features.skills import evolve
    from memory.scopes import OPERATOR

    async def run(app: "App") -> str:
        skill = await app.store.read(_learned, name, scope)
        spender = Spender(purpose="evolve", scope=skill.scope, person=OPERATOR)
        return await evolve.evolve(app.store, app.models, skill, spender, max_calls)

    click.echo(run_app(run))


def _as_dict(skill: "Skill") -> dict[str, object]:
    fields = ("name", "description", "trust", "usable", "file", "problem", "unavailable", "warning")
    row = skill.learned
    stored = {"scope": row and row.scope, "version": row and row.number}
    return {field: getattr(skill, field) for field in fields} | stored


def _choose(found: list["Found"], names: tuple[str, ...], take_all: bool) -> list["Found"]:
    by_name = {skill.header.name: skill for skill in reversed(found)}
    there = ", ".join(sorted(by_name))
    if unknown := [name for name in names if name not in by_name]:
        raise UserError(f"There is no skill {unknown[0]} in it. It has: {there}.")
    if len(by_name) > 1 and not (names or take_all):
        raise UserError(f"It has several skills. Name some after the source, or use --all: {there}.")
    return [by_name[name] for name in dict.fromkeys(names or sorted(by_name))]


def _learned(db: "Connection", name: str, scope: int | None) -> "Learned":
    from memory.knowledge import skills

    rows = skills.listing(db, None if scope is None else [scope], [name])
    if len(rows) > 1:
        raise UserError(f"Choose with --scope: {', '.join(str(row.scope) for row in rows)}.")
    if not rows:
        raise UserError(f"There is no learned skill {name}. Skills in folders have no versions.")
    return rows[0]
