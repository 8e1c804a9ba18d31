"""Reads the home of OpenClaw, in its older layout of files or its newer one of databases."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import json5
from msgspec import Struct, field

from agent.models.providers import ALIASES, PROVIDERS
from bot.extras import require
from bot.features.importers.bundle import ImportBundle, OldJob, non_empty, user_id
from bot.features.importers.reading import (
    Table,
    blaming,
    convert,
    read_env,
    read_file,
    read_tables,
    read_text,
)

MARKER_FILES = ("openclaw.json", "agents")
PROTOCOLS = {"anthropic-messages": "anthropic", "openai-responses": "responses"}
# Mynah's key for each of theirs, and the variable that stands in for it.
CHANNELS = {
    "telegram": {"token": ("botToken", "TELEGRAM_BOT_TOKEN"), "api_url": ("apiRoot", "")},
    "discord": {"token": ("token", "DISCORD_BOT_TOKEN")},
    "slack": {"bot_token": ("botToken", "SLACK_BOT_TOKEN"), "app_token": ("appToken", "SLACK_APP_TOKEN")},
    "matrix": {
        "homeserver": ("homeserver", "MATRIX_HOMESERVER"),
        "user": ("userId", "MATRIX_USER_ID"),
        "password": ("password", "MATRIX_PASSWORD"),
    },
}
IDENTITY = re.compile(r"^- \*\*(Name|Creature|Vibe|Emoji):\*\*\s*(?!_\(|- \*\*)(\S.*)", re.M)


class _Chain(Struct):
    primary: str = ""
    fallbacks: list[str] = []


class _Defaults(Struct, rename="camel"):
    workspace: str = ""
    user_timezone: str = ""
    model: str | _Chain = ""


class _Agents(Struct):
    defaults: _Defaults = field(default_factory=_Defaults)
    entries: dict[str, Table] = {}
    older: list[Table] = field(default_factory=list, name="list")


class _Provider(Struct, rename="camel"):
    base_url: str = ""
    api_key: Any = ""
    api: str = ""
    models: list[Table] = []


class _Catalog(Struct):
    providers: dict[str, _Provider] = {}


class _Access(Struct, rename="camel"):
    enabled: bool = True
    dm_policy: str = ""
    allow_from: list[str | int] = []
    groups: dict[str, Table] = {}
    channels: dict[str, Table] = {}
    guilds: dict[str, Table] = {}
    accounts: dict[str, Table] = {}


class _Lists(Struct, rename="camel"):
    owner_allow_from: list[str | int] = []
    allow_from: list[str | int] = []
    entries: dict[str, Table] = {}
    servers: Table = {}


class _Config(Struct):
    agents: _Agents = field(default_factory=_Agents)
    models: _Catalog = field(default_factory=_Catalog)
    channels: dict[str, Any] = {}
    commands: Table = {}
    skills: _Lists = field(default_factory=_Lists)
    mcp: _Lists = field(default_factory=_Lists)
    env: Table = {}
    include: Any = field(default=None, name="$include")


class _Schedule(Struct, rename="camel"):
    kind: str
    at: str = ""
    at_ms: int = 0
    every_ms: int = 0
    expr: str = ""
    tz: str = ""


class _Payload(Struct):
    kind: str
    message: str = ""
    text: str = ""


class _Delivery(Struct, rename="camel"):
    mode: str = ""
    channel: str = ""
    to: str | int = ""
    thread_id: str | int = ""


class _Job(Struct, rename="camel"):
    id: str
    schedule: _Schedule
    payload: _Payload
    name: str = ""
    enabled: bool = True
    declaration_key: str = ""
    delivery: _Delivery = field(default_factory=_Delivery)


class _Jobs(Struct):
    jobs: list[_Job] = []


def read(home: Path) -> ImportBundle:
    config = read_file(home / "openclaw.json", _Config, _json5)
    bundle = ImportBundle("openclaw", home, timezone=config.agents.defaults.user_timezone)
    bundle.variables = _own_variables(config) | read_env(home / ".env")
    skills = config.skills.entries
    bundle.disabled_skills = [name for name in skills if skills[name].get("enabled") is False]
    workspace = home / Path(config.agents.defaults.workspace or "workspace").expanduser()
    if not workspace.is_dir() and config.agents.defaults.workspace:  # as when the home came from elsewhere
        bundle.skip(f"the workspace {workspace}", f"it is not there, so {home / 'workspace'} is read")
        workspace = home / "workspace"
    _workspace(bundle, workspace)
    _model(bundle, config)

    jobs = read_file(home / "cron/jobs.json", _Jobs).jobs
    with read_tables(home / "state/openclaw.sqlite") as rows:
        jobs += [convert(json.loads(row.get("job_json", "")), _Job) for row in rows("cron_jobs")]
        for row in rows("cron_job_scratch"):
            bundle.add_file("HEARTBEAT.md", str(row.get("content", "")))
        paired = [row for row in rows("channel_pairing_allow_entries") if row.get("account_id") == "default"]
    for job in {job.id: job for job in jobs}.values():
        _job(bundle, job)
    with blaming(home / "openclaw.json"):
        for name, table in config.channels.items():
            if name in CHANNELS:
                users = [row.get("entry") for row in paired if row.get("channel_key") == name]
                _channel(bundle, config, name, users)
            elif isinstance(table, dict) and name != "defaults":
                bundle.skip_platform(name)
    require("openclaw", "Reading OpenClaw's compressed transcripts")
    from bot.features.importers import openclaw_transcripts

    openclaw_transcripts.read(bundle)

    for name in config.mcp.servers:
        bundle.skip(f"MCP server {name}", "add it under [mcp] yourself, choosing who may use it")
    for name in [*config.agents.entries, *(str(agent.get("id")) for agent in config.agents.older)]:
        if name != "main":
            reason = "Mynah has one persona; only this agent's transcripts and skills come"
            bundle.skip(f"agent {name}", reason)
    if config.include:
        bundle.skip("$include", "only the settings in openclaw.json itself are read")
    return bundle


def _own_variables(config: _Config) -> dict[str, str]:
    """OpenClaw keeps them under `env`, or under `env.vars`."""
    nested = config.env.get("vars")
    given = config.env | (nested if isinstance(nested, dict) else {})
    return {name: value for name, value in given.items() if isinstance(value, str)}


def _json5(text: str) -> object:
    try:
        return json.loads(text)  # what OpenClaw itself writes; json5 takes seconds over a long file
    except ValueError:
        return json5.loads(text)


def _workspace(bundle: ImportBundle, workspace: Path) -> None:
    for name in ("SOUL.md", "AGENTS.md", "TOOLS.md", "HEARTBEAT.md"):
        bundle.add_file(name, read_text(workspace / name))
    filled_in = IDENTITY.findall(read_text(workspace / "IDENTITY.md"))
    bundle.add_file("SOUL.md", "\n".join(f"- Your {key.lower()}: {value}" for key, value in filled_in))
    bundle.add_facts("memory", workspace / "MEMORY.md")
    for path in sorted(workspace.glob("memory/**/*.md")):
        bundle.add_facts("memory", path, f"{path.stem}: ")
    bundle.add_facts("user", workspace / "USER.md")
    for path in sorted(workspace.glob("users/*/USER.md")):
        bundle.add_facts("memory", path, f"About {path.parent.name}: ")
    workshops = bundle.home.glob("agents/*/agent/workshop-skills")
    bundle.skill_folders = [workspace / "skills", bundle.home / "skills", *workshops]


def _secret(bundle: ImportBundle, value: object, what: str) -> str:
    """A text, or a reference to where one is kept."""
    if not isinstance(value, dict):
        return str(value)
    if value.get("source") == "env":
        return f"${{{value.get('id')}}}"
    bundle.skip(what, "it is kept outside the config and .env")
    return ""


def _model(bundle: ImportBundle, config: _Config) -> None:
    def choice(full_name: str) -> Table:
        provider, _, name = full_name.partition("/")
        server = config.models.providers.get(provider, _Provider())
        key = _secret(bundle, server.api_key, f"the key of {provider}")
        table: Table = {"name": full_name, "api_key": key}
        if server.base_url:
            window = next((m.get("contextWindow") for m in server.models if m.get("id") == name), None)
            table |= {"name": name, "base_url": server.base_url, "context": window}
            table["protocol"] = PROTOCOLS.get(server.api)
        elif name and ALIASES.get(provider, provider) not in PROVIDERS:
            table["provider"] = provider  # which Mynah will refuse by name
        return non_empty(table)

    model = config.agents.defaults.model
    chain = _Chain(model) if isinstance(model, str) else model
    if chain.primary:
        bundle.sections["model"] = choice(chain.primary) | {"fallbacks": list(map(choice, chain.fallbacks))}


def _channel(bundle: ImportBundle, config: _Config, name: str, paired: list[object]) -> None:
    accounts = convert(config.channels[name], _Access).accounts
    table = config.channels[name] | accounts.get("default", {})
    access = convert(table, _Access)
    for other in sorted(accounts.keys() - {"default"}):
        bundle.skip(f"{name} account {other}", "add it as a channel of its own")
    if not access.enabled:
        return bundle.skip(name, "it is switched off")
    settings: Table = {
        ours: _secret(bundle, table.get(theirs, ""), f"{name}: {theirs}")
        or bundle.variables.get(variable, "")
        for ours, (theirs, variable) in CHANNELS[name].items()
    }
    owners = convert({"ownerAllowFrom": config.commands.get("ownerAllowFrom")}, _Lists).owner_allow_from
    settings["admins"] = [owner for owner in owners if str(owner).startswith(f"{name}:")]
    for file in (f"{name}-allowFrom.json", f"{name}-default-allowFrom.json"):
        paired += read_file(bundle.home / "credentials" / file, _Lists).allow_from
    rooms = access.groups | access.channels
    for guild in access.guilds.values():
        rooms |= convert(guild, _Access).channels
    allowed = [room for room, rules in rooms.items() if rules.get("enabled", rules.get("allow")) is not False]
    allow = [] if access.dm_policy == "disabled" else [*access.allow_from, *paired]
    return bundle.add_channel(name, settings, allow, allowed)


def _job(bundle: ImportBundle, job: _Job) -> None:
    when = job.schedule
    delivery = job.delivery
    label = f"job {job.name or job.id}"
    at = when.at or datetime.fromtimestamp(min(max(when.at_ms, 0), 2**47) / 1000, UTC).isoformat()
    schedule = {"at": at, "every": f"every {when.every_ms // 1000}s", "cron": when.expr}.get(when.kind)
    if job.declaration_key:
        return bundle.skip(label, "it is OpenClaw's own upkeep")
    if job.payload.kind not in ("agentTurn", "systemEvent"):
        return bundle.skip(label, f"Mynah has no {job.payload.kind} job; see `mynah jobs add --script`")
    if not schedule:
        return bundle.skip(label, f"Mynah has no {when.kind} schedule")
    prompt = job.payload.message or job.payload.text
    found = OldJob(
        id=job.id, name=job.name, prompt=prompt, schedule=schedule, zone=when.tz, enabled=job.enabled
    )
    if delivery.mode == "webhook":
        bundle.skip(f"{label}: its webhook", "its results go to the owner instead")
    elif delivery.mode != "none" and delivery.to and delivery.channel not in ("", "last"):
        chat, _, topic = str(delivery.to).partition(":topic:")
        found.channel = delivery.channel
        found.chat = user_id(delivery.channel, chat)
        found.thread = topic or str(delivery.thread_id)
        if "user:" in chat or found.chat.startswith("@"):
            found.recipient = found.chat
            found.chat = f"~{found.chat}"
    return bundle.jobs.append(found)
