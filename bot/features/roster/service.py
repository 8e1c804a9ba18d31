"""Gives, lists and withdraws nicknames. Each holds for its giver, in one chat. Outcomes are plain text."""

from collections.abc import Sequence

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.tools.base import ToolError
from bot import names
from bot.access import Principal
from bot.gateway import egress
from bot.gateway.chat import actor_of, chat_of
from bot.names import Directory, Recipient, Unclear
from i18n import english, tr
from memory.chats.questions import Question
from memory.errors import Refusal
from memory.identity import nicknames
from memory.identity.nicknames import Nickname

LONGEST = 40
MOST = 100
NOBODY = english("None of these")
HOW_TO_KEEP = "Once you know who is meant, set_nickname(nickname, who), through use_tool, keeps that."


def checked(nickname: str) -> str:
    text = " ".join(nickname.split()).strip("\"'“”„「」")
    if not 0 < len(text) <= LONGEST:
        raise Refusal(tr("A nickname needs 1 to {longest} characters.", longest=LONGEST))
    if names.is_reserved(text) or ":" in text:
        raise Refusal(tr("“{text}” cannot be a nickname.", text=text))
    return text


def give(db: Connection, actor: Principal, nickname: str, meant: Sequence[Recipient]) -> str:
    actor.require("member")
    text = checked(nickname)
    if not all(one.scope for one in meant):
        raise Refusal(tr("They need to write to me once before they can have a nickname."))
    nicknames.remove(db, _ids(db, actor, text))
    if len(_given(db, actor)) >= MOST:
        raise Refusal(
            tr("You have {most} nicknames here, which is the limit. /nickname lists them.", most=MOST)
        )
    scopes = [one.scope for one in meant]
    nicknames.add(db, Nickname(scope=actor.audience.scope, author=actor.id, text=text, meant=tuple(scopes)))
    return tr(
        "✅ When you say “{text}” here, I will take it to mean {listed}.",
        text=text,
        listed=names.listed(meant),
    )


async def clarify(context: TurnContext, to: str, unclear: Unclear) -> str:
    """A clear name in place of a call's `to`. The sender is asked only on a small model's behalf."""
    is_typed = context.request and egress.find_typed(unclear.name, context.request.text)
    if not (context.small_model and is_typed and unclear.candidates):
        keep = "" if context.small_model or unclear.is_known else f" {HOW_TO_KEEP}"
        raise ToolError(f"Nothing was done. {unclear}{keep}")
    options = [*unclear.candidates[:4], NOBODY]
    text = tr("Whom do you mean by “{name}”?", name=escape_markdown(unclear.name))
    answer = await context.chat.ask(Question(key=f"{context.call}:whom", text=text, options=options))
    if answer in (None, NOBODY):
        raise ToolError(f"Nothing was done. {unclear}")
    meant = await chat_of(context).recipients(answer)
    if unclear.is_known:  # the other Ben may be meant next time
        return to.replace(unclear.name, answer)
    await context.step(give, await actor_of(context), unclear.name, meant)
    return to


def withdraw(db: Connection, actor: Principal, nickname: str) -> str:
    if not (ids := _ids(db, actor, nickname)):
        raise Refusal(
            tr(
                "You have given nobody the nickname “{nickname}” here. /nickname lists yours.",
                nickname=nickname,
            )
        )
    nicknames.remove(db, ids)
    return tr("✅ That nickname is forgotten.")


def listing(directory: Directory) -> list[str]:
    def meant(nickname: Nickname) -> str:
        found = [one for one in directory.known if set(one.scopes) & set(nickname.meant)]
        return names.listed(found) or tr("nobody whom I can reach now")

    return [f"{nickname.text}: {meant(nickname)}" for nickname in directory.nicknames]


def _given(db: Connection, actor: Principal) -> list[Nickname]:
    return nicknames.given(db, actor.audience.own, actor.person.scopes)


def _ids(db: Connection, actor: Principal, nickname: str) -> list[int]:
    return [one.id for one in _given(db, actor) if names.key(one.text) == names.key(nickname)]
