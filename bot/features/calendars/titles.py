"""Finds events by the words that people use for them."""

from collections.abc import Sequence

from bot.features.calendars.events import Event
from memory.search import words


def terms(text: str) -> set[str]:
    return set(words.telling(words.terms(text)))


def containing(events: Sequence[Event], text: str) -> list[Event]:
    return [event for event in events if _has(f"{event.title} {event.location} {event.notes}", text)]


def called(events: Sequence[Event], title: str) -> list[Event]:
    """Those with this very title, or else with all of its words."""
    same = [event for event in events if event.title.casefold() == title.strip().casefold()]
    return same or [event for event in events if _has(event.title, title)]


def is_named_in(text: str, event: Event) -> bool:
    return not terms(_both_ways(text)).isdisjoint(terms(_both_ways(event.title)))


def _has(text: str, wanted: str) -> bool:
    own = set(words.terms(_both_ways(text)))
    return any(some and some <= own for some in (terms(wanted), terms(wanted.replace("-", ""))))


def _both_ways(text: str) -> str:
    """A hyphen may be there or not: "standup" and "stand-up"."""
    return f"{text} {text.replace('-', '')}"
