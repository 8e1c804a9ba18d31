"""Carries the model and the channels over into the config. What Mynah has already is never replaced."""

from collections.abc import Iterator

from adapters.registry import find_platform
from agent.models.config import ModelConfig
from agent.models.providers import PROVIDERS, resolve
from agent.models.types import ModelError
from bot.config import VARIABLE, Config, sections, variable_for
from bot.config.drafts import Draft
from bot.config.secrets import SECRET_NAME
from bot.errors import UserError
from bot.features.importers.bundle import ImportBundle
from bot.features.importers.reading import Table
from scheduler.config import JobsConfig


def carry_over(bundle: ImportBundle, draft: Draft) -> tuple[Draft, list[str]]:
    """The changed draft, and the sections that it gained. One that would not work is skipped."""
    added = []
    for name, table in _sections(bundle):
        if draft.table(name) and (name != "jobs" or "timezone" in draft.table(name)):
            bundle.skip(f"[{name}]", "config.toml has it already")
            continue
        try:
            draft = _with(bundle, draft, name, table)
        except (UserError, ModelError) as error:
            bundle.skip(f"[{name}]", str(error))
            continue
        added.append(name)
        fallbacks: list[Table] = []
        for fallback in bundle.sections.get(name, {}).get("fallbacks", ()):
            try:
                trial = draft.copy()
                stored = _stored(bundle, trial, f"FALLBACK_{len(fallbacks) + 1}", fallback)
                draft = _with(bundle, trial, name, {"fallbacks": [*fallbacks, stored]})
                fallbacks.append(stored)
            except (UserError, ModelError) as error:
                bundle.skip(f"the fallback {fallback.get('name')}", str(error))
    return draft, added


def _sections(bundle: ImportBundle) -> Iterator[tuple[str, Table]]:
    for name, table in bundle.sections.items():
        yield name, {key: value for key, value in table.items() if key != "fallbacks"}
    if bundle.timezone:
        yield "jobs", {"timezone": bundle.timezone}


def _with(bundle: ImportBundle, draft: Draft, name: str, table: Table) -> Draft:
    draft = draft.copy()
    short = name.removeprefix("channels.")
    draft.change(name, _stored(bundle, draft, short, table))
    config = draft.config()
    if name == "model":
        _keep_provider_keys(bundle, draft, config)
    elif name == "jobs":
        config.section("jobs", JobsConfig)
    elif platform := find_platform(short):
        sections.convert(config.tables["channels"][short], platform.config, name)
    return draft


def _keep_provider_keys(bundle: ImportBundle, draft: Draft, config: Config) -> None:
    """Copies the variables that the model's providers read, and no others."""
    model = config.section("model", ModelConfig)
    env = {**bundle.variables, **config.env}
    main = resolve(model, env)
    fallbacks = [resolve(choice, env, main) for choice in model.fallbacks if not isinstance(choice, str)]
    for provider in (endpoint.provider for endpoint in (main, *fallbacks)):
        if provider.name in PROVIDERS:
            for variable in (*provider.keys, f"{provider.name.upper()}_BASE_URL"):
                if variable in bundle.variables and not draft.variable(variable):
                    draft.keep_secret(variable, bundle.variables[variable])


def _stored(bundle: ImportBundle, draft: Draft, prefix: str, table: Table) -> Table:
    """The table with its secrets moved to `.env`."""

    def expanded(text: str) -> str:
        for match in VARIABLE.finditer(text):
            if match[2] not in bundle.variables:
                raise UserError(f"the variable {match[2]} is not in the old .env; run `mynah setup`")
        return VARIABLE.sub(lambda match: bundle.variables[match[2]], text)

    stored = dict(table)
    for key, value in table.items():
        if isinstance(value, str) and SECRET_NAME.search(key):
            variable = variable_for(prefix, key)
            secret = expanded(value)
            if draft.variable(variable) not in ("", secret):
                raise UserError(f"Mynah's .env has another {variable}")
            stored[key] = draft.keep_secret(variable, secret)
        elif isinstance(value, str):
            stored[key] = expanded(value)
    return stored
