"""ByteRover: a bank is a project folder.

`brv curate` is an agent that runs code, so it runs in the sandbox and sees only that folder. It starts
too slowly for a turn, so recall reads the Markdown files of its context tree.
"""

import asyncio
import shlex
import shutil
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from agent import workspace
from agent.models.types import Spender
from agent.sandbox import SandboxError
from bot.features.external_memory.providers import MAX_RESULTS, Provider, joined
from memory.knowledge.banks import Bank, BankMessage
from memory.search import words

TREE = ".brv/context-tree"
# Its key, logs and history go to a folder that ends with the command.
SCRIPT = """read -r key; export HOME=$(mktemp -d) DO_NOT_TRACK=1
export NO_UPDATE_NOTIFIER=1 BRV_DISABLE_AUTOUPDATE=1 npm_config_update_notifier=false
{brv} providers connect openai-compatible --base-url {url} --model {model} --api-key "$key" >/dev/null &&
{brv} curate --format json --timeout 240 "$(cat)"
"""


class Memory(Provider):
    async def recall(self, bank: Bank, query: str) -> list[str]:
        return await asyncio.to_thread(_matching, self.folder(bank), query)

    async def sync(self, bank: Bank, messages: Sequence[BankMessage], spender: Spender) -> None:
        async def stdin() -> AsyncIterator[bytes]:
            yield f"{self.config.api_key or 'none'}\n{joined(messages)}".encode()[:120_000]

        if not self.app.sandbox.contained:
            raise SandboxError("ByteRover needs a sandbox.")
        node, brv = (Path(shutil.which(name) or name).resolve() for name in ("node", "brv"))
        values = {"url": shlex.quote(self.config.url), "model": shlex.quote(self.config.model)}
        script = SCRIPT.format(brv=shlex.join([str(node), str(brv)]), **values)
        packages = next((folder for folder in brv.parents if folder.name == "node_modules"), brv.parents[1])
        outcome = await self.app.sandbox.run(
            script,
            self.folder(bank),
            timeout=280,
            network=True,
            unproxied=True,  # its model is often on this machine, and it is not known to honour a proxy
            read_only=[node, packages],
            stdin=stdin(),
            background=True,
        )
        if outcome.exit_code or '"success":true' not in outcome.output.strip().rpartition("\n")[2]:
            raise SandboxError(outcome.output)

    async def erase(self, bank: Bank) -> None:
        """The folder goes with the person's other files."""


def _matching(folder: Path, query: str) -> list[str]:
    bodies = []
    for path in workspace.walk(folder, TREE) if (folder / TREE).is_dir() else ():
        name = path.rpartition("/")[2]
        # The others are its indexes, summaries and archives.
        if name.endswith(".md") and name.count(".") == 1 and name != "context.md" and "/_" not in path:
            text = workspace.read_bytes(folder, path, 10 << 20).decode(errors="replace")
            bodies.append(text.partition("\n---\n")[2] or text)
    return [
        bodies[index][:800]
        for index in words.best_matches(query, list(map(words.terms, bodies)), MAX_RESULTS)
    ]
