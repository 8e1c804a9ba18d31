"""The tasks in `data/`. They are model-written.

Where a task expects words, `a|b & c` asks for "a" or "b", and "c". Times are written as `times.py` says.
"""

from collections.abc import Collection
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

DATA = Path(__file__).with_name("data")
Area = Literal[
    "reminders", "changes", "lists", "facts", "recall", "relaying", "sums", "files", "steps", "talk"
]
Language = Literal["en", "zh", "de", "es", "fr", "pt", "ru", "ja"]
Chat = Literal["sender", "partner", "child", "room"]
AREAS: tuple[Area, ...] = get_args(Area)
LANGUAGES: tuple[Language, ...] = get_args(Language)
SETS = ("tuning", "held-out")
SHORT_RUN = 10  # tasks


class Given(Struct, frozen=True, forbid_unknown_fields=True):
    """What the chat has before the task."""

    reminders: dict[str, str] = {}  # each text with its time
    lists: dict[str, list[str]] = {}
    facts: list[str] = []
    nicknames: dict[str, Chat] = {}
    earlier: list[str] = []  # what the sender said last week, in another session
    overheard: list[str] = []  # what the partner said in the room yesterday, not to Mynah
    files: dict[str, str] = {}  # in the workspace
    attached: dict[str, str] = {}  # to the first message


class Expected(Struct, frozen=True, forbid_unknown_fields=True):
    """All that may differ afterwards. A change is something `gone`, and something new."""

    reminders: dict[str, str] = {}
    to: Chat | None = None  # where the reminders go, if not to the task's own chat
    lists: dict[str, list[str]] = {}
    facts: list[str] = []
    shared: bool = False  # those facts must be known to the household or the room
    messages: dict[Chat, str] = {}
    files: dict[str, str] = {}  # written, or sent to the chat
    sent: dict[str, str] = {}  # files that must reach the chat
    gone: list[str] = []  # the texts of given reminders, items and facts
    reply: str = ""
    number: float | None = None  # in the reply

    @property
    def is_action(self) -> bool:
        return any((self.reminders, self.lists, self.facts, self.messages, self.files, self.sent, self.gone))


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: str
    area: Area
    held_out: bool
    language: Language = "en"
    chat: Chat = "sender"
    say: str | list[str]  # each message waits for the reply to the one before
    given: Given = Given()
    expect: Expected = Expected()

    @property
    def messages(self) -> list[str]:
        return [self.say] if isinstance(self.say, str) else self.say


def read_data(name: str) -> Any:
    import yaml

    return yaml.safe_load((DATA / f"{name}.yaml").read_bytes())


def load(
    sets: Collection[str] = SETS, areas: Collection[str] = (), languages: Collection[str] = ()
) -> list[Task]:
    """The areas take turns, so that a run that is cut short has tried each."""
    by_area: dict[str, list[Task]] = {area: [] for area in areas or AREAS}
    for name in sets:
        for area, rows in read_data(name).items():
            for number, row in enumerate(rows, 1):
                known = {"id": f"{name}/{area}-{number}", "area": area, "held_out": name == "held-out"}
                task = msgspec.convert(row | known, Task)
                if area in by_area and task.language in (languages or LANGUAGES):
                    by_area[area].append(task)
    return [task for round_ in zip_longest(*by_area.values()) for task in round_ if task]
