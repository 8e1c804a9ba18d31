"""Looks messages up in the gettext catalogues, which are read when a language is first spoken."""

import gettext
import io
import re
import string
from functools import cache
from pathlib import Path
from typing import NamedTuple

from i18n.languages import ENGLISH, current_language

LOCALES = Path(__file__).with_name("locales")
STORED = "stored in English"  # a catalogue's comment on the messages that `english` makes
LONGEST_RETOLD = 1000  # characters in a line
DEEPEST_RETOLD = 5  # messages within messages
_UNTRANSLATED = gettext.NullTranslations()


class _Template(NamedTuple):
    pattern: re.Pattern[str]
    translation: str
    only_joins: bool  # as "{first}, and {second}" does, which any text could match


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


def english(message: str, /, **values: object) -> str:
    """For a text that is stored or logged before its readers are known. `retold` translates it for each."""
    return message.format_map(values) if values else message


def retold(text: str) -> str:
    """What `english` made, line by line, in the current language. Other text, and code, stay as they are."""
    if (language := current_language()) == ENGLISH:
        return text
    words, fence, code = text.partition("```")
    return "\n".join(_retold_line(line, _load(language)[1]) for line in words.split("\n")) + fence + code


def _retold_line(line: str, templates: list[_Template], depth: int = 0) -> str:
    for template in templates if len(line) <= LONGEST_RETOLD and depth < DEEPEST_RETOLD else ():
        if match := template.pattern.fullmatch(line):
            values = {
                name: _retold_line(part, templates, depth + 1) for name, part in match.groupdict().items()
            }
            if not (template.only_joins and values == match.groupdict()):
                parts = string.Formatter().parse(template.translation)
                return "".join(words + values.get(name or "", "") for words, name, _, _ in parts)
    return line


def _catalogue(language: str) -> gettext.NullTranslations:
    return _UNTRANSLATED if language == ENGLISH else _load(language)[0]


@cache
def _load(language: str) -> tuple[gettext.NullTranslations, list[_Template]]:
    from babel.messages import mofile, pofile

    with (LOCALES / f"{language}.po").open("rb") as source:
        catalogue = pofile.read_po(source)
    compiled = io.BytesIO()
    mofile.write_mo(compiled, catalogue)
    stored = {str(m.id): str(m.string) for m in catalogue if STORED in m.auto_comments and m.string}
    templates = [
        _Template(_pattern(message), stored[message], _letters(message) <= 3)
        for message in sorted(stored, key=lambda message: (_letters(message), len(message)), reverse=True)
    ]
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue())), templates


def _letters(message: str) -> int:
    return sum(map(str.isalpha, re.sub("{.*?}", "", message)))


def _group(placeholder: str | None) -> str:
    """`{number}` takes only digits, so that a short message is not mistaken for the start of another text."""
    value = "[0-9]+(?:,[0-9]{3})*" if placeholder == "number" else ".+?"
    return f"(?P<{placeholder}>{value})" if placeholder else ""


def _pattern(message: str) -> re.Pattern[str]:
    parts = string.Formatter().parse(message)
    return re.compile("".join(re.escape(words) + _group(name) for words, name, _, _ in parts))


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
