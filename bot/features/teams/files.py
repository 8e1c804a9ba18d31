"""Reads the home's agents, workers and recipes. Any mistake is reported with its file."""

import difflib
import logging
import re
from pathlib import Path
from typing import Any

from agent.models.types import ModelError
from bot.app import App
from bot.config import sections
from bot.errors import ConfigError
from bot.features.skills.service import Library, SkillError, slug, split
from bot.features.teams.roster import PERSON, Recipe, Resident, Roster, Worker
from memory import text_files

log = logging.getLogger(__name__)
SHAPES: dict[str, type[Worker | Recipe]] = {"agents": Resident, "workers": Worker, "recipes": Recipe}
RESERVED = ("mynah", "sub-agent", PERSON)
BINDING = re.compile(r"([a-z][\w-]*)(:[^/]+(/.+)?)?")
LIST_KEYS = ("tools", "skills", "chats")


def read_roster(app: App) -> Roster:
    roster = Roster()
    for folder, shape in SHAPES.items():  # recipes come last, since they name the others
        for path in sorted((app.home / folder).glob("[!.~]*.[mM][dD]")):
            try:
                _add(app, roster, _read(path, shape))
            except UnicodeError:
                raise ConfigError(f"{path}: it is not a text file") from None
            except (ConfigError, SkillError, ModelError, OSError) as error:
                raise ConfigError(f"{path}: {str(error).lstrip('.: ').replace('`.', '`')}") from None
    return roster


async def log_unknown_names(app: App, roster: Roster) -> None:
    """Call it once the plugins have added their tools. It is no error, as a skill may be learned later."""
    wanted = any(worker.skills for worker in roster.workers.values())
    skills = {skill.name for skill in await app.get(Library).everything()} if wanted else set()
    for worker in roster.workers.values():
        missing = [f"tool {name}" for name in worker.tools or () if not app.agent.toolbox.knows(name)]
        missing += [f"skill {name}" for name in worker.skills if slug(name) not in skills]
        for name in missing:
            log.error("%s: there is no %s", worker.file, name)


def _read(path: Path, shape: type[Worker | Recipe]) -> Worker | Recipe:
    fields, text = split(text_files.read_text(path))
    if not text:
        raise ConfigError("it has no instructions below its header")
    if own := fields.keys() & {"text", "file"}:
        raise ConfigError(f"unknown key `{own.pop()}`")
    fields = {key: _names(key, value) if key in LIST_KEYS else value for key, value in fields.items()}
    fields = {key: value for key, value in fields.items() if value != ""}
    member = sections.convert({"name": path.stem} | fields | {"text": text, "file": str(path)}, shape, "")
    member.name = slug(member.name)
    member.description = " ".join(member.description.split())
    return member


def _names(key: str, value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ConfigError(f"{key}: write a list of names, with no space after a colon in one")
    return [name for item in items for name in re.split(r"[\s,;]+", item) if name]


def _add(app: App, roster: Roster, member: Worker | Recipe) -> None:
    if not member.name or member.name in RESERVED:
        raise ConfigError(f"it needs a name, and none of {', '.join(RESERVED)}")
    if other := roster.members.get(member.name):
        raise ConfigError(f"{other.file} has the name {member.name} too")
    if member.model:
        app.models.endpoint(member.model)
        app.models.permit(member.model)
    if isinstance(member, Recipe):
        member.worker = _known_name("worker", member.worker, list(roster.workers))
        member.review = _known_name("review", member.review, [*roster.workers, PERSON])
        roster.recipes[member.name] = member
        return
    roster.workers[member.name] = member
    channels = [*app.config.channels, "terminal", "web", "api"]
    for binding in member.chats if isinstance(member, Resident) else ():
        if not (parts := BINDING.fullmatch(binding)) or parts[1] not in channels:
            forms = "CHANNEL, CHANNEL:CHAT or CHANNEL:CHAT/TOPIC"
            raise ConfigError(
                f"chats: {binding!r} is not {forms}, with a channel among {', '.join(channels)}"
            )
        if roster.bound.setdefault(binding, member.name) != member.name:
            raise ConfigError(
                f"chats: {roster.workers[roster.bound[binding]].file} is bound to {binding} too"
            )


def _known_name(key: str, given: str, names: list[str]) -> str:
    if given and slug(given) not in names:
        nearest = difflib.get_close_matches(slug(given), names, 1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"the choices are: {', '.join(names) or 'none'}"
        raise ConfigError(f"{key}: there is no agent or worker {given!r}; {hint}")
    return slug(given)
