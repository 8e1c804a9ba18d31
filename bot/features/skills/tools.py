"""`skill_view` and `skill_manage`."""

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError, tool
from bot.features.skills import offering
from bot.features.skills.editing import Action, manage
from bot.features.skills.library import Library


def skill_tools(library: Library) -> list[Tool]:
    @tool("read", role="guest")
    async def skill_view(context: TurnContext, name: str, file: str = "") -> Result:
        """Load a skill, or one of its files."""
        skill = await library.get(context.audience, name)
        if skill and skill.for_model:
            return Result(await offering.load(library, context, skill, file), skill.sources)
        if found := await library.related(context.audience, name.replace("-", " "), 8):
            nearest = offering.notes("No skill has that name. The nearest:", [skill for skill, _ in found])
            return Result(nearest.text, nearest.sources)
        raise ToolError("No skill has that name or those words.")

    @tool("write", rare=True, delegable=False)
    async def skill_manage(
        context: TurnContext,
        action: Action,
        name: str,
        description: str = "",
        text: str = "",
        old: str = "",
        file: str = "",
    ) -> str:
        """Save or change a skill: reusable steps for a kind of task. `description` says in one line when to
        use it. create and edit take the whole Markdown `text`; patch replaces `old` with `text`. With `file`,
        such as scripts/run.py, the action is on that file. Improve an existing skill rather than add a twin.
        """
        return await manage(library, context, action, name, description, text, old, file)

    return [skill_view, skill_manage]
