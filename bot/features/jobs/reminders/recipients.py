"""Whom a reminder is for, given a model's `to`."""

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from bot.features.jobs import saving
from bot.features.jobs.dialogue import Dialogue
from bot.features.jobs.reminders.vocabulary import ME, SENDER, is_among, words
from bot.features.roster import service as roster
from bot.gateway.chat import chat_of
from bot.names import Recipient, Unclear
from i18n import english, tr
from memory.errors import Refusal


async def meant(
    context: TurnContext, dialogue: Dialogue, to: str, text: str, when: str
) -> tuple[list[Recipient], str]:
    """Nobody for this chat, with a note for the sender if they may have meant another."""
    name = words(to)
    if set(SENDER.removed_from(ME.removed_from(name))) <= set(words(context.person.name)):
        return [], ""
    if context.small_model and not _is_addressee(name, words(saving.own_words(context))):
        return [], ""
    is_mentioned = is_among(name[-1], words(f"{text} {when}"))
    try:
        readers = await chat_of(context).recipients(to)
    except Unclear as unclear:
        if is_mentioned:
            return [], ""
        try:
            readers = await chat_of(context).recipients(await roster.clarify(context, to, unclear))
        except Refusal:
            if not context.small_model:
                raise
            return [], tr("I do not know who “{to}” is, so it comes to this chat.", to=to)
    is_for_others = any(reader.address != context.turn.address for reader in readers)
    if is_for_others and context.small_model and is_mentioned:
        options = [english("For me"), tr("For {name}", name=to)]
        answer = await dialogue.answer_to(
            "who", tr("Who is to get “{text}”?", text=escape_markdown(text)), options
        )
        return readers if answer == options[1] or words(answer) == name else [], ""
    return readers, ""


def _is_addressee(name: list[str], said: list[str]) -> bool:
    """A small model puts anybody in `to`. In "remind me to call Ben", the sender comes first."""
    place = next((place for place, word in enumerate(said) if is_among(word, name[-1:])), None)
    return place is not None and not ME.occur_in(said[: max(0, place + 1 - len(name))])
