"""`terminal`, and `process` for the commands that it leaves running."""

import asyncio
import json
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

from msgspec.structs import replace

from agent import file_records
from agent.context import TurnContext
from agent.sandbox import CommandResult, Output, Sandbox, SandboxError
from agent.sandbox.hosts import ANY_HOST, covers, in_words, wanted
from agent.tools.base import Approval, Arguments, Result, Tool, ToolError
from bot.extras import require
from bot.features.connections.service import KEY, Connections, keys_for
from bot.gateway.chat import actor_of
from i18n import english

MAX_RUNNING = 4  # background commands in one scope
MAX_KEPT = 12  # running and finished ones
WAIT_SECONDS = 60
RUN_COMMANDS = ("terminal", "cronjob_script")
REACH = "reach "  # begins the grant for one host


@dataclass
class Background:
    command: str
    address: str
    author: int | None
    network: bool
    output: Output
    task: asyncio.Task[CommandResult]
    reported: bool = False

    @property
    def state(self) -> str:
        if not self.task.done():
            return "running"
        return "killed" if self.task.cancelled() else f"exit code {self.task.result().exit_code}"

    def report(self) -> Result:
        """Its state, and the output that is new."""
        text = self.output.take()
        if self.task.done() and not self.task.cancelled() and not self.reported:
            text, self.reported = self.task.result().output, True
        return Result(f"{text}\n[{self.state}]".lstrip("\n"), untrusted=self.network)


def as_result(finished: CommandResult) -> Result:
    if not finished.exit_code:
        return Result(finished.output)
    return Result(f"{finished.output.rstrip()}\n[exit code {finished.exit_code}]".lstrip("\n"), failed=True)


