"""Reads the home's agents, workers and recipes. Any mistake is reported with its file."""

import difflib
import re
from pathlib import Path
from typing import Any

from agent.models.types import ModelError
from bot.app import App
from bot.config import sections
from bot.errors import ConfigError
from bot.features.skills.format import SkillError, slug, split
from bot.features.skills.library import Library
from bot.features.teams.roster import PERSON, Recipe, Resident, Roster, Worker

SHAPES: dict[str, type[Worker | Recipe]] = {"agents": Resident, "workers": Worker, "recipes": Recipe}
RESERVED = ("mynah", "sub-agent", PERSON)
PLACE = re.compile(r"([a-z][\w-]*)(:[^/]+(/.+)?)?")
LISTS = ("tools", "skills", "chats")


def read_roster(app: App) -> Roster:
    roster = Roster()
    for folder, shape in SHAPES.items():  # recipes come last, since they name the others
        for path in sorted((app.home / folder).glob("[!.~]*.[mM][dD]")):
            try:
                _enter(app, roster, _read(path, shape))
            except UnicodeError:
                raise ConfigError(f"{path}: it is not saved as UTF-8") from None
            except (ConfigError, SkillError, ModelError, OSError) as error:
                raise ConfigError(f"{path}: {str(error).lstrip('.: ').replace('`.', '`')}") from None
    return roster


async def unknown_names(app: App, roster: Roster) -> list[str]:
    """Only known once all plugins are installed. A skill may yet be learned, so these stop nothing."""
    wanted = any(worker.skills for worker in roster.workers.values())
    skills = {skill.name for skill in await app.get(Library).everything()} if wanted else set()
    problems = []
    for worker in roster.workers.values():
        missing = [f"tool {name}" for name in worker.tools or () if not app.agent.toolbox.knows(name)]
        missing += [f"skill {name}" for name in worker.skills if slug(name) not in skills]
        problems += [f"{worker.file}: there is no {name}" for name in missing]
    return problems


def _read(path: Path, shape: type[Worker | Recipe]) -> Worker | Recipe:
    fields, text = split(path.read_text(encoding="utf-8-sig"))
    if not text:
        raise ConfigError("it has no instructions below its header")
    if own := fields.keys() & {"text", "file"}:
        raise ConfigError(f"unknown key `{own.pop()}`")
    fields = {key: _names(key, value) if key in LISTS else value for key, value in fields.items()}
    fields = {key: value for key, value in fields.items() if value != ""}
    member = sections.convert({"name": path.stem} | fields | {"text": text, "file": str(path)}, shape, "")
    member.name, member.description = slug(member.name), " ".join(member.description.split())
    return member


def _names(key: str, value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ConfigError(f"{key}: write a list of names, with no space after a colon in one")
    return [name for item in items for name in re.split(r"[\s,;]+", item) if name]


def _enter(app: App, roster: Roster, member: Worker | Recipe) -> None:
    if not member.name or member.name in RESERVED:
        raise ConfigError(f"it needs a name, and none of {', '.join(RESERVED)}")
    if other := roster.members.get(member.name):
        raise ConfigError(f"{other.file} has the name {member.name} too")
    if member.model:
        app.models.endpoint(member.model)
        app.models.permit(member.model)
    if isinstance(member, Recipe):
        member.worker = known_name("worker", member.worker, list(roster.workers))
        member.review = known_name("review", member.review, [*roster.workers, PERSON])
        roster.recipes[member.name] = member
        return
    roster.workers[member.name] = member
    channels = [*app.config.channels, "terminal", "web", "api"]
    for place in member.chats if isinstance(member, Resident) else ():
        if not (parts := PLACE.fullmatch(place)) or parts[1] not in channels:
            forms = "CHANNEL, CHANNEL:CHAT or CHANNEL:CHAT/TOPIC"
            raise ConfigError(f"chats: {place!r} is not {forms}, with a channel among {', '.join(channels)}")
        if roster.bound.setdefault(place, member.name) != member.name:
            raise ConfigError(f"chats: {roster.workers[roster.bound[place]].file} is bound to {place} too")


def known_name(key: str, given: str, names: list[str]) -> str:
    if given and slug(given) not in names:
        nearest = difflib.get_close_matches(slug(given), names, 1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"the choices are: {', '.join(names) or 'none'}"
        raise ConfigError(f"{key}: there is no agent or worker {given!r}; {hint}")
    return slug(given)
