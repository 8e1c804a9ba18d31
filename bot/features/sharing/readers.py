"""Who is to read what is shared, and the sender's consent to that."""

from dataclasses import dataclass

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.approvals import DENY, ONCE, digest
from agent.context import TurnContext
from bot.errors import UserError
from bot.gateway.chat import chat_of
from i18n import english, tr, tr_noop
from memory import rooms
from memory.chats.questions import Question
from memory.errors import Refusal
from memory.scopes import SHARED

AGREE = english("Share")
ALL_MEMBERS = (
    "",
    "household",
    "everyone",
    "everybody",
    "all",
    "all members",
    "members",
    "home",
    "全家",
    "家庭",
    "大家",
    "所有人",
    "alle",
    "haushalt",
    "todos",
    "tous",
    "все",
    "всем",
    "家族",
    "みんな",
)
NOT_A_ROOM = tr_noop(
    "That can be shared with the household or a room. To tell one person, send them a message."
)
ONLY_THE_HOUSEHOLD = tr_noop("From a room, that can go only to the household. Share it in our direct chat.")


@dataclass(frozen=True)
class Readers:
    scope: int
    room: str = ""  # its name, as Markdown

    @property
    def name(self) -> str:
        return self.room or tr("every member")


HOUSEHOLD = Readers(SHARED)


def of_scope(db: Connection, scope: int) -> Readers:
    room = rooms.get(db, scope)
    return Readers(scope, escape_markdown(room.name or tr("the group"))) if room else HOUSEHOLD


async def called(context: TurnContext, words: str) -> Readers:
    """The household, or a room that the sender is in."""
    if words.strip().casefold().removeprefix("the ") in ALL_MEMBERS:
        return HOUSEHOLD
    if not context.direct:  # the sender's other rooms are no business of this one's
        raise UserError(tr(ONLY_THE_HOUSEHOLD))
    try:
        found, *others = await chat_of(context).recipients(words)
    except Refusal as refusal:
        raise Refusal(f'{refusal} For every member, write "household".') from None
    if others or not (room := found.room):
        raise UserError(tr(NOT_A_ROOM))
    return await context.store.read(of_scope, room.scope)


async def check_way(context: TurnContext, readers: Readers) -> None:
    await context.chat.share("", scope=readers.scope, tool="", call=context.call, typed=True)


async def get_consent(context: TurnContext, readers: Readers, question: str) -> None:
    """Asked directly, so that no approval mode or standing grant can answer for the sender."""
    if context.spender.job:
        raise UserError(tr("A scheduled run cannot ask for consent, so nothing was shared."))
    await check_way(context, readers)
    asking = Question(
        key=digest(context.call, question), text=question, options=[AGREE, DENY], approver="member"
    )
    if await context.chat.ask(asking) not in (AGREE, ONCE):
        raise UserError(tr("Nothing was shared."))
    await check_way(context, readers)