class Shell:
    def __init__(self, sandbox: Sandbox, connections: Connections | None = None) -> None:
        self.sandbox = sandbox
        self._connections = connections
        self._background: defaultdict[int, dict[str, Background]] = defaultdict(dict)

    def tools(self) -> list[Tool]:
        async def terminal(
            context: TurnContext,
            command: str,
            background: bool = False,
            network: bool = False,
            hosts: list[str] | None = None,
        ) -> Result:
            async def run(**options: Any) -> CommandResult:
                finished = await self.sandbox.run(
                    command, context.workspace, network=network, hosts=approved, secrets=keys, **options
                )
                if not finished.unapproved:
                    return finished
                needed = json.dumps([*wanted(command, hosts or ()), *finished.unapproved])
                hint = f"[To ask the user for them, call again with hosts={needed}.]"
                return replace(finished, output=f"{finished.output}\n{hint}")

            approved = [ANY_HOST] if self._grant(command) in context.granted else _hosts_of(context.granted)
            named = wanted(command, hosts or ()) if network and context.has_connection(KEY) else []
            if keys := await self._keys(context, command, named):
                approved = named
            if background:
                return await self._start(context, command, network, run)
            finished = await run(scheduled=context.scheduled)
            result = as_result(finished)
            hint = " Use background for long jobs." if finished.timed_out else ""
            return Result(result.text + hint, failed=result.failed, untrusted=network)

        terminal.__doc__ = self._description()
        return [
            Tool(terminal, "execute", approval=self.approval),
            Tool(self.process, "execute", rare=True, keeps_state=True),
        ]

    async def _keys(self, context: TurnContext, command: str, hosts: list[str]) -> dict[str, str]:
        """The sender's keys for a command that is to reach only these hosts."""
        if not (self._connections and (chosen := keys_for(context, command, hosts))):
            return {}
        if not self.sandbox.proxied:
            raise ToolError("This sandbox cannot keep a command to a key's hosts, so it is given no keys.")
        current = await self._connections.usable(await actor_of(context), KEY)
        return {
            key.name: self._connections.secret(key) for key in current if key.id in (one.id for one in chosen)
        }

    def _description(self) -> str:
        """True for every sender, as a room has one list of tools."""
        if self.sandbox.config.backend == "ssh":
            return "Run a bash command on a remote machine, whose files the file tools do not see."
        if self.sandbox.config.backend == "host":
            return "Run a bash command on the real machine. Use background for long jobs."
        who = " (admins only)" if self.sandbox.network_approver == "admin" else ""
        what = ": list the public hosts, for approval" if self.sandbox.proxied else ", after approval"
        return f"Run bash in the workspace. Only files persist. Offline unless network{who}{what}."

    def guard_network(self, context: TurnContext, tool: str, arguments: Arguments) -> str | None:
        """A member's call is refused rather than put to an admin, who would then read a private command."""
        if tool not in RUN_COMMANDS or not self.sandbox.contained:
            return None
        if not arguments.get("network"):
            return "hosts needs network=true." if arguments.get("hosts") else None
        if not context.person.may_use("member", "web_extract"):
            return "the web is off for this person, so their commands have no network. Work offline."
        if context.person.is_at_least(self.sandbox.network_approver):
            return None
        return (
            "only an admin's commands may use the network (network_approver under [sandbox]). "
            "Work offline, or use web_search and web_extract."
        )

    def approval(self, context: TurnContext, arguments: Arguments) -> Approval | None:
        command = arguments["command"]
        if arguments["network"] and self.sandbox.proxied:
            return self._approval_by_host(command, wanted(command, arguments["hosts"] or ()))
        reasons = [english("uses the network")] if arguments["network"] else []
        approver = self.sandbox.network_approver
        if not self.sandbox.contained:
            require("uncontained", f"Checking commands for the {self.sandbox.config.backend} backend")
            from agent.sandbox.danger import judge

            dangers = judge(command, str(context.home), str(context.workspace))
            reasons = list(dict.fromkeys([*dangers, *reasons]))
            approver = "admin"
        if not reasons:
            return None
        question = english("May I run this command, which {reasons}?", reasons=reduce(_both, reasons))
        return Approval(command, question, self._grant(command), approver)

    def _approval_by_host(self, command: str, hosts: list[str]) -> Approval:
        """A host is granted to all of the person's commands here. Any host at all is granted only to one."""

        def covered_by(standing: set[str]) -> bool:
            if self._grant(command) in standing:
                return True
            # A command that names none, such as `git pull`, makes do with those that are granted.
            granted = _hosts_of(standing)
            return bool(granted) and all(covers(granted, host) for host in hosts)

        by_host = tuple(REACH + host for host in hosts if host != ANY_HOST)
        question = english("May I let this one command connect to any public host?")
        if by_host:
            question = english(
                "May I connect to {hosts} with this command, and with others while you allow it?",
                hosts=in_words(hosts),
            )
        return Approval(
            command,
            question,
            by_host or self._grant(command),
            self.sandbox.network_approver,
            covered_by=covered_by,
            needs=("terminal", *hosts) if by_host else (),
        )

    def _grant(self, command: str) -> str:
        return f"{self.sandbox.config.backend}: {command}"

    async def stop(self, address: str) -> int:
        """End the background commands that were started at `address`, and say how many there were."""
        every = (one for own in self._background.values() for one in own.values())
        return await _kill([one for one in every if one.address == address])

    async def forget(self, scopes: Sequence[int]) -> None:
        """End these accounts' background commands, in rooms too, and drop their output."""
        theirs = [
            own.pop(name)
            for scope, own in self._background.items()
            for name, one in list(own.items())
            if scope in scopes or one.author in scopes
        ]
        await _kill(theirs)

    async def close(self) -> None:
        await self.forget(list(self._background))

    async def _start(
        self, context: TurnContext, command: str, network: bool, run: Callable[..., Awaitable[CommandResult]]
    ) -> Result:
        await self.sandbox.describe()
        own, config = self._background[context.audience.scope], self.sandbox.config
        if sum(not one.task.done() for one in own.values()) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} commands are running already. End one with the process tool.")
        if len(own) >= MAX_KEPT:
            del own[next(name for name, one in own.items() if one.task.done())]
        turn = context.turn
        output = Output(config.output_kb << 10)

        async def recorded() -> CommandResult:
            try:
                async with file_records.recording(context, outside=network or context.tainted):
                    return await run(timeout=config.background_timeout, output=output, background=True)
            except (SandboxError, OSError) as error:
                return CommandResult(126, str(error))

        # Not counted from 1: an id that the model remembers from before a restart must match nothing.
        name = f"p{os.urandom(2).hex()}{len(own)}"
        own[name] = Background(
            command, turn.address, turn.author, network, output, asyncio.create_task(recorded())
        )
        return Result(f"Started as {name}. Follow it with the process tool (action: read, wait or kill; id).")

    async def process(
        self, context: TurnContext, action: Literal["list", "read", "wait", "kill"], id: str = ""
    ) -> Result:
        """Manage background terminal commands. read and wait (up to a minute) give the new output."""
        own = self._background.get(context.audience.scope, {})
        listing = "\n".join(f"{key} [{one.state}] {one.command[:200]}" for key, one in own.items())
        listing = listing or "There are no background commands; a restart of Mynah ends them all."
        if action == "list":
            return Result(listing)
        if id not in own:
            raise ToolError(f"No command has the id {id!r}.\n{listing}")
        one = own[id]
        if action == "wait":
            await asyncio.wait([one.task], timeout=WAIT_SECONDS)
        elif action == "kill":
            await _kill([one])
        return one.report()


def _both(first: str, second: str) -> str:
    return english("{first}, and {second}", first=first, second=second)


def _hosts_of(grants: Iterable[str]) -> list[str]:
    return [grant.removeprefix(REACH) for grant in grants if grant.startswith(REACH)]


async def _kill(commands: list[Background]) -> int:
    tasks = [one.task for one in commands if not one.task.done()]
    for task in tasks:
        if not task.cancelling():
            task.cancel()
    if tasks:
        await asyncio.wait(tasks)
    return len(tasks)
