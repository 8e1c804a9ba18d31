"""Reads the home of Hermes Agent."""

import json
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct, field

from agent.models.providers import ALIASES, PROVIDERS
from bot.features.importers.bundle import NOBODY, ImportBundle, OldJob, OldMessage, Owner, non_empty
from bot.features.importers.reading import Table, content_text, read_env, read_file, read_tables, read_text
from memory.knowledge.fact_files import FILES

MARKER_FILES = ("config.yaml", "state.db", "memories")
PROTOCOLS = {"anthropic_messages": "anthropic", "codex_responses": "responses"}
# Mynah's key for each variable.
CHANNELS = {
    "telegram": {"token": "TELEGRAM_BOT_TOKEN"},
    "discord": {"token": "DISCORD_BOT_TOKEN"},
    "slack": {"bot_token": "SLACK_BOT_TOKEN", "app_token": "SLACK_APP_TOKEN"},
    "matrix": {"homeserver": "MATRIX_HOMESERVER", "user": "MATRIX_USER_ID", "password": "MATRIX_PASSWORD"},
}


class _Model(Struct):
    name: str = ""  # of a provider
    default: str = ""
    model: str = ""
    provider: str = ""
    base_url: str = ""
    api: str = ""
    api_key: str | int = ""
    key_env: str = ""
    api_mode: str = ""
    context_length: int = 0


class _Skills(Struct):
    disabled: list[str] = []
    external_dirs: list[str] = []


class _Platform(Struct):
    enabled: bool = True
    token: str = ""
    extra: Table = {}


class _Config(Struct):
    model: str | _Model = ""
    providers: dict[str, _Model] = {}
    custom_providers: list[_Model] = []
    fallback_providers: list[_Model] = []
    timezone: str = ""
    skills: _Skills = field(default_factory=_Skills)
    platforms: dict[str, _Platform] = {}
    mcp_servers: Table = {}
    memory: Table = {}


class _Schedule(Struct):
    kind: str
    run_at: str = ""
    minutes: int = 0
    expr: str = ""


class _Origin(Struct):
    platform: str = ""
    chat_id: str | int = ""
    thread_id: str | int = ""
    user_id: str | int = ""


class _Job(Struct):
    id: str | int
    schedule: _Schedule
    name: str = ""
    prompt: str = ""
    skills: list[str] = []
    model: str = ""
    enabled: bool = True
    state: str = ""
    repeat: Table = {}
    script: str = ""
    deliver: str = "local"
    origin: _Origin = field(default_factory=_Origin)


class _Jobs(Struct):
    jobs: list[_Job] = []


class _Session(Struct):
    id: str = ""
    source: str = ""
    user_id: str | int = ""
    session_key: str = ""
    chat_id: str | int = ""
    chat_type: str = ""
    thread_id: str | int = ""
    display_name: str = ""  # of the chat

    @property
    def user(self) -> Owner | None:
        """`None` for a session that several people share, such as a thread's: it records no sender's id."""
        if self.source not in CHANNELS or not self.user_id:
            return None
        theirs = self.session_key.endswith(f":{self.user_id}") if self.session_key else not self.thread_id
        return Owner(self.source, str(self.user_id)) if theirs or self.chat_type == "dm" else None

    @property
    def owner(self) -> Owner | None:
        return self.user if self.chat_type == "dm" else None

    @property
    def sender(self) -> str:
        if self.owner and self.display_name:
            return self.display_name
        return self.user.id if self.user else NOBODY


class _Message(Struct):
    id: int
    session_id: str
    role: str
    timestamp: float
    content: Any = ""
    active: bool = True
    compacted: bool = False


def read(home: Path) -> ImportBundle:
    bundle = ImportBundle("hermes", home, variables=read_env(home / ".env"))
    config = read_file(home / "config.yaml", _Config, _yaml)
    bundle.timezone = config.timezone
    bundle.disabled_skills = config.skills.disabled
    bundle.skill_folders = [home / Path(d).expanduser() for d in ("skills", *config.skills.external_dirs)]
    bundled = read_text(home / "skills/.bundled_manifest").split()
    bundle.bundled_skills = {line.partition(":")[0] for line in bundled}
    bundle.add_file("SOUL.md", read_text(home / "SOUL.md"))
    for target, name in FILES.items():
        bundle.add_facts(target, home / "memories" / name)
    _model(bundle, config)
    _channels(bundle, config)
    direct_chats = _transcripts(bundle)
    for job in read_file(home / "cron/jobs.json", _Jobs).jobs:
        _job(bundle, job, direct_chats)
    for name in config.mcp_servers:
        bundle.skip(f"MCP server {name}", "add it under [mcp] yourself, choosing who may use it")
    if provider := config.memory.get("provider"):
        bundle.skip(f"memory provider {provider}", "only the built-in memory is read")
    for profile in sorted(home.glob("profiles/*/")):
        bundle.skip(f"profile {profile.name}", f"it is a home of its own; import {profile} as well")
    return bundle


def _yaml(text: str) -> object:
    try:
        if sum(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)) > 20:  # each can double it
            raise ValueError("it has more than 20 YAML aliases")
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a key
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"line {line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None


