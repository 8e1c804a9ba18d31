"""Finds where a text says some given words, in any language, and strikes that passage alone."""

import calendar
import re
from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse

from memory.search import words

MARK = "[removed]"
LONGEST_GAP = 3  # other words between two of one passage
RARE_LENGTH = 9  # of a stem: long words are the rare ones
STEM_LENGTH = 5  # what is compared of a word that may be inflected in a way that no stemmer here knows

# A sentence also ends at a line break that is written out, as in JSON.
_SENTENCE_END = re.compile(r"(?<=[.!?؟।։።])\s+|(?<=[。！？])|\n+|\\+n|" + re.escape(MARK))
_CLAUSE_END = frozenset(",;，；、،؛|")
# A letter of a script without spaces means nothing alone, unlike a Chinese character. Pairs of them count.
_LETTER = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30ff]")
_COMMON_NAMES = frozenset(words.terms(" ".join(["Mynah", *calendar.day_name, *calendar.month_name])))
_YEAR = re.compile(r"(?:19|20)\d\d")
_SUBJECTS = frozenset(words.terms("i my we our the ich mein meine wir je mon yo mi я мой моя мы"))
# With one of these, a clause is about somebody else.
_OTHERS = frozenset(
    words.terms("he she they him her his their them no not nor él ella он она они не nicht 他 她 它")
)
_JOINING = frozenset(
    "and or & und oder et ou y e o en och og i и или 和 与 跟 と や 와 과".split()  # noqa: SIM905
)
_WORD = re.compile(r"[&和与跟とや와과]|[^\W和与跟とや와과]+")


@dataclass(frozen=True)
class Passage:
    """A run of wanted words within one sentence."""

    start: int  # of what striking it takes: the run, or its clauses if these hold little else
    end: int
    clauses: tuple[int, int]
    shared: frozenset[str]  # the wanted terms in it
    others: frozenset[str]  # what else its clauses speak of


@dataclass(frozen=True)
class _Token:
    start: int
    end: int
    clause: int
    terms: frozenset[str]
    width: float  # how much of a word it is


def telling(text: str) -> frozenset[str]:
    """Its terms, without stop words."""
    terms = words.telling(words.terms(text.replace(MARK, " ").replace("\\n", " ")))
    return frozenset(terms if text.isascii() else filterfalse(_LETTER.fullmatch, terms))


def statements(text: str) -> list[frozenset[str]]:
    """The terms of each sentence, without stop words. A sentence that has none is left out."""
    return [terms for start, end in sentences(text) if (terms := telling(text[start:end]))]


