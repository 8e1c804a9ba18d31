"""Says things in the reader's language. Every layer may import this; it imports nothing of ours."""

from i18n.languages import LANGUAGES, current_language, find_language, language_of, speaking
from i18n.messages import english, retold, tr, tr_noop, tr_plural

__all__ = [
    "LANGUAGES",
    "current_language",
    "english",
    "find_language",
    "language_of",
    "retold",
    "speaking",
    "tr",
    "tr_noop",
    "tr_plural",
]
