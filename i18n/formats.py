"""Dates, lengths of time and lists in the current language. English needs no Babel."""

import calendar
from collections.abc import Iterable
from datetime import date, datetime

from i18n.languages import ENGLISH, current_language


def day_in_words(day: date, english: str, skeleton: str) -> str:
    """`english` is a format with the day as its one field; `skeleton` names the same parts as CLDR does."""
    if (language := current_language()) == ENGLISH:
        return english.format(day)
    from babel.dates import format_skeleton

    return format_skeleton(skeleton, datetime(day.year, day.month, day.day), locale=language)  # noqa: DTZ001


def weekday_name(day: int) -> str:
    """Monday is 0."""
    if (language := current_language()) == ENGLISH:
        return calendar.day_name[day]
    from babel.dates import get_day_names

    return str(get_day_names(locale=language)[day])


def month_name(month: int) -> str:
    """In the form that it has beside a day."""
    if (language := current_language()) == ENGLISH:
        return calendar.month_name[month]
    from babel.dates import get_month_names

    return str(get_month_names(locale=language)[month])


def amount_in_words(count: int, unit: str) -> str:
    """Of a unit of time, such as "hour". Languages with cases abbreviate it, so that it fits any sentence."""
    if (language := current_language()) == ENGLISH:
        return f"{count} {unit}{'s' * (count != 1)}"
    from babel.units import format_unit

    length = "long" if language in ("zh", "es", "fr", "pt") else "short"
    return format_unit(count, f"duration-{unit}", length, locale=language)  # type: ignore[arg-type]


def all_of(items: Iterable[str]) -> str:
    """As in "Ann, Ben and Cy"."""
    if len(listed := list(items)) < 2:
        return "".join(listed)
    if (language := current_language()) == ENGLISH:
        return f"{', '.join(listed[:-1])} and {listed[-1]}"
    from babel.lists import format_list

    return format_list(listed, locale=language)