def _model(bundle: ImportBundle, config: _Config) -> None:
    own = {p.name.lower().replace(" ", "-"): p for p in config.custom_providers} | config.providers

    def choice(model: _Model) -> Table:
        name = model.default or model.model
        provider = model.provider.lower().removeprefix("custom:")
        server = own.get(provider, model)
        key = str(model.api_key or server.api_key) or (server.key_env and f"${{{server.key_env}}}")
        if url := model.base_url or server.base_url or server.api:
            protocol = PROTOCOLS.get(model.api_mode or server.api_mode)
            table = {"name": name, "base_url": url, "protocol": protocol}
        elif provider in ("", "auto"):
            table = {"name": f"openrouter/{name}" if "OPENROUTER_API_KEY" in bundle.variables else name}
        else:
            provider = ALIASES.get(provider, provider)
            table = {"name": f"{provider}/{name.removeprefix(f'{provider}/')}"}
            table["provider"] = None if provider in PROVIDERS else provider  # which Mynah will refuse by name
        return non_empty(table | {"api_key": key, "context": model.context_length})

    main = _Model(default=config.model) if isinstance(config.model, str) else config.model
    if main.default or main.model:
        bundle.sections["model"] = choice(main) | {"fallbacks": list(map(choice, config.fallback_providers))}


def _channels(bundle: ImportBundle, config: _Config) -> None:
    env = bundle.variables
    for name, keys in CHANNELS.items():
        platform = config.platforms.get(name, _Platform())
        settings = {key: env.get(variable, "") for key, variable in keys.items()}
        first, variable = next(iter(keys.items()))
        settings[first] = settings[first] or (platform.token if first != "homeserver" else "")
        if not settings[first] or not platform.enabled:
            if name in config.platforms:
                bundle.skip(name, f"{variable} is not in .env" if platform.enabled else "it is switched off")
            continue
        if name == "telegram":
            settings["api_url"] = str(platform.extra.get("base_url", "")).removesuffix("/bot")
        allow = env.get(f"{name.upper()}_ALLOWED_USERS", "").split(",")
        for folder in ("platforms/pairing", "pairing"):
            allow += read_file(bundle.home / folder / f"{name}-approved.json", dict[str, Any])
        bundle.add_channel(name, settings, allow)
        switches = (env.get(f"{part}_ALLOW_ALL_USERS", "") for part in (name.upper(), "GATEWAY"))
        if any(switch.lower() in ("true", "1", "yes") for switch in switches):
            bundle.skip(f"{name}: admitting everyone", "Mynah admits only by id")
    for name in sorted(config.platforms.keys() - CHANNELS):
        bundle.skip_platform(name)


def _transcripts(bundle: ImportBundle) -> dict[tuple[str, str], str]:
    """Returns the user of each direct chat, by platform and chat."""
    with read_tables(bundle.home / "state.db") as rows:
        sessions = {row.get("id"): msgspec.convert(row, _Session, strict=False) for row in rows("sessions")}
        for row in rows("messages"):
            message = msgspec.convert(row, _Message, strict=False)
            if message.role in ("user", "assistant") and (message.active or message.compacted):
                content = message.content
                session = sessions.get(message.session_id) or _Session()
                if isinstance(content, str) and content.startswith("\0json:"):
                    content = json.loads(content[6:])
                old = OldMessage(
                    session=message.session_id,
                    id=str(message.id),
                    role="user" if message.role == "user" else "assistant",
                    sender=session.sender,
                    author=session.user,
                    time=message.timestamp,
                    text=content_text(content),
                )
                bundle.add_message(session.owner, old)
    return {(one.source, str(one.chat_id)): one.owner.id for one in sessions.values() if one.owner}


def _job(bundle: ImportBundle, job: _Job, direct_chats: dict[tuple[str, str], str]) -> None:
    when = job.schedule
    origin = job.origin
    label = f"job {job.name or job.id}"
    schedule = {"once": when.run_at, "interval": f"every {when.minutes}m", "cron": when.expr}.get(when.kind)
    if job.state == "completed":
        return bundle.skip(label, "it has finished")
    if job.script:
        return bundle.skip(label, "its script ran on the host; add it again with `mynah jobs add --script`")
    if not schedule:
        return bundle.skip(label, f"Mynah has no {when.kind} schedule")
    if job.repeat.get("times") and when.kind != "once":
        return bundle.skip(label, "Mynah cannot end a job after a number of runs")
    found = OldJob(id=str(job.id), name=job.name, prompt=job.prompt, schedule=schedule, skills=job.skills)
    found.enabled = job.enabled and job.state != "paused"
    target, *others = (part.strip() for part in job.deliver.split(","))
    if target == "origin":
        found.channel, found.chat, found.thread = origin.platform, str(origin.chat_id), str(origin.thread_id)
    elif target != "local":
        found.channel, _, found.chat = target.partition(":")
        home = f"{found.channel.upper()}_HOME_{'ROOM' if found.channel == 'matrix' else 'CHANNEL'}"
        found.chat = found.chat or bundle.variables.get(home, "")
        if found.channel != "matrix":
            found.chat, _, found.thread = found.chat.partition(":")
    found.recipient = direct_chats.get((found.channel, found.chat), "")
    found.maker = Owner(origin.platform, str(origin.user_id)) if origin.user_id else None
    for left in (*others, *filter(None, [job.model])):
        bundle.skip(f"{label}: {left}", "it has one destination and the usual model")
    return bundle.jobs.append(found)
