"""Gives a thread the message that it was started from, which is in the parent channel."""

from contextlib import suppress

from msgspec.structs import replace

from adapters.channel import Refused
from adapters.discord.api import Api
from adapters.discord.events import THREAD_CREATED, THREAD_STARTER, Message, Translator
from adapters.envelope import Envelope
from adapters.events import decoded


class Starters:
    """It is quoted in a thread's first message, and in the first that addresses the bot."""

    def __init__(self, api: Api, translator: Translator) -> None:
        self._api, self._translator = api, translator
        self._ids: dict[str, str] = {}  # by thread
        self._quoted: set[tuple[str, bool]] = set()  # a thread, and whether the bot was addressed

    def notice(self, message: Message) -> None:
        if message.type == THREAD_STARTER and message.referenced_message:
            self._ids[message.channel_id] = message.referenced_message.id

    async def added_to(self, envelope: Envelope) -> Envelope:
        thread, is_addressed = envelope.address.thread, envelope.mentioned
        if not thread or envelope.quote or envelope.edited or envelope.text.startswith("/"):
            return envelope
        if {(thread, True), (thread, is_addressed)} & self._quoted or not (
            is_addressed or thread in self._ids
        ):
            return envelope
        # It is read anew, as it may have been edited or deleted. It shares its id with its thread.
        ids, found = {"message": self._ids.get(thread, thread)}, []
        with suppress(Refused):
            found.append(
                await self._api.call_retrying(
                    "GET", "/messages/{message}", channel=envelope.address.chat, ids=ids
                )
            )
        self._quoted.add((thread, is_addressed))
        starter = next((one for one in decoded(Message, found) if one.type != THREAD_CREATED), None)
        return replace(envelope, quote=self._translator.quote(starter)) if starter else envelope
