"""The tool with which the model keeps a nickname or a relation."""

from adapters.markdown import escape_markdown
from agent import approvals
from agent.context import TurnContext
from agent.tools.base import Approval, Result, Tool
from bot import names
from bot.app import App
from bot.gateway.chat import actor_of, chat_of
from i18n import english
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.roster import service
    from bot.gateway import egress


def nickname_tool(app: App) -> Tool:
    async def set_nickname(context: TurnContext, nickname: str, who: str = "") -> Result:
        """Save what the user calls a person, people or a group: a name or a relation, such as "my husband".
        who: their names; empty to forget it."""
        text = service.checked(nickname)
        if not who:
            outcome = await context.step(service.withdraw, await actor_of(context), text)
            return Result(escape_markdown(outcome), confirms=True)
        meant = await chat_of(context).recipients(who)
        # Messages will follow it with no question, so it must be the sender's own idea.
        own = [e.text for e in context.history if e.role == "user" and e.author == context.turn.author]
        said = "\n".join(own[-2:]) if context.request and not context.tainted else ""
        are_named = all(any(egress.find_typed(name, said) for name in one.called) for one in meant)
        if not (are_named and egress.find_typed(text, said)):
            grant = english(
                "one nickname ({digest})", digest=approvals.digest(text, [one.scope for one in meant])
            )
            question = english(
                "May I take these words to mean {listed} from now on?",
                listed=escape_markdown(names.listed(meant)),
            )
            approval = Approval(text, question, grant, in_person=True)
            await approvals.require(app.agent.config.approvals, context, "set_nickname", approval)
            context.person = await context.chat.sender()
        outcome = await context.step(service.give, await actor_of(context), text, meant)
        return Result(escape_markdown(outcome), confirms=True)

    return Tool(set_nickname, "write", role="child", rare=True, delegable=False, resumable=True)
