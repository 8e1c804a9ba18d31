"""Reads a list's name, so that the ways in which people say it all come to the same."""

import re
from functools import lru_cache

from i18n import tr
from memory.search.words import terms

Key = frozenset[str]
TO_DO: Key = frozenset({"todo"})

_MINE = "my|your|mein|meine[mnr]?|mi|mis|ma|mon|mes|mijn|мой|моя|мои"
_ONLY_MINE = "private?|personal|own|privad[ao]|privée?|личный"
_ARTICLES = "the|our|die|der|das|den|dem|unsere?[mnr]?|la|el|le|les|nuestra|notre|наш"
_LEADING = re.compile(rf"^(?:(?:{_MINE}|{_ONLY_MINE}|{_ARTICLES})\s+|[我你]们?的|私の|あなたの)+", re.I)
_FILLER = re.compile(
    rf"\b(?:{_MINE}|{_ONLY_MINE}|{_ARTICLES}|of|for|de|del|des|für)\b|[我你]们?的|私の|あなたの|[的の]"
)
# By itself or as the end of a compound.
_LIST = re.compile(r"(?:list[aes]?|lijst|zettel|список)\b|清单|清單|列表|单子|[单單]$|リスト|목록", re.I)
# The two lists that every home has, in the languages that its members or a model may use for them.
_TRANSLATIONS = {
    "todo": re.compile(
        r"\b(?:(?:things )?to ?dos?|tasks?|default|aufgaben|tareas|tarefas|tâches|дела?)\b"
        r"|待[办辦](?:事[项項])?|やること"
    ),
    "shopping": re.compile(r"\b(?:eink[aä]uf(?:s|en?)?|compras?|courses|покуп(?:ки|ок))\b|[购購]物|買い物"),
}


@lru_cache(1024)
def key(name: str) -> Key:
    """Empty for a name that names no list, such as "my list"."""
    text = _FILLER.sub(" ", _LIST.sub(" ", re.sub(r"[\s_-]+", " ", name.casefold())))
    for english, others in _TRANSLATIONS.items():
        text = others.sub(f" {english} ", text)
    return frozenset(terms(text))


def is_mine(name: str) -> bool:
    return bool(re.search(rf"\b(?:{_MINE}|{_ONLY_MINE})\b|我的|私の", name, re.I))


def is_private(name: str) -> bool:
    """People also say "my" of a list that they share."""
    return bool(re.search(rf"\b(?:{_ONLY_MINE})\b|私人", name, re.I))


def tidy(name: str) -> str:
    """As it is stored: empty for the to-do list."""
    if key(name) <= TO_DO:
        return ""
    return _LEADING.sub("", " ".join(name.split()).strip("\"'“”„「」.:")) or name.strip()


def title(stored: str) -> str:
    if not stored:
        return tr("to-do list")
    return stored if _LIST.search(stored) else tr("{name} list", name=stored)
