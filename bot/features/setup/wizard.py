"""The steps of `mynah setup`. Each changes a copy of the draft, kept if its connection test passes."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import click
import msgspec

from adapters.channel import ChannelConfig, Misconfigured
from adapters.registry import BUILT_IN, Platform, chat_platforms, find_platform
from agent.models.config import ModelChoice, ModelConfig
from agent.models.providers import ALIASES, PROVIDERS, resolve
from agent.models.types import ModelError
from bot.cli.output import print_lines
from bot.config import sections
from bot.config.drafts import Draft
from bot.errors import UserError
from bot.features.setup.asking import Asker, ChannelDialogue
from bot.health import connection_tests
from bot.plugins import features
from i18n import LANGUAGES, find_language, language_of
from memory.store import Store
from scheduler.zones import ScheduleError, find_zone, host_zone

# Cleared when the model changes, so that one model's API key is never sent to another.
CLEARED_MODEL_KEYS = dict.fromkeys(ModelChoice.__struct_fields__)


@dataclass
class Wizard:
    draft: Draft
    store: Store
    interactive: bool
    tests_connections: bool

    def model(self, name: str, base_url: str) -> None:
        def step(draft: Draft, retrying: bool) -> None:
            kept = draft.table("model").get("name")
            if name and not retrying:
                self._set_model(draft, name, base_url, retrying)
            elif self.interactive and (
                retrying or not kept or not click.confirm(f"Keep the model {kept}?", True)
            ):
                self._set_model(draft, *self._ask_for_model(), retrying)
            config = draft.config()
            endpoint = resolve(config.section("model", ModelConfig), config.env)
            for variable in endpoint.provider.keys:  # a service does not inherit this shell's variables
                if os.environ.get(variable):
                    draft.keep_secret(variable, os.environ[variable].strip())
            if self.tests_connections:
                print_lines([asyncio.run(connection_tests.try_model(config, self.store, endpoint))])

        self._attempt(step)

    def channels(self, names: Sequence[str], admins: Sequence[str]) -> None:
        """`admins` are accounts, like telegram:1001."""
        for name in dict.fromkeys([*names, *(admin.partition(":")[0] for admin in admins)]):
            self._channel(name, [a.partition(":")[2] for a in admins if a.startswith(f"{name}:")])
        if self.interactive and not (names or admins):
            choices = click.Choice([*chat_platforms(), "done"], case_sensitive=False)
            default = "done" if self.draft.table("channels") else "telegram"
            name = click.prompt("\nWhere should it answer?", default, type=choices)
            while name != "done":
                self._channel(name, [])
                name = click.prompt("\nAnywhere else?", "done", type=choices)

    def timezone(self, name: str) -> None:
        """It is asked for once. Without an answer, each person is asked for theirs when it is needed."""
        if not name and self.interactive and not self.draft.table("jobs").get("timezone"):
            with suppress(click.Abort):
                name = click.prompt("\nThe home's time zone", host_zone(), value_proc=_checked_zone)
        if name:
            self.draft.change("jobs", {"timezone": find_zone(name).key})

    def language(self, name: str) -> None:
        """It is asked for once."""
        if not name and self.interactive and not self.draft.table("chat").get("language"):
            click.echo(f"\nLanguages: {', '.join(f'{code} ({own})' for code, own in LANGUAGES.items())}.")
            of_host = language_of(self.draft.config().env.get("LANG", "").partition("_")[0]) or "en"
            with suppress(click.Abort):
                name = click.prompt("The home's language", of_host, value_proc=_checked_language)
        if name:
            self.draft.change("chat", {"language": _checked_language(name)})

    def feature_steps(self) -> None:
        """A feature's `setup.py` has `step(draft, interactive, checks)`. It can refuse with a `UserError`."""
        for feature in features("setup"):
            with suppress(click.Abort):
                self._feature_step(feature.part("setup").step)

    def _feature_step(self, step: Callable[[Draft, bool, bool], None]) -> None:
        self._attempt(lambda draft, _: step(draft, self.interactive, self.tests_connections))

    def _ask_for_model(self) -> tuple[str, str]:
        click.echo(f"Providers: {', '.join(PROVIDERS)}.")
        click.echo("Or `custom` for any OpenAI-compatible server, or `local` for a small model inside Mynah.")
        env = self.draft.config().env
        ready = next((p.name for p in PROVIDERS.values() if env.keys() & p.keys), "openrouter")
        choices = click.Choice([*PROVIDERS, *ALIASES, "custom", "local"], case_sensitive=False)
        chosen = click.prompt("Provider", ready, type=choices, show_choices=False)
        if chosen == "local":
            return "local", ""
        if chosen == "custom":
            base_url = click.prompt("Its address, such as http://127.0.0.1:8080/v1").strip()
            return click.prompt("Model").strip(), base_url
        provider = PROVIDERS[ALIASES.get(chosen, chosen)]
        return f"{provider.name}/{click.prompt('Model', provider.default or None).strip()}", ""

    def _set_model(self, draft: Draft, name: str, base_url: str, retrying: bool) -> None:
        same_server = draft.table("model").get("base_url", "") == base_url
        had_key = same_server and "api_key" in draft.table("model")
        if not (same_server and draft.table("model").get("name") == name):
            draft.change("model", CLEARED_MODEL_KEYS | {"name": name, "base_url": base_url or None})
        prefix = name.partition("/")[0].lower()
        provider = PROVIDERS.get(ALIASES.get(prefix, prefix))
        asker = Asker(draft, self.interactive, retrying)
        if base_url:
            saved = draft.variable("MODEL_API_KEY") if had_key else ""
            if key := asker.value("MODEL_API_KEY", "API key, if it needs one", saved, default=""):
                draft.change("model", {"api_key": draft.keep_secret("MODEL_API_KEY", key)})
        elif provider and provider.keys:
            variable = next(
                (v for v in provider.keys if os.environ.get(v) or draft.variable(v)), provider.keys[0]
            )
            draft.keep_secret(variable, asker.value(variable, "API key", draft.variable(variable)))
            draft.change("model", {"api_key": None})

    def _channel(self, name: str, admins: list[str]) -> None:
        section = f"channels.{name}"
        kind = self.draft.table(section).get("type") or name
        if not (platform := find_platform(kind)):
            raise UserError(f"there is no platform {kind}; there are {', '.join(BUILT_IN)}")
        setup = platform.setup
        if not self.draft.table(section):
            if setup.manifest:
                click.echo(setup.manifest.read_text())
            if self.interactive:
                click.echo(setup.guide)

        def step(draft: Draft, retrying: bool) -> None:
            if platform.extra:
                platform.extra.require()
            draft.change(section, {})
            _ask_for_keys(ChannelDialogue(draft, self.interactive, retrying, name), platform)
            self._add_admins(draft, name, kind, admins, setup.admin_example)
            config = draft.config()
            if self.tests_connections:
                print_lines(asyncio.run(connection_tests.try_channel(config, self.store, name)))
            else:
                sections.convert(config.tables["channels"][name], platform.config, section)

        self._attempt(step)

    def _add_admins(self, draft: Draft, name: str, kind: str, admins: list[str], example: str) -> None:
        section = f"channels.{name}"
        written = {"admins": draft.table(section).get("admins", [])}
        listed = sections.convert(written, ChannelConfig, section).admins
        new = [admin.strip() for admin in admins if admin.strip() not in listed]
        if example and not (listed or new):
            if not self.interactive:
                raise UserError(f"{kind.title()} needs its admin named: add --admin {name}:{example}")
            new = [click.prompt(f"Your own account there, such as {example}").strip()]
        if new:
            draft.change(section, {"admins": [*listed, *new]})

    def _attempt(self, step: Callable[[Draft, bool], None]) -> None:
        retrying = False
        while True:
            draft = self.draft.copy()
            try:
                step(draft, retrying)
            except (UserError, ModelError, Misconfigured) as error:
                if not self.interactive:
                    raise UserError(f"nothing was saved: {error}") from None
                print_lines([f"That does not work: {error}"])
                if not (retrying := click.confirm("Try again?", True)):
                    return
            else:
                self.draft = draft
                if self.interactive:  # what works is kept, even if the next question is never answered
                    draft.save()
                return


def _ask_for_keys(dialogue: ChannelDialogue, platform: Platform) -> None:
    """The platform's own keys: those that it needs, and any others that the environment has."""
    if platform.setup.ask:
        platform.setup.ask(dialogue)
    for field in msgspec.structs.fields(platform.config):
        if field.required:
            dialogue.ask(field.name)
        elif field.name not in ChannelConfig.__struct_fields__:
            dialogue.take_exported(field.name)


def _checked_language(name: str) -> str:
    if locale := find_language(name):
        return locale
    raise click.BadParameter(f"Mynah has no language {name!r}; it has {', '.join(LANGUAGES)}")


def _checked_zone(name: str) -> str:
    try:
        return find_zone(name).key
    except ScheduleError as error:
        raise click.BadParameter(str(error)) from None
