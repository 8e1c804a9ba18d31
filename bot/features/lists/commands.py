"""`/list`."""

import re
from collections.abc import Awaitable, Collection
from functools import partial

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.approvals import DENY, ONCE, digest
from agent.tools.arguments import LIST_MARK
from bot.app import App
from bot.commands import Call, bullets
from bot.errors import UserError
from bot.features.lists import details, items, managing, names, service, storing
from bot.features.lists.request import Request, Step
from bot.features.lists.view import ListError
from bot.gateway import egress
from bot.gateway.turns import Reply
from i18n import english, tr, tr_noop
from memory.chats.questions import Question

HELP = tr_noop(
    "After `/list NAME`, write `add ITEM`, `done ITEM`, `undo ITEM`, `assign ITEM to "
    "PERSON`, `due ITEM on DAY`, `rename NAME`, `share ROOM`, `share household`, `create`, "
    "`clear` or `delete`."
)
ON_ITEMS = ("add", "done", "tick", "remove", "undo", "assign", "due")
ON_LISTS = ("create", "rename", "share", "move", "clear", "delete")
OTHER_WORDS = {
    **dict.fromkeys(
        ("添加", "追加", "hinzufügen", "añadir", "agregar", "ajouter", "adicionar", "добавить"), "add"
    ),
    **dict.fromkeys(("完成", "完了", "erledigt", "hecho", "fait", "feito", "готово"), "done"),
}
VERB = re.compile(rf"(?<!\S)({'|'.join([*ON_ITEMS, *ON_LISTS, *OTHER_WORDS])})[:：]?(?!\S)", re.I)
MOST_VERBS = 20  # that are weighed
DETAILS = re.compile(r"(.+?)(?: @(\w+))?(?: due (.+?))?(?: @(\w+))?", re.I)
FROM_LISTING = re.compile(r"((?:done|undo all) #\d+) in list(s?)")  # a button below one
AGREE = english("Share")


async def manage(call: Call[App]) -> Reply:
    request = Request(
        call.app,
        call.principal,
        call.lane,
        said=call.argument,
        share=partial(_share, call),
        tainted=bool(call.envelope.forwarded),
    )
    reply = Reply()

    def refuse(error: ListError) -> None:
        reply.text, reply.sources = str(error), error.sources

    def store(db: Connection) -> None:
        try:
            outcome = step(db)
            reply.text, reply.sources, reply.buttons = outcome.text, outcome.sources, outcome.buttons
            reply.in_place = bool(button)
        except ListError as error:  # it comes before any write
            refuse(error)

    button = FROM_LISTING.fullmatch(call.argument)
    try:
        step = await _operation(request, *await _read(request, button[1] if button else call.argument))
        if button:
            step = await service.then_show(request, step, every_list=bool(button[2]))
        reply.store = store
    except ListError as error:
        refuse(error)
    return reply


async def _read(request: Request, argument: str) -> tuple[str, str, str]:
    """The list's name, the verb and the rest. A name can have a verb in it, as "house move" has."""
    marks = list(VERB.finditer(argument))[:MOST_VERBS]
    readings = [(argument[: m.start()].strip(), _verb(m[1]), argument[m.end() :].strip()) for m in marks]
    if not readings:
        return argument, "", ""
    if len(readings) == 1 and readings[0][1] in ON_ITEMS and readings[0][0] and readings[0][2]:
        return readings[0]
    view = await service.view_for(request, "")
    known = {names.key(one.text) for one in await request.app.store.read(view.lists)} - {names.key("")}
    fitting = [one for one in [*readings, (argument, "", "")] if names.key(view.owner_in(one[0])[1]) in known]
    adding = [one for one in readings if one[1] == "add" and one[2]]
    name, verb, rest = (fitting[-1:] or adding or readings)[0]
    return (name, verb, rest) if name else _name_last(verb, rest, known)


def _verb(word: str) -> str:
    return OTHER_WORDS.get(word.lower(), word.lower())


def _name_last(verb: str, rest: str, known: Collection[names.Key]) -> tuple[str, str, str]:
    """As in "add milk to shopping", "share shopping with Family" or "clear shopping"."""
    if verb in ON_LISTS:
        name, to = _cut(rest, "to|with")
        return name, verb, to
    text, name = _cut(rest, "to" if verb == "add" else "from|off")
    is_a_name = names.key(name) in known or name.casefold().endswith(" list")
    return (name, verb, text) if is_a_name else ("", verb, rest)


def _operation(request: Request, name: str, verb: str, rest: str) -> Awaitable[Step]:
    texts = [LIST_MARK.sub("", line) for line in rest.splitlines()] if "\n" in rest else items.split(rest)
    match verb:
        case "" if name.casefold() != "help":
            return service.show(request, name)
        case "add":
            return _add(request, name, rest, texts)
        case "clear" | "delete" if not rest:
            return managing.clear(request, name, and_delete=verb == "delete")
        case "done" | "tick" | "remove" | "delete":
            return service.tick(request, name, texts)
        case "undo" if rest.startswith("all #"):
            return service.put_back(request, name, [rest.removeprefix("all ")], with_the_rest=True)
        case "undo":
            return service.put_back(request, name, texts)
        case "assign":
            item, assignee = _cut(rest, "to")
            return service.change(request, name, item, assignee=assignee)
        case "due":
            item, day = _cut(rest, "on|by")
            return service.change(request, name, item, due=day)
        case "create" if not rest:
            return managing.create(request, name)
        case "rename" | "share" | "move":
            change = managing.rename if verb == "rename" else managing.move
            return change(request, name, re.sub(r"(?i)^(?:to|with) ", "", rest))
    raise UserError(tr(HELP))


async def _add(request: Request, name: str, rest: str, texts: list[str]) -> Step:
    """A line can end in "@Ben" and "due Friday". Where those cannot be read, they are a part of the item."""
    found = DETAILS.fullmatch(rest) if len(rest) <= storing.ITEM_LENGTH else None
    if found and any(found.groups()[1:]):
        assignee, due = found[2] or found[4] or "", found[3] or ""
        if await request.app.store.read(details.are_clear, request, assignee, due):
            return await service.add(request, name, items.split(found[1]), assignee, due)
    return await service.add(request, name, texts)


def _cut(text: str, words: str) -> tuple[str, str]:
    """At the last of these words."""
    marks = list(re.finditer(rf"(?i)\s(?:{words})\s", text))
    return (text[: marks[-1].start()], text[marks[-1].end() :]) if marks else (text, "")


async def _share(call: Call[App], text: str, *, scope: int, typed: bool) -> None:
    if not typed:
        opening, *lines = text.splitlines()
        shown = f"{escape_markdown(opening)}\n{bullets(lines, most=len(lines))}"
        question = Question(key=digest(text), text=shown, options=[AGREE, DENY], approver="member")
        if await call.app.asker.ask(call.run, question) not in (AGREE, ONCE):
            raise UserError(tr("Nothing was changed."))
    await egress.check_way_to(call.run, scope)
