"""Looks messages up in the gettext catalogues, which are read when a language is first spoken."""

import gettext
import io
import string
from functools import cache
from pathlib import Path

from i18n.languages import ENGLISH, current_language

LOCALES = Path(__file__).with_name("locales")


def tr(message: str, /, **values: object) -> str:
    """The message in the current language, with its `{placeholders}` filled in.

    One that no catalogue has, such as a plugin's, stays as it is.
    """
    language = current_language()
    text = message if language == ENGLISH or not message else _catalogue(language).gettext(message)
    return _filled(text, values) if values else text


def tr_plural(singular: str, plural: str, count: int, /, **values: object) -> str:
    """As `tr`, in the form that `count` calls for. It fills `{count}` too."""
    return _filled(
        _catalogue(current_language()).ngettext(singular, plural, count), values | {"count": count}
    )


def tr_noop(message: str) -> str:
    """Puts a message in the catalogues, for `tr` to translate where it is shown."""
    return message


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    if language == ENGLISH:
        return gettext.NullTranslations()
    from babel.messages import mofile, pofile

    compiled = io.BytesIO()
    with (LOCALES / f"{language}.po").open("rb") as source:
        mofile.write_mo(compiled, pofile.read_po(source))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)


def _filled(text: str, values: dict[str, object]) -> str:
    return (
        text.format_map(values)
        if current_language() == ENGLISH
        else _LocalNumbers().vformat(text, (), values)
    )


class _LocalNumbers(string.Formatter):
    """Writes `{size:,}` and `{cost:.2f}` with the language's own separators."""

    def format_field(self, value: object, format_spec: str) -> str:
        from babel.numbers import get_decimal_symbol, get_group_symbol

        text = format(value, format_spec)
        if not isinstance(value, int | float):
            return text
        language = current_language()
        return text.translate({ord(","): get_group_symbol(language), ord("."): get_decimal_symbol(language)})
