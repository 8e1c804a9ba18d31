from bot.app import App
from bot.features.shell import files
from bot.features.shell.code import code_tool
from bot.features.shell.tools import Shell


def install(app: App) -> None:
    shell = Shell(app.sandbox)
    app.agent.toolbox.add(*shell.tools(), *files.TOOLS, code_tool(app.agent, app.sandbox))
    app.agent.hooks.add("before_tool_call", shell.guard_network)
    app.events.stop.listen(shell.stop)
    app.events.erase.listen(shell.forget)
    app.events.close.listen(shell.close)