def sentences(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end in _SENTENCE_END.finditer(text):
        if end.start() > start:
            yield start, end.start()
        start = end.end()
    if start < len(text):
        yield start, len(text)


def weight(terms: Iterable[str]) -> float:
    return sum(map(_weight, terms))


def _weight(term: str) -> float:
    if term.isdigit() and len(term) > 1:
        return 1
    return min(words.weight(term), 0.5 if _LETTER.match(term) else 1)


def substantial(terms: Iterable[str]) -> frozenset[str]:
    """Without everyday words, and without the pairs of characters that straddle two words."""
    return frozenset(term for term in terms if _weight(term) >= 0.5)


def is_code(term: str) -> bool:
    return len(term) >= 4 and any(map(str.isdigit, term)) and not _YEAR.fullmatch(term)


def giveaways(text: str) -> frozenset[str]:
    """The terms that are seldom said twice by chance: codes, long numbers, long words and proper names."""
    inner = (word for start, end in sentences(text) for word in text[start:end].split()[1:])
    names = telling(" ".join(word for word in inner if len(word) > 2 and word[0].isupper()))
    rare = {term for term in telling(text) if is_code(term) or len(term) >= RARE_LENGTH}
    return substantial(names | rare) - _COMMON_NAMES


def is_a_topic(terms: Iterable[str]) -> bool:
    """Whether two texts that share just these may well speak of the same."""
    return weight(term for term in substantial(terms) - _COMMON_NAMES if len(term) > 1) >= 1


def is_entangled(text: str, passage: Passage, known: Set[str]) -> bool:
    """Whether striking it would take something else along, as "Mia" in "Leo and Mia are ill"."""
    if not (others := passage.others - known):
        return False
    struck = text[passage.start : passage.end]
    if others & giveaways(struck):
        return True
    before = _WORD.findall(text[passage.clauses[0] : passage.start].casefold())[-1:]
    is_inside = bool(others & telling(struck))
    return not _JOINING.isdisjoint(_WORD.findall(struck.casefold()) if is_inside else before)


def root(term: str) -> str:
    """What its derived words begin with. A short term has too many."""
    return term[: max(STEM_LENGTH + 1, len(term) - 2)] if term.isalpha() and len(term) > STEM_LENGTH else ""


def wording(sentence: str) -> str:
    """For a sentence that names its own subject, a form in which another text can be seen to contain it."""
    terms = words.terms(sentence)
    return f" {' '.join(terms)} " if terms and terms[0] in _SUBJECTS else ""


def contains(text: str, worded: str) -> bool:
    return bool(worded) and worded in f" {' '.join(words.terms(text))} "


def with_inflections(wanted: Set[str], text: str) -> frozenset[str]:
    """The wanted terms, each in the form that this text has it in."""

    def stem(term: str) -> str:
        return term[:STEM_LENGTH] if term.isalpha() else term

    found = telling(text)
    forms = {stem(term): term for term in sorted(found - wanted)}
    return frozenset(term if term in found else forms.get(stem(term), term) for term in wanted)


def find(text: str, wanted: Set[str], within: Iterable[tuple[int, int]] | None = None) -> Iterator[Passage]:
    """`within` limits the search to these sentences."""
    for start, end in sentences(text) if within is None else within:
        if within is None and wanted.isdisjoint(telling(text[start:end])):
            continue
        tokens = list(_tokens(text, start, end))
        run: list[int] = []
        gap = 0.0
        for place, token in enumerate(tokens):
            if not wanted.isdisjoint(token.terms):
                run.append(place)
                gap = 0
            elif run and (gap := gap + token.width * bool(words.telling(list(token.terms)))) > LONGEST_GAP:
                yield from _passages(text, tokens, run, wanted)
                run = []
        yield from _passages(text, tokens, run, wanted)


def strike(text: str, spans: Collection[tuple[int, int]]) -> str:
    kept: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not kept:
            kept += [text[position:start], MARK]
        position = max(position, end)
    return "".join([*kept, text[position:]])


def is_all_struck(text: str) -> bool:
    return MARK in text and not telling(text)


@cache
def _token() -> re.Pattern[str]:
    unspaced = words.UNSPACED
    letter = f"(?:[^\\W_{unspaced}]|[{words.INDIC}\u0300-\u036f\u0591-\u05c7\u064b-\u0652])"
    return re.compile(f"([{unspaced}])|{letter}+(?:['’]{letter}+)*|\\S")


def _tokens(text: str, start: int, end: int) -> Iterator[_Token]:
    """Words, and single characters where a script has no spaces. Punctuation only ends clauses."""
    clause = 0
    for found in _token().finditer(text, start, end):
        if found[0] in _CLAUSE_END:
            clause += not text[found.end() : found.end() + 1].isdigit()  # 1,500 is one number
        elif found[1] and _LETTER.match(found[0]):
            around = text[max(start, found.start() - 1) : found.end() + 1]
            yield _Token(*found.span(), clause, telling(around), 0.5)
            clause += around.endswith(" ")  # in these scripts, a space is a pause
        elif found[1]:
            yield _Token(*found.span(), clause, frozenset(words.terms(found[0])), 0.5)
        elif terms := words.terms(found[0]):
            yield _Token(*found.span(), clause, frozenset(terms), 1)


def _passages(text: str, tokens: list[_Token], run: list[int], wanted: Set[str]) -> Iterator[Passage]:
    """The run as a whole, or the one of its clauses that has all that the run has."""
    if not run:
        return
    by_clause: dict[int, list[int]] = {}
    for place in run:
        by_clause.setdefault(tokens[place].clause, []).append(place)
    whole = _passage(text, tokens, run, wanted)
    parts = (
        [_passage(text, tokens, part, wanted) for part in by_clause.values()] if len(by_clause) > 1 else []
    )
    yield from parts if any(part.shared == whole.shared for part in parts) else [whole]


def _passage(text: str, tokens: list[_Token], run: list[int], wanted: Set[str]) -> Passage:
    first, last = run[0], run[-1]
    while first and tokens[first - 1].clause == tokens[run[0]].clause:
        first -= 1
    while last + 1 < len(tokens) and tokens[last + 1].clause == tokens[run[-1]].clause:
        last += 1
    clauses = tokens[first].start, tokens[last].end
    span = tokens[run[0]].start, tokens[run[-1]].end
    rest = {term for token in tokens[first : last + 1] for term in token.terms if term not in wanted}
    others = substantial(words.telling(list(rest)))
    start, end = clauses if weight(others) < 1 else span
    shared = telling(text[slice(*span)]) & wanted
    return Passage(start, end, clauses, shared, others | (rest & _OTHERS))
