"""The languages that Mynah speaks, and the one that it is speaking now.

A locale is a tag such as "de" or "en-GB". Its region decides only the order of day and month.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ENGLISH = "en"
LANGUAGES = {
    "en": "English",
    "zh": "简体中文",
    "de": "Deutsch",
    "es": "Español",
    "fr": "Français",
    "pt": "Português",
    "ru": "Русский",
    "ja": "日本語",
}
_TAG = re.compile(r"([a-z]{2})(?:-[a-z]{4})?(?:-([a-z]{2}|\d{3}))?")
_OTHER_NAMES = {"zh": ("cn", "汉语", "漢語", "简体", "普通话"), "ja": ("jp",)}
_current = ContextVar("language", default=ENGLISH)


def language_of(locale: str) -> str:
    """Empty if Mynah does not speak it."""
    language = locale.partition("-")[0].lower()
    return language if language in LANGUAGES else ""


def current_language() -> str:
    return _current.get()


@contextmanager
def speaking(locale: str) -> Iterator[None]:
    """Messages that are made in this block, or in tasks that it starts, are in this language."""
    token = _current.set(language_of(locale) or ENGLISH)
    try:
        yield
    finally:
        _current.reset(token)


def find_language(name: str) -> str | None:
    """The locale that a tag stands for, or a language's name in any of the languages."""
    wanted = _folded(name).replace("_", "-")
    if (tag := _TAG.fullmatch(wanted)) and tag[1] in LANGUAGES:
        return f"{tag[1]}-{tag[2].upper()}" if tag[2] else tag[1]
    from babel import Locale

    for code, own_name in LANGUAGES.items():
        names = [Locale(reader).languages[code] for reader in LANGUAGES]
        if wanted in map(_folded, [own_name, *names, *_OTHER_NAMES.get(code, ())]):
            return code
    return None


def _folded(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(c for c in letters if not unicodedata.combining(c)).strip(" .。!\"'")
