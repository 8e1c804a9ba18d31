"""Talk mode in the members' app."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, contextmanager

from aiohttp import web

from agent.models.types import Spender
from agent.tool_calls import storable
from bot.errors import UserError
from bot.features.app.service import Addon, Visit
from bot.features.media.service import MediaError, Recording
from bot.features.voice import talk
from bot.features.voice.service import MOST_CHARACTERS, REST_IN_TEXT, Speech
from bot.web import chat
from bot.web.api.requests import EventStream
from i18n import current_language, retold, tr
from memory.errors import Outage

addon = Addon(
    command="voice", scripts=["talk.js"], styles=["talk.css"], slots={"composer": "voice/talk.html"}
)


@addon.post("/talk/start")
async def start(visit: Visit) -> web.Response:
    with _told():
        await visit.app.get(Speech).warm_up(_spender(visit))
    return web.json_response({})


@addon.post("/talk")
async def exchange(visit: Visit) -> web.StreamResponse:
    """Takes a WAV file. Sends `heard`, then a `sentence` with its sound for each of the reply's."""
    key = visit.text("key")
    recording = talk.recording_of(await visit.request.read())
    # Words that have arrived reach the chat, also if the browser leaves meanwhile.
    heard = await asyncio.shield(asyncio.ensure_future(_hear(visit, key, recording)))
    events = EventStream()
    await events.prepare(visit.request)
    await events.send({"text": heard}, "heard")
    try:
        if heard:
            await _answer(visit, f"{visit.person.account.scope}-{key}", events)
    except UserError as error:
        await events.send({"text": str(error)}, "problem")
    return events


async def _hear(visit: Visit, key: str, recording: Recording) -> str:
    with _told():
        heard = await visit.app.get(Speech).transcribe(recording, _spender(visit), current_language())
    heard = storable(heard).lstrip("/／ ")  # nothing that was misheard may be a command
    if not (any(map(str.isalnum, heard)) and await visit.is_signed_in()):
        return ""
    await chat.say(visit.app, visit.person.account, key, heard, aloud=True)
    return heard


async def _answer(visit: Visit, envelope: str, events: EventStream) -> None:
    speech = visit.app.get(Speech)
    said = ""
    async with aclosing(talk.reply_to(visit.app, visit.address, envelope)) as reply:
        async for sentence in reply:
            if not await visit.is_signed_in():
                return
            said += f"{sentence} "
            is_too_long = len(said) > MOST_CHARACTERS
            text = tr(REST_IN_TEXT) if is_too_long else sentence
            language = speech.language_of(said)
            with _told():
                sound = await speech.speak([text], _spender(visit), language=language, as_note=False)
            await events.send({"text": text, "sound": sound}, "sentence")
            if is_too_long:
                return


def _spender(visit: Visit) -> Spender:
    scope = visit.person.account.scope
    return Spender(purpose="speech", scope=scope, person=scope)


@contextmanager
def _told() -> Iterator[None]:
    try:
        yield
    except (MediaError, Outage) as error:
        raise UserError(tr("I cannot talk right now: {reason}.", reason=retold(str(error)))) from None
