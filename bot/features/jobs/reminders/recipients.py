"""Whom a reminder is for, given a model's `to`."""

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from bot.features.jobs.reminders.times import Dialogue
from bot.features.jobs.reminders.vocabulary import ME, SENDER, is_among, words
from bot.features.jobs.saving import own_words
from bot.gateway.chat import TurnChat
from memory.errors import Refusal

FOR_ME = "For me"


async def address_for(context: TurnContext, dialogue: Dialogue, to: str, text: str) -> str:
    assert isinstance(context.chat, TurnChat)
    here = context.turn.address
    name = words(to)
    if set(SENDER.removed_from(ME.removed_from(name))) <= set(words(context.person.name)):
        return here
    if context.small_model and not _is_addressee(name, words(own_words(context))):
        return here
    is_mentioned = is_among(name[-1], words(text))
    try:
        address = await context.chat.destination(to)
    except Refusal:
        if is_mentioned:
            return here
        raise
    if context.small_model and is_mentioned:
        theirs = f"For {to}"
        answer = await dialogue.answer_to(f"Who is to get “{escape_markdown(text)}”?", [FOR_ME, theirs])
        return address if words(answer) in (name, words(theirs)) else here
    return address


def _is_addressee(name: list[str], said: list[str]) -> bool:
    """A small model puts anybody in `to`. In "remind me to call Ben", the sender comes first."""
    place = next((place for place, word in enumerate(said) if is_among(word, name[-1:])), None)
    return place is not None and not ME.occur_in(said[:place])
