"""All tools, who is offered which, and how the rare ones are found without changing the prompt."""

import difflib
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from agent.context import TurnContext
from agent.models.types import ToolSpec
from agent.tools.base import Arguments, Tool, ToolError
from memory.people import Person
from memory.search import words

FOUND_AT_ONCE = 6
CUE_CHARS = 2000
ToolSource = Callable[[TurnContext], Awaitable[Sequence[Tool]]]
Faults = Callable[[TurnContext], Sequence[str]]
NOTHING_FITS = "Nothing matches. If none of your tools can do it, tell the user so."


async def use_tool(context: TurnContext, name: str, arguments: dict[str, Any] | None = None) -> str:
    """Call a tool from find_tools or <notes>."""
    raise NotImplementedError  # only its schema is used: `resolve` turns each use into the inner call


class Toolbox:
    def __init__(self, disabled: Collection[str] = ()) -> None:
        self._disabled = disabled
        self._tools: dict[str, Tool] = {}
        self._sources: list[ToolSource] = []
        self._faults: list[Faults] = []
        self._patterns: list[str] = []
        self._use_tool = Tool(use_tool, "read", role="guest")

    def add(self, *tools: Tool) -> None:
        """A tool replaces an earlier one of its name."""
        self._tools |= {tool.name: tool for tool in tools if not set(tool.names) & set(self._disabled)}

    def add_source(self, source: ToolSource, patterns: Sequence[str], faults: Faults | None = None) -> None:
        """Add rare tools that are costly to list, such as an MCP server's. The prompt shows `patterns`.

        `faults` gives a sentence for each part of the source that failed to start.
        """
        self._faults += [faults] if faults else []
        self._sources.append(source)
        self._patterns += patterns

    @property
    def names(self) -> Collection[str]:
        """A view, which also shows the tools that are added later."""
        return self._tools.keys()

    def knows(self, name: str) -> bool:
        """Whether a tool may go by this name or pattern."""
        return any(_overlap(name, known) for known in (*self._tools, *self._disabled, *self._patterns))

    def offered(self, context: TurnContext) -> list[Tool]:
        """The chat's tool list. A room has a member's, whoever speaks; rights are checked at each call."""
        person, direct = context.person, context.direct
        theirs = (t for t in self._tools.values() if (t.is_for(person) if direct else t.role != "admin"))
        usable = [tool for tool in theirs if self._fits(tool, context)]
        patterns = [pattern for pattern in self._patterns if not direct or _may_match(person, pattern)]
        usable.sort(key=lambda tool: not tool.everyday)
        if context.small_model and context.only_tools is None:
            return [tool for tool in usable if tool.everyday]
        if context.only_tools is not None:
            wanted = [t for t in patterns if any(_overlap(t, name) for name in context.only_tools)]
            return [*usable, self._finder(wanted), self._use_tool] if wanted else usable
        general = {tool.short_for.tool for tool in usable if tool.short_for and not tool.rare}
        named = (tool for tool in usable if tool.rare and (tool.always_named or not tool.cue))
        rare = [tool.name for tool in named if tool.name not in general] + patterns
        common = [tool for tool in usable if not tool.rare]
        return [*common, self._finder(rare), self._use_tool] if rare else common

    def cued(self, context: TurnContext, text: str) -> str:
        """A note on the tools that the prompt leaves out, and that this message may call for."""
        if context.small_model or not context.has_tools or context.only_tools is not None:
            return ""
        cued = [tool for tool in self._tools.values() if tool.cue and is_cue(tool.cue, text)]
        usable = [tool for tool in cued if tool.is_for(context.person) and self._fits(tool, context)]
        return "\n".join(f"For use_tool: {msgspec.json.encode(tool.spec).decode()}" for tool in usable)

    async def resolve(self, context: TurnContext, name: str, arguments: str) -> tuple[Tool, Arguments]:
        """The tool that a call means, with its checked arguments."""
        if name == "use_tool":
            inner = self._use_tool.parse(arguments)
            name, arguments = inner["name"], msgspec.json.encode(inner["arguments"] or {}).decode()
        if name == "use_tool":
            raise ToolError("use_tool cannot call itself. Give it the name of a tool that find_tools listed.")
        if name == "find_tools":
            finder = self._finder([])
            return finder, finder.parse(arguments)
        tool = self._tools.get(name) or next((t for t in await self._listed(context) if t.name == name), None)
        if tool is None or not self._fits(tool, context):
            names = [tool.name for tool in self.offered(context)]
            nearest = difflib.get_close_matches(name, names, 1)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"The tools are: {', '.join(names)}."
            raise UnknownTool(f"There is no tool {name!r} here. {hint}")
        return tool, tool.parse(arguments)

    async def usable(self, context: TurnContext) -> list[Tool]:
        """Every tool that the sender may call in this run, rare ones included."""
        tools = [*self._tools.values(), *await self._listed(context)]
        return [tool for tool in tools if tool.is_for(context.person) and self._fits(tool, context)]

    async def _listed(self, context: TurnContext) -> list[Tool]:
        listed = [tool for source in self._sources for tool in await source(context)]
        return [tool for tool in listed if tool.name not in self._disabled]

    def _fits(self, tool: Tool, context: TurnContext) -> bool:
        if context.only_tools is not None and not any(map(context.allows, tool.names)):
            return False
        if tool.when and not tool.when(context):
            return False
        audience = context.audience
        if (audience.sealed and tool.keeps_state) or (tool.role == "admin" and not audience.for_admins):
            return False
        is_restricted = context.delegated or audience.sealed
        return not is_restricted or (tool.delegable and tool.effect not in ("send", "ask"))

    def _finder(self, topics: Sequence[str]) -> Tool:
        async def find_tools(context: TurnContext, query: str = "", **_: object) -> str:
            usable = await self.usable(context)
            best = _best(usable, str(query))
            lines = [msgspec.json.encode(tool.spec).decode() for tool in best if tool.rare]
            if listed := ", ".join(tool.name for tool in best if not tool.rare):
                lines.append(f"You have these already: {listed}")
            lines = lines or [NOTHING_FITS]
            if others := ", ".join(tool.name for tool in usable if tool.rare and tool not in best):
                lines.append(f"Other tools: {others}")
            return "\n".join([*lines, *(fault for faults in self._faults for fault in faults(context))])

        parameters = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
        spec = ToolSpec("find_tools", f"Get more tools: {', '.join(topics)}.", parameters)
        return Tool(find_tools, "read", role="guest", declared=spec)


