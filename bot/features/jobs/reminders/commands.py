"""`/remind`, and the buttons below a reminder."""

import re
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.trust import own_words
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.jobs import service
from bot.features.jobs.reminders import request
from bot.features.jobs.reminders import service as reminders
from bot.gateway import egress
from bot.gateway.turns import Reply
from bot.names import Recipient, Unclear
from i18n import tr, tr_noop
from memory import inbox, provenance
from memory.errors import Refusal
from memory.work import jobs
from scheduler import phrases

USAGE = tr_noop("Write it like `/remind in 20m take the cake out` or `/remind weekdays 8:00 stand-up`.")


async def remind(call: Call[App]) -> Reply:
    if not call.argument:
        raise UserError(tr(USAGE))
    is_forward = bool(call.envelope.forwarded)  # its dates and names are not the sender's wishes
    if is_forward and (reply := await _from_the_model(call)):
        return reply
    said, nags = request.without_until_done(own_words(call.marked_argument) if is_forward else call.argument)
    addresses, said = await _addressee(call, said)
    dialogue = service.dialogue_in(call)
    if not phrases.has_time(said):
        if reply := await _from_the_model(call):
            return reply
        dialogue.insists = True
    found = await dialogue.when(partial(phrases.find, said))
    found, nag = reminders.until_confirmed(found) if nags else (found, 0)
    if not (text := said if dialogue.insists else found.rest):
        raise UserError(f"{tr('What should I remind you of?')} {tr(USAGE)}")
    fields = {"schedule": found.phrase, "zone": found.schedule.zone, "text": text, "nag": nag}

    def add(db: Connection, address: str) -> str:
        return service.add_in_chat(
            db, call.app, call.principal, service.MESSAGE, call.lane, address=address, typed=True, **fields
        )

    return Reply.written(lambda db: "\n".join(add(db, address) for address in addresses))


async def _from_the_model(call: Call[App]) -> Reply | None:
    """None if the command has passed a turn that waits for the model."""
    first = await call.run.store.read(inbox.first, call.lane)
    if not first or first.id != call.run.turn.id:
        return None
    return await call.app.responder.answer_message(call.run, f"Set a reminder: {call.marked_argument}")


async def _addressee(call: Call[App], said: str) -> tuple[list[str], str]:
    """The chats that it is for, and the rest: "Cat to feed the fish at 8" is for Cat, if she is a member."""
    for addressee in request.addressees(said):
        if addresses := await _addresses(call, addressee):
            return addresses, addressee.rest
    if (first := request.first_word(said)) and call.run.attended and phrases.has_time(said):
        with suppress(Unclear):
            if (addresses := await _addresses(call, first)) and await _is_for(call, first.name):
                return addresses, first.rest
    return [call.lane], said


async def _is_for(call: Call[App], name: str) -> bool:
    options = [name, tr("Me")]
    answer = await service.dialogue_in(call).answer_to("whom", tr("Whom shall I remind?"), options)
    if answer not in options:
        raise UserError(tr("Nothing was saved, because my question got no answer."))
    return answer == name


async def _addresses(call: Call[App], addressee: request.Addressee) -> list[str]:
    try:
        found = await egress.find_all(call.run, addressee.name)
    except Refusal as refusal:
        if isinstance(refusal, Unclear) and refusal.is_known:
            raise
        return []

    def is_meant(one: Recipient) -> bool:
        """A room's name alone may be a reminder's subject, as in "kitchen to be painted"."""
        if one.person:
            return one.person.is_at_least("member") and one.person.id != call.person.id
        return bool(one.room) and addressee.may_be_room

    if not all(addressee.name in one.called and is_meant(one) for one in found):
        return []
    is_here = call.principal.room is not None and found[0].scope == call.principal.room.scope
    return [call.lane] if is_here else [one.address for one in found]


async def answer(call: Call[App]) -> Reply:
    if not (match := re.fullmatch(r"(done|snooze|decline) (\d{1,18})(?: (\d{1,18}))?", call.argument)):
        raise UserError(tr("Write /jobs done, snooze or decline with a reminder's number."))
    job_id, sent = int(match[2]), int(match[3]) if match[3] else None

    def act(db: Connection) -> str:
        if match[1] == "done":
            return reminders.confirm(db, call.principal, job_id, sent)
        if match[1] == "snooze":
            return reminders.snooze(db, call.principal, job_id, sent=sent)
        return reminders.decline(db, call.principal, job_id)

    def store(db: Connection) -> None:
        job = jobs.get(db, job_id)
        reply.text = escape_markdown(act(db))
        if job and call.envelope.pressed:  # the outcome takes the place of the buttons
            reply.text, reply.in_place = f"⏰ {job.text}\n\n{reply.text}", True
            if job.is_for_others and match[1] != "decline":
                reply.sources = [provenance.as_read("jobs", job.id, job.text)]

    reply = Reply(store=store)
    return reply
