"""Gets a setting's value from the environment, from what is saved, or from the operator."""

import os
import sys
from dataclasses import dataclass, field

import click

from bot.config import variable_for
from bot.config.drafts import Draft
from bot.config.secrets import SECRET_NAME
from bot.errors import UserError


@dataclass
class Asker:
    draft: Draft
    interactive: bool
    retrying: bool

    def value(self, variable: str, question: str, saved: str, default: str | None = None) -> str:
        """From the environment, or `saved`, or else from the person. After a failure, from the person."""
        if (known := os.environ.get(variable) or saved) and not self.retrying:
            return known.strip()
        if not self.interactive:
            if default is not None:
                return default
            raise UserError(f"set {variable} in the environment, or leave out --unattended")
        if os.environ.pop(variable, None):
            click.echo(
                f"{variable} is set in your shell. Unset it there, or it overrides what you enter here."
            )
        hidden = bool(SECRET_NAME.search(variable)) and sys.stdin.isatty()
        label = f"{question} (not shown)" if hidden else question
        answer: str = click.prompt(label, default, hide_input=hidden, show_default=bool(default))
        return answer.strip() if variable.endswith("PASSWORD") else answer.strip().strip("\"'")


@dataclass
class ChannelDialogue(Asker):
    """The `Dialogue` that an adapter's step is given."""

    name: str
    _answers: dict[str, str] = field(default_factory=dict)

    def say(self, text: str) -> None:
        click.echo(text)

    def has(self, key: str) -> bool:
        return key in self.draft.table(self._section) or self._is_exported(key)

    def ask(self, key: str, question: str = "", default: str | None = None) -> str:
        if key not in self._answers:
            if key in self.draft.table(self._section) and not (self.retrying or self._is_exported(key)):
                self._answers[key] = str(self.draft.config().tables["channels"][self.name][key])
            else:
                variable = variable_for(self.name, key)
                self._keep(key, self.value(variable, question or key, self.draft.variable(variable), default))
        return self._answers[key]

    def take_exported(self, key: str) -> None:
        """A service does not inherit this shell's variables."""
        if key not in self._answers and self._is_exported(key):
            self._keep(key, os.environ[variable_for(self.name, key)].strip())

    def _keep(self, key: str, value: str) -> None:
        self._answers[key] = value
        if value and SECRET_NAME.search(key):
            value = self.draft.keep_secret(variable_for(self.name, key), value)
        self.draft.change(self._section, {key: value or None})

    def _is_exported(self, key: str) -> bool:
        return bool(os.environ.get(variable_for(self.name, key)))

    @property
    def _section(self) -> str:
        return f"channels.{self.name}"
