"""Takes the place of a model call in the agent loop."""

import re
import secrets
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

import msgspec

from adapters.markdown import escape_markdown
from agent import trust
from agent.context import TurnContext
from agent.models.types import Completed, Message, ModelEvent, Request, TextDelta, Usage
from bot.app import App
from bot.features.claims import service as claims
from bot.features.connections.service import commands_for
from bot.features.small_model import recalling, talk
from bot.features.small_model.calls import READS, Caller
from bot.features.small_model.head import Judgement
from bot.features.small_model.known import Known
from bot.features.small_model.model import Model
from i18n import tr, tr_noop
from memory.transcripts import Entry, ToolCall

PLAINLY_TALK = 0.7
MAY_BE_RECALL = 0.2
NOTHING_DONE = tr_noop("Nothing was saved, changed or sent.")
UNSURE = tr_noop(
    "I am not sure what you want me to do. Nothing was saved, changed or sent. Try one thing at a time, "
    "such as “Remind me at 5pm to call the bank” or “Add milk to the shopping list”."
)
UNABLE = tr_noop(
    "I cannot do that with the small built-in model. I can set reminders, keep lists and facts, "
    "pass messages on and do sums. `mynah setup` connects a stronger model."
)
BY_COMMAND = tr_noop("The small built-in model cannot read your accounts, but these can: {commands}")
ASKING = ("list_reminders", "show_list", "recall", "talk", "unable", "unclear")
FROM_OUTSIDE = tr_noop("That holds words from outside, which I do not repeat. /list and /jobs show them.")
ABOUT_THE_USER = re.compile(r"\b[Tt]he user\b")
FOR_A_MODEL = re.compile(r"(?<=\. )[^.]*\b[a-z]+_[a-z_]+\b[^.]*\.")  # a sentence that names a tool


async def step(app: App, context: TurnContext, usual: Request) -> AsyncGenerator[ModelEvent]:
    turn = [entry for entry in context.history if entry.turn == context.turn.id]
    outcome = _outcome(turn)
    if turn[-1].role != "user":
        yield _completed(outcome or tr(NOTHING_DONE))
        return
    model = Model(context)
    said = trust.own_words(turn[-1].text)
    judgement = await model.judge(said)
    # It would answer from the reminders, and so call a full calendar empty.
    if judgement and judgement.action in ASKING and (commands := commands_for(app, context, said)):
        yield _completed(tr(BY_COMMAND, commands=", ".join([*commands, "/briefing"])))
        return
    if judgement and (
        calls := await Caller(model, Known(app, context), _has_document(turn[-1])).calls(judgement)
    ):
        made = [
            ToolCall(f"call_{secrets.token_hex(8)}", n, msgspec.json.encode(a).decode()) for n, a in calls
        ]
        yield _completed(outcome, made)
        return
    text = f"{outcome}\n\n" if outcome else ""
    async with aclosing(_reply(context, usual, turn[-1], judgement)) as pieces:
        async for piece in pieces:
            text += piece
            yield TextDelta(piece)
    yield _completed(text.strip())


async def _reply(
    context: TurnContext, usual: Request, message: Entry, judgement: Judgement | None
) -> AsyncGenerator[str]:
    action = judgement.action if judgement else "talk"
    has_document = _has_document(message)
    if has_document and action in READS:
        action = "unable" if action == "calculate" else "talk"  # it cannot add up a table
    if action not in ("talk", "recall"):
        yield tr(UNABLE) if action == "unable" else tr(UNSURE)
        return
    if judgement and judgement.actions["recall"] >= MAY_BE_RECALL and not has_document:
        if quotes := recalling.quotes(context, usual, judgement.reading.text):
            yield "\n- ".join([tr("This is what I have on that:"), *map(escape_markdown, quotes)])
            return
        if action == "recall":
            yield tr("I found nothing about that. /search looks through past chats.")
            return
    request = talk.request_for(context, usual)
    # It may have been a request after all. Then the note is there whatever the reply says, in any language.
    in_doubt = not judgement or judgement.actions["talk"] + judgement.actions["recall"] < PLAINLY_TALK
    has_spoken = False
    async with aclosing(talk.sentences(context, request)) as sentences:
        async for sentence in sentences:
            if claims.find(sentence):
                in_doubt = True
                break
            if has_spoken or not claims.assents(sentence) or not in_doubt:
                has_spoken = True
                yield sentence
    if in_doubt or not has_spoken:
        yield f"\n\n({tr(NOTHING_DONE)})" if has_spoken else tr(UNSURE)


def _has_document(message: Entry) -> bool:
    """A forward counts too: the question may be about it."""
    return bool(trust.FENCED.search(f"{message.detail.context}{message.text}"))


def _outcome(turn: Sequence[Entry]) -> str:
    """What the last step's tools said and the chat has not seen, in their words and not the model's."""
    asked = max((i for i, entry in enumerate(turn) if entry.role == "assistant"), default=0)
    results = [entry for entry in turn[asked:] if entry.role == "tool" and not entry.detail.confirms]
    return "\n\n".join(map(_for_the_chat, results))


def _for_the_chat(result: Entry) -> str:
    if result.detail.untrusted:
        return tr(FROM_OUTSIDE)
    if result.detail.failed and ABOUT_THE_USER.search(result.text):  # such as a refused approval
        return tr(NOTHING_DONE)
    return escape_markdown(FOR_A_MODEL.sub("", result.text).strip())


def _completed(text: str, calls: Sequence[ToolCall] = ()) -> Completed:
    return Completed(Message("assistant", text, tool_calls=calls), Usage())
