from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.tools.base import Result, tool
from bot.app import App


@tool("read", role="guest", everyday=True)
async def calculate(context: TurnContext, expression: str) -> Result:
    """Work out an arithmetic expression exactly."""
    from bot.features.calculator.arithmetic import evaluate

    line = f"{expression.strip().rstrip('=? ')} = {evaluate(expression)}"
    return Result(escape_markdown(line), confirms=True) if context.small_model else Result(line)


def install(app: App) -> None:
    app.agent.toolbox.add(calculate)
