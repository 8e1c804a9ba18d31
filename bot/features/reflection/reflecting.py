"""Records failed tool calls, and learns from them at night."""

import time

import msgspec
from sqlalchemy import Connection

from adapters.envelope import Address
from agent.context import TurnContext
from agent.tools.base import Arguments, Result
from bot.app import App
from bot.features.facts.service import FactError, checked
from bot.features.jobs.service import tell_by_day
from bot.features.reflection import lessons, requests
from bot.gateway.turns import Reply, Run
from i18n import retold, tr
from memory import outbox, people, provenance
from memory.knowledge import facts, reflections
from memory.knowledge.facts import Fact
from memory.knowledge.reflections import Failure, Reflection
from memory.outbox import OutboxMessage
from memory.scopes import Audience


async def record_failure(
    app: App, context: TurnContext, name: str, arguments: Arguments, result: Result
) -> None:
    if not result.failed or (context.admin_tools and not context.direct):  # all in a room read its report
        return
    tool = next((tool for tool in await app.agent.toolbox.usable(context) if tool.name == name), None)
    if tool is None and context.person.is_child:  # a limit at work, which is not for the admins to hear of
        return
    from_outside = context.tainted or result.untrusted or tool is None or tool.untrusted
    failure = Failure(
        scope=context.audience.scope,
        author=context.person.account.scope,
        # A job of the operator's may deliver to someone else's chat, which must not get the report.
        address=context.turn.address if not context.scheduled else "",
        time=time.time(),
        tool=name,
        arguments=lessons.scrubbed(app.redact(msgspec.json.encode(arguments).decode()), 300),
        error=lessons.scrubbed(result.text, 500),
        trusted=context.person.is_at_least("member") and not from_outside,
    )
    await app.store.write(reflections.add_failure, failure)


async def reflect(app: App, run: Run) -> Reply:
    scope = run.turn.scope
    now = time.time()
    principal = await run.principal()
    kept = await app.store.read(reflections.failures, Audience(scope))
    groups = lessons.group([f for f in kept if not f.studied or f.time > now - lessons.WEEK])
    if not groups:
        return Reply()
    if principal.person.role is None:
        return Reply(store=lambda db: reflections.mark_studied(db, scope, kept[0].id))
    spender = run.spender(principal, "reflection")
    answer = await app.models.complete(lessons.INSTRUCTIONS, lessons.material(groups), spender)
    lessons.read_answer(groups, app.redact(answer))
    for found in groups:
        try:
            found.lesson = found.lesson and checked(found.lesson)
        except FactError:
            found.lesson = ""

    def store(db: Connection) -> None:
        reflections.mark_studied(db, scope, kept[0].id)
        for found in groups:
            author = found.new[0].author
            if found.lesson:
                lesson = Fact(scope=scope, text=found.lesson, origin="captured", author=author)
                facts.add(db, lesson, made_from=provenance.rows("tool_failures", found.new[:1]))
            reflection = Reflection(
                scope=scope,
                author=author,
                time=now,
                report=lessons.report(found),
                lesson=found.lesson,
                needs_person=bool(found.for_person),
            )
            reflections.add(db, reflection)
        if principal.room or not principal.person.is_at_least("admin"):
            _tell_admins(db, app, requests.for_admins(db, groups))
        elif notable := [lessons.report(found) for found in groups if found.lesson or found.for_person]:
            text = "\n".join([tr(lessons.HEADING), "", *notable])
            examples = provenance.rows("tool_failures", (found.new[0] for found in groups))
            tell_by_day(db, app, principal, kept[0].address, text, examples)

    return Reply(store=store)


def _tell_admins(db: Connection, app: App, text: str) -> None:
    """Each in their own daytime. One who has never written has no time zone, and is told at once."""
    if not text:
        return
    for address in app.admins.addresses(db):
        with app.access.speaking_to(db, address):
            told = retold(text)
        place = Address.parse(address)
        if account := people.at(db, place.channel, place.chat):
            tell_by_day(db, app, app.access.principal(db, account.scope, account.scope), address, told, ())
        else:
            outbox.add(db, OutboxMessage(address=address, text=told, bulk=True))
