"""Lists and items as Markdown for a chat."""

from collections.abc import Sequence
from datetime import date, datetime

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.features.lists.request import Outcome
from bot.features.lists.view import View
from i18n import tr, tr_noop
from i18n.formats import day_in_words
from memory import people
from memory.work.todos import List, Todo

MOST_IN_OVERVIEW = 50  # of each list's items
MOST_BUTTONS = 20
LABEL_LENGTH = 30
JUDGED = tr_noop("I ticked off what looked finished: {items}. `/list undo ITEM` puts one back.")
UNREACHABLE = tr_noop("A room's lists are left out, as I cannot check just now who is in it.")


def listing(db: Connection, view: View, lists: Sequence[List], news: Outcome | None = None) -> Outcome:
    """With `news` below it. Each button's command ends in what to show again after it."""
    groups = view.grouped(lists)
    blocks, shown, judged = [], [], view.judged_items(db, lists)[-MOST_BUTTONS:]
    for twins in groups:
        items = view.open_items(db, twins)
        some = items if len(groups) == 1 else items[:MOST_IN_OVERVIEW]
        lines = [f"- {described(db, view, item)}" for item in some]
        if more := len(items) - len(some):
            lines.append(f"- {tr('and {count} more: ask for this list by name', count=more)}")
        title = _capitalised(view.title(twins[0]))
        blocks.append("\n".join([f"**{title}**", *lines]) if lines else tr("{list} is empty.", list=title))
        shown += some
    blocks = blocks or [tr("Nothing is on a list here yet.")]
    if judged:
        blocks.append(tr(JUDGED, items=", ".join(map(numbered, judged))))
    buttons = [(f"✓ {item.text[:LABEL_LENGTH]}", f"/list done #{item.id}") for item in shown[:MOST_BUTTONS]]
    news, again = news or Outcome(""), "list" if len(groups) == 1 else "lists"
    return Outcome(
        "\n\n".join([*blocks, *[tr(UNREACHABLE)] * view.unreachable, news.text]).strip(),
        [*lists, *shown, *judged, *news.shown],
        [(label, f"{command} in {again}") for label, command in [*buttons, *news.buttons]],
    )


def overview(db: Connection, view: View, today: date) -> Outcome:
    """Each list's size, with what is due by today or assigned to the reader."""
    lines: list[str] = []
    shown: list[List | Todo] = []
    reader = [] if view.actor.room else view.actor.person.scopes
    for twins in view.grouped(view.lists(db)):
        items = view.open_items(db, twins)
        pressing = [
            one for one in items if (one.due <= today.isoformat() if one.due else one.assignee in reader)
        ]
        if items:
            lines.append(
                f"- {tr('{list}: {count} open', list=_capitalised(view.title(twins[0])), count=len(items))}"
            )
            lines += [f"  - {described(db, view, item)}" for item in pressing[:MOST_BUTTONS]]
            shown += [*twins, *pressing[:MOST_BUTTONS]]
    return Outcome("\n\n".join(filter(None, ["\n".join(lines), tr(UNREACHABLE) * view.unreachable])), shown)


def _capitalised(title: str) -> str:
    return title[:1].upper() + title[1:]


def described(db: Connection, view: View, item: Todo) -> str:
    return ", ".join([numbered(item), *details_of(db, view, item)])


def details_of(db: Connection, view: View, item: Todo) -> list[str]:
    parts = []
    if item.assignee:
        parts.append(tr("for {name}", name=escape_markdown(people.get(db, item.assignee).name)))
    if item.due:
        day, today = date.fromisoformat(item.due), datetime.now(view.actor.person.zone).date()
        if day.year == today.year:
            named = day_in_words(day, "{0:%a} {0.day} {0:%b}", "MMMEd")
        else:
            named = day_in_words(day, "{0:%a} {0.day} {0:%b %Y}", "yMMMEd")
        parts.append(tr("was due {day}", day=named) if day < today else tr("due {day}", day=named))
    return parts


def numbered(item: Todo) -> str:
    return escape_markdown(f"{item.text} (#{item.id})")


def by_list(sentence: str, view: View, lists: Sequence[List], items: Sequence[Todo]) -> list[str]:
    """A line such as "Ticked off your shopping list: milk, eggs" for each list that has any of the items."""
    lines = []
    for twins in view.grouped(lists):
        ids = {one.id for one in twins}
        if texts := [item.text for item in items if item.list in ids]:
            lines.append(tr(sentence, list=view.title(twins[0]), items=escape_markdown(", ".join(texts))))
    return lines


def undo_button(closed: Sequence[Todo]) -> list[tuple[str, str]]:
    return [(tr("Put back"), f"/list undo all #{item.id}") for item in closed[:1]]
