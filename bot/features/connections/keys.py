"""A person's keys for commands, such as a skill's API key. Each is bound to its service's hosts."""

import re
from collections import Counter
from collections.abc import Sequence

from agent.context import TurnContext
from agent.sandbox import hosts
from agent.tools.base import ToolError
from bot.errors import UserError
from bot.features.connections.connectors import Connector, Draft
from i18n import tr
from memory.identity.connections import PersonalConnection

KEY = "key"
VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{2,63}")
SKILL_FILES = ".skills/"  # a skill's script reads its key without the command's naming it


class KeyConnector(Connector):
    kind = KEY
    lendable = False

    def usage(self) -> str:
        return tr("`/connect key NAME HOST`: a key that a skill needs, for use at that host only")

    def parse(self, words: str) -> Draft:
        name, where, secret = [*words.split(None, 2), "", "", ""][:3]
        try:
            bound = hosts.wanted("", [where])
        except ToolError:
            bound = []
        if not (VARIABLE.fullmatch(name := name.lstrip("$")) and bound and all("." in one for one in bound)):
            raise UserError(tr("Write it like `/connect key TRELLO_API_KEY api.trello.com`."))
        return Draft(name=name, settings={"hosts": bound}, secret=secret)

    async def ask(self, draft: Draft) -> str:
        return tr("Send the key as your next message.")

    async def verify(self, draft: Draft) -> str:
        return tr(
            "I cannot try a key by myself. A command that gets it can reach only {hosts}.",
            hosts=hosts.in_words(draft.settings["hosts"]),
        )


def _keys_of(context: TurnContext) -> list[PersonalConnection]:
    return [one for one in context.connections if one.kind == KEY]


def keys_for(context: TurnContext, command: str, wanted: Sequence[str]) -> list[PersonalConnection]:
    """Those that a command is to get, if it reaches only the `wanted` hosts."""
    chosen = []
    for key in _keys_of(context):
        fits = bool(wanted) and all(hosts.covers(key.settings["hosts"], host) for host in wanted)
        is_named = re.search(rf"\b{key.name}\b", command)
        if is_named and not fits:
            raise ToolError(
                f"A command gets ${key.name} only with network=true, "
                f"and no hosts but {key.settings['hosts']}."
            )
        chosen += [key] if fits and (is_named or SKILL_FILES in command) else []
    return chosen


def note_on_keys(context: TurnContext, variables: Sequence[str], instructions: str) -> str:
    """For a skill that needs these variables: how a command gets each, or how the user connects it."""
    own = {key.name: key.settings["hosts"] for key in _keys_of(context)}
    named = Counter(filter(None, map(hosts.host_of, hosts.IN_URL.findall(instructions))))
    likely = max(named, key=lambda host: ("api" in host, named[host]), default="HOST")
    return "\n".join(
        f"${name} is set in a terminal command that has network=true, has only hosts from {own[name]}, and "
        "names it or runs a file of the skill. Never print it."
        if name in own
        else f"${name} is not connected here. Never ask for its value: tell the user to send `/connect key "
        f"{name} {likely}` in their direct chat, with the host that the key is for, "
        "and to use the skill there."
        for name in variables
    )