class UnknownTool(ToolError):
    pass


def is_cue(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text[:CUE_CHARS].lower()))


def _overlap(one: str, other: str) -> bool:
    return fnmatchcase(one, other) or fnmatchcase(other, one)


def _may_match(person: Person, pattern: str) -> bool:
    """Whether it is worth telling them of a source. Each of its tools is checked when it is listed."""
    allowed = (name for account in person.accounts for name, allows in account.permissions if allows)
    return not person.is_child or any(_overlap(pattern, name) for name in allowed)


def _best(tools: Sequence[Tool], query: str) -> list[Tool]:
    """A tool fits by its name, or by more than half of the query's telling words."""
    wanted = set(words.telling(_terms(query)))

    def score(tool: Tool) -> int:
        in_name = wanted.intersection(_terms(tool.name))
        described = wanted.intersection(_terms(tool.spec.description))
        is_named = any(fnmatchcase(tool.name, part) for part in re.split(r"[\s,]+", query))
        fits = is_named or in_name or 2 * len(described) > len(wanted)
        return 9 * is_named + 3 * len(in_name) + len(described) if fits else 0

    return sorted(filter(score, tools), key=score, reverse=True)[:FOUND_AT_ONCE]


def _terms(text: str) -> list[str]:
    return words.terms(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text))
