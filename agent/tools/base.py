"""A tool is a typed async function. Its signature and docstring give its schema."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct

from agent.context import TurnContext
from agent.models.types import ToolSpec
from agent.tools.arguments import decoded, fitted
from memory.errors import Refusal
from memory.people import Person, Role
from memory.provenance import Source

Effect = Literal["read", "write", "execute", "send", "ask"]
Arguments = dict[str, Any]


class ToolError(Refusal):
    """A failed call. The text goes to the model, and says how to put it right."""


class Result(Struct, frozen=True):
    """For a tool with more to say than a string."""

    text: str
    sources: Sequence[Source] = ()  # the stored things that it was made from
    failed: bool = False
    whole: bool = False  # it is clipped only as far as the model's window demands
    free: bool = False  # the step is not counted against the turn's budget
    untrusted: bool = False  # it holds text from outside, although its tool seldom does
    confirms: bool = False  # it is Markdown that the chat is shown as it is, and that can end the turn
    buttons: Sequence[tuple[str, str]] = ()  # below a confirmation: (label, the command that it sends)


class Shorthand(Struct, frozen=True):
    """The general tool whose work a one-purpose tool does. Whatever names that tool covers both."""

    tool: str
    arguments: Callable[[Arguments], Arguments]  # the same call, as that tool takes it


class Approval(Struct, frozen=True):
    """Why a call needs a person's consent."""

    action: str  # exactly what would happen, such as the command line
    reason: str  # one plain question about the effect, as Markdown: "May I send this to Ben?"
    grant: str | tuple[str, ...]  # a lasting approval covers calls with the same value; of several, each
    approver: Role = "member"  # the least role that may consent
    in_person: bool = False  # no model may consent in their place
    covered_by: Callable[[set[str]], bool] | None = None  # whether other lasting approvals will do
    needs: tuple[str, ...] = ()  # a job that was allowed all these hosts and tools may make the call


Function = Callable[..., Awaitable[str | Result]]


@dataclass(frozen=True)
class Tool:
    function: Function  # takes the `TurnContext`, then the model's arguments
    effect: Effect
    role: Role = "member"  # the least role that may call it. Children need "child", or an admin's leave
    everyday: bool = False  # offered first, and to small models too
    rare: bool = False  # left out of the prompt and found on demand
    cue: str = ""  # a pattern. A rare tool with one is not even named, but noted beside messages that match
    always_named: bool = False  # despite its cue, as people ask for it in too many words
    untrusted: bool = False  # its results hold text from outside
    approval: Callable[[TurnContext, Arguments], Approval | None] | None = None
    paths: Callable[[Arguments], Sequence[str]] | None = None  # writes to other paths may run beside it
    resumable: bool = False  # it keeps its own progress, so it can be run again after a crash
    delegable: bool = True  # a sub-agent may use it, if its effect allows
    keeps_state: bool = False  # it remembers the scope's earlier calls, so a sealed run does without it
    when: Callable[[TurnContext], bool] | None = None  # it exists only in the runs for which this holds
    declared: ToolSpec | None = None  # for a tool whose schema comes from elsewhere
    short_for: Shorthand | None = None

    @cached_property
    def name(self) -> str:
        return self.declared.name if self.declared else self.function.__name__

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Those by which a setting can mean this tool."""
        return (self.name, self.short_for.tool) if self.short_for else (self.name,)

    def is_for(self, person: Person) -> bool:
        return person.may_use(self.role, *self.names)

    def for_hooks(self, arguments: Arguments) -> tuple[str, Arguments]:
        """Hooks see a shorthand as the call that it stands for."""
        general = self.short_for
        return (general.tool, general.arguments(arguments)) if general else (self.name, arguments)

    @cached_property
    def spec(self) -> ToolSpec:
        if self.declared:
            return self.declared
        schema = msgspec.json.schema(self._parameters)
        definitions = schema["$defs"]
        description = " ".join((self.function.__doc__ or "").split())
        return ToolSpec(self.name, description, _plain(definitions[self.name], definitions))

    def parse(self, arguments: str) -> Arguments:
        """The model's JSON as checked keyword arguments, with defaults filled in."""
        try:
            given = fitted(decoded(arguments), self.spec.parameters)
            if self.declared:
                return msgspec.convert(given, Arguments)
            # Some models write null for an argument that they mean to leave out.
            given = {k: v for k, v in msgspec.convert(given, Arguments).items() if v is not None}
            return msgspec.structs.asdict(msgspec.convert(given, self._parameters, strict=False))
        except (msgspec.DecodeError, RecursionError) as error:
            schema = msgspec.json.encode(self.spec.parameters).decode()
            raise ToolError(f"Bad arguments for {self.name}: {error}. It takes {schema}") from None

    @cached_property
    def _parameters(self) -> type[Struct]:
        _, *parameters = inspect.signature(self.function, eval_str=True).parameters.values()
        fields = [
            (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
            for p in parameters
        ]
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)


def tool(effect: Effect, **options: Any) -> Callable[[Function], Tool]:
    """Declare a tool; `options` are the other fields of `Tool`."""
    return lambda function: Tool(function, effect, **options)


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """A schema without references, nulls and titles: fewer tokens, and a form that every provider takes."""
    schema = dict(schema)
    if choices := [choice for choice in schema.pop("anyOf", ()) if choice.get("type") != "null"]:
        schema |= choices[0] if len(choices) == 1 else {"anyOf": [_plain(c, definitions) for c in choices]}
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    if "properties" in schema:
        schema["properties"] = {
            name: _plain(part, definitions) for name, part in schema["properties"].items()
        }
    if "items" in schema:
        schema["items"] = _plain(schema["items"], definitions)
    if "enum" in schema:
        schema.setdefault("type", "string")
    noise = {"title", "additionalProperties"} | {
        key for key in ("default", "required") if not schema.get(key)
    }
    return {key: value for key, value in schema.items() if key not in noise}
