"""What can be done with a list's items. Each operation says what it did, and to whose list."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.access import Principal
from bot.errors import UserError
from bot.features.lists import items, names
from bot.features.lists.view import ListError, View, own_view
from memory.provenance import Source
from memory.work import todos
from memory.work.todos import List, Todo

MOST_OPEN = 200
ITEM_LENGTH = 500
MOST_LISTS = 100  # of one owner
NAME_LENGTH = 80
MOST_SUGGESTED = 10
TOO_MUCH = f"A list holds {MOST_OPEN} open items of up to {ITEM_LENGTH} characters."


@dataclass
class Outcome:
    text: str  # Markdown
    shown: Sequence[List | Todo] = ()
    buttons: Sequence[tuple[str, str]] = field(default_factory=list)

    @property
    def sources(self) -> list[Source]:
        return [row.source for row in self.shown]


def show(db: Connection, view: View, name: str) -> Outcome:
    lists = view.find(db, name)
    found = view.open_items(db, lists)
    blocks = []
    for one in lists:
        lines = [f"- {_numbered(item)}" for item in found if item.list == one.id]
        title = _capital(view.title(one))
        blocks.append("\n".join([f"**{title}**", *lines]) if lines else f"{title} is empty.")
    return Outcome("\n\n".join(blocks) or "Nothing is on a list here yet.", [*lists, *found])


def add(db: Connection, view: View, address: str, name: str, texts: Sequence[str]) -> Outcome:
    texts = _checked(texts)
    target = view.target(db, name)
    is_new = not target.id and bool(target.text)
    target = target if target.id else _create(db, view, target)
    there = {items.identity(item.text): item for item in view.open_items(db, [target])}
    added: list[Todo] = []
    repeated: list[Todo] = []
    for text in texts:
        if known := there.get(items.identity(text)):
            repeated += [] if known in added + repeated else [known]
            continue
        new = Todo(scope=target.scope, list=target.id, author=view.actor.id, address=address, text=text)
        added.append(there.setdefault(items.identity(text), todos.add(db, new)))
    _check_size(db, target)
    title = view.title(target)
    lines = [f"{'Started' if is_new else 'Added to'} {title}: {_texts(added)}"] if added else []
    lines += [f"Already on {title}: {_texts(repeated)}"] if repeated else []
    return Outcome("\n".join(lines), [target, *added, *repeated])


def tick(db: Connection, view: View, name: str, wanted: Sequence[str]) -> Outcome:
    """Ticks those that are beyond doubt, and asks about the others."""
    lists = view.find(db, name)
    chosen, doubts = _choose(view, lists, wanted, view.open_items(db, lists), view.closed_items(db, lists))
    todos.change(db, [item.id for item in chosen], state="done")
    lines = [
        f"Ticked off {view.title(one)}: {_texts(its)}"
        for one in lists
        if (its := [item for item in chosen if item.list == one.id])
    ]
    shown = [*lists, *chosen, *(row for doubt in doubts for row in doubt.shown)]
    text = "\n".join(lines + [doubt.text for doubt in doubts])
    if not chosen:
        raise ListError(text, shown)
    return Outcome(text, shown)


def update_to_do(
    db: Connection,
    actor: Principal,
    address: str,
    new: Sequence[str],
    done: Sequence[int],
    drop: Sequence[int],
) -> list[Todo]:
    """Changes the chat's own to-do list, and returns the items that are then open."""
    closed = todos.close(db, actor.audience, done, "done") + todos.close(db, actor.audience, drop, "dropped")
    if unknown := {*done, *drop} - set(closed):
        raise UserError(f"No open item has the id {min(unknown)}. Call todo without arguments to see them.")
    if len(new) > MOST_OPEN or any(len(text) > ITEM_LENGTH for text in new):
        raise UserError(TOO_MUCH)
    if new:
        view = own_view(actor)
        target = view.target(db, "")
        target = target if target.id else _create(db, view, target)
        for text in new:
            todos.add(
                db, Todo(scope=target.scope, list=target.id, author=actor.id, address=address, text=text)
            )
        _check_size(db, target)
    return todos.to_do(db, actor.audience)


def named_in(db: Connection, view: View, request: str, texts: Sequence[str]) -> str:
    """The name of the one list that a request mentions, apart from its items."""
    words = names.key(request).difference(*map(names.key, texts))
    found = {names.key(one.text): one.text for one in view.lists(db) if one.text}
    mentioned = [name for key, name in found.items() if key <= words]
    return mentioned[0] if len(mentioned) == 1 else ""


def _choose(
    view: View, lists: Sequence[List], wanted: Sequence[str], among: Sequence[Todo], others: Sequence[Todo]
) -> tuple[list[Todo], list[Outcome]]:
    """The items that are meant, and a question for each text that does not mean exactly one."""
    by_id = {one.id: one for one in lists}
    chosen: list[Todo] = []
    doubts = []

    def placed(found: Sequence[Todo]) -> str:
        return "; ".join(f"{_numbered(item)} on {view.title(by_id[item.list])}" for item in found)

    for text in _checked(wanted):
        found = items.named(text, among)
        if not found and (settled := items.named(text, others)[:1]):
            doubts.append(Outcome(f"Already ticked off: {placed(settled)}", settled))
            continue
        found = found or items.containing(text, among)
        if len({(item.list, item.text) for item in found}) == 1:
            chosen += [] if found[0] in chosen else found[:1]
        elif near := (found or items.resembling(text, among))[:MOST_SUGGESTED]:
            doubts.append(Outcome(f"I left “{escape_markdown(text)}”. Do you mean: {placed(near)}?", near))
        else:
            where = view.title(lists[0]) if len(lists) == 1 else "any list here"
            doubts.append(Outcome(f"“{escape_markdown(text)}” is not on {where}."))
    return chosen, doubts


def _create(db: Connection, view: View, new: List) -> List:
    if len(new.text) > NAME_LENGTH:
        raise UserError(f"A list's name can have {NAME_LENGTH} characters.")
    if new.text and len(todos.lists_in(db, [new.scope])) >= MOST_LISTS:
        raise UserError(f"There are {MOST_LISTS} lists here already. Delete one first.")
    return todos.add_list(db, replace(new, author=view.actor.id if new.text else None))


def _checked(texts: Sequence[str]) -> list[str]:
    if len(texts) > MOST_OPEN or any(len(text) > ITEM_LENGTH for text in texts):
        raise UserError(TOO_MUCH)
    if not (tidy := [" ".join(text.split()) for text in texts if text.strip()]):
        raise UserError("Name at least one item.")
    return tidy


def _check_size(db: Connection, one: List) -> None:
    if len(todos.open_on(db, [one.id])) > MOST_OPEN:
        raise UserError(TOO_MUCH)


def _texts(found: Sequence[Todo]) -> str:
    return escape_markdown(", ".join(item.text for item in found))


def _numbered(item: Todo) -> str:
    return escape_markdown(f"{item.text} (#{item.id})")


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
