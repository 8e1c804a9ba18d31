"""The rules for writing facts, the same for the tool, the commands and the command line, and their prompt."""

from collections.abc import Sequence

from agent.scanner import scan
from memory.errors import Refusal
from memory.knowledge import facts
from memory.knowledge.facts import Fact
from memory.people import Person
from memory.scopes import SHARED

MAX_CHARS = 4000
SHOWN_CHARS = 200


class FactError(Refusal):
    """Why a fact was not kept, changed or found, in a sentence for a person or a model."""


def checked(text: str) -> str:
    text = text.strip()
    if not text:
        raise FactError("There is nothing to remember: the text is empty.")
    if len(text) > MAX_CHARS:
        raise FactError(
            f"Not saved: a fact has at most {MAX_CHARS:,} characters, and this has {len(text):,}."
        )
    if reason := scan(text):
        raise FactError(f"Not saved: it holds {reason}.")
    return text


def attributed(text: str, name: str) -> str:
    """Where several people read a fact, "I" must be someone."""
    return text if not name or text.casefold().startswith(name.casefold()) else f"{name}: {text}"


def check_may_change(person: Person, fact: Fact) -> None:
    if fact.scope == SHARED and not person.is_at_least("admin"):
        raise FactError("That fact is shared with everyone, so only an admin can change it.")


def only(found: Sequence[Fact], wanted: str) -> Fact:
    if not found:
        raise FactError(f'No fact matches "{shortened(wanted)}".')
    if len(found) > 1:
        raise FactError(f"{len(found)} facts match. Name one by its number:\n{numbered(found[:10])}")
    return found[0]


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= SHOWN_CHARS else text[: SHOWN_CHARS - 1] + "…"


def numbered(found: Sequence[Fact]) -> str:
    return "\n".join(f"#{fact.id} {shortened(fact.text)}" for fact in found)


def prompt_section(pinned: Sequence[Fact], direct: bool) -> str:
    titles = {"user": "About the user" if direct else "About the people here", "memory": "Your notes"}
    parts = []
    for target, title in titles.items():
        if lines := [" ".join(fact.text.split()) for fact in pinned if facts.section(fact) == target]:
            parts.append("\n- ".join([f"# {title}", *lines]))
    return "\n\n".join(parts)
