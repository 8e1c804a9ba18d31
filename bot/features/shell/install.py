from functools import partial

from agent.agent import Stability
from bot.app import App
from bot.extras import require
from bot.features.connections.service import Connections
from bot.features.shell import contents, files
from bot.features.shell.code import code_tool
from bot.features.shell.tools import Shell

AFTER = ("connections",)


def install(app: App) -> None:
    if (backend := app.sandbox.config.backend) in ("host", "ssh"):
        require("uncontained", f"{app.config.path}: the sandbox.backend {backend!r}")
    shell = Shell(app.sandbox, app.get(Connections))
    app.agent.toolbox.add(*shell.tools(), *files.TOOLS, code_tool(app.agent, app.sandbox))
    app.agent.hooks.add("before_tool_call", shell.guard_network)
    if {"terminal", "execute_code"} & set(app.agent.toolbox.names):
        app.agent.prompt_sections.append((Stability.PER_HOME, partial(contents.section, app.sandbox.config)))
    app.events.stop.listen(shell.stop)
    app.events.erase.listen(shell.forget)
    app.events.close.listen(shell.close)
