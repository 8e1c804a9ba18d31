"""Turns text into the terms that are indexed and searched for."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

import Stemmer  # type: ignore[import-not-found]

LONGEST_WORD = 48
QUESTIONS = "_"

# Scripts written without spaces (Thai, Lao, Burmese, Khmer, kana, Han), and Hangul, whose particles attach.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)
INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` would split their words at each vowel sign
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff"
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652\u00ad]")
# Normalising takes quadratic time over a run of combining marks, so it is done in slices.
_SLICE = re.compile(r".{1,500}(?:\s|\Z)|.{500}", re.DOTALL)
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_CONTRACTION = re.compile(r"(?<=\w)(?:n['’]t|['’](?:s|m|d|re|ve|ll))\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_LANGUAGES = (("\u0370", "\u03ff", "greek"), ("\u0400", "\u04ff", "russian"), ("\u0600", "\u06ff", "arabic"))

# Forms that no stemmer joins, although a question has one ("did I buy") and its answer the other.
_IRREGULAR_FORMS = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children,kid,kids choose:chose,chosen come:came draw:drew,drawn drink:drank drive:drove,driven
    eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown foot:feet
    forget:forgot,forgotten get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hear:heard
    hide:hid,hidden hold:held keep:kept know:knew,known lead:led learn:learnt lend:lent lose:lost make:made
    man:men meet:met pay:paid ride:rode,ridden run:ran say:said see:saw,seen sell:sold send:sent
    sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent steal:stole,stolen swim:swam
    take:took,taken teach:taught tell:told think:thought throw:threw,thrown tooth:teeth wake:woke
    wear:wore,worn win:won woman:women write:wrote,written mother:mom,mum father:dad favorite:favourite
    color:colour
"""
_IRREGULAR = {
    form: base
    for base, forms in (group.split(":") for group in _IRREGULAR_FORMS.split())
    for form in forms.split(",")
}


@cache
def _any_word() -> re.Pattern[str]:
    """Compiled on first use, as its wide ranges take some milliseconds."""
    return re.compile(f"([{UNSPACED}]+)|((?:[^\\W_{UNSPACED}]|[{INDIC}])+|[{_EMOJI}])")


@cache
def stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)


@lru_cache(4096)
def _stem(word: str) -> str:
    language = next((name for first, last, name in _LANGUAGES if first <= word[0] <= last), "english")
    stem: str = stemmer(language).stemWord(_IRREGULAR.get(word, word))
    return stem or word


def _folded_slice(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


def folded(text: str) -> str:
    """Without case or accents."""
    return text.lower() if text.isascii() else "".join(map(_folded_slice, _SLICE.findall(text)))


def spaced_words(text: str) -> list[str]:
    """As they are written, in the scripts that have spaces."""
    return [word[:LONGEST_WORD] for _, word in _any_word().findall(text) if word]


def terms(text: str) -> list[str]:
    """Stems in the text's order, without case or accents. Unspaced scripts give each character and pair."""
    if text.isascii():
        return [
            _stem(word[:LONGEST_WORD]) for word in _ASCII_WORD.findall(_CONTRACTION.sub("", text.lower()))
        ]
    found: list[str] = []
    for run, word in _any_word().findall(_CONTRACTION.sub("", folded(text))):
        if word:
            found.append(_stem(word[:LONGEST_WORD]))
        found += run
        found += (run[i : i + 2] for i in range(len(run) - 1))
    return found


def message_terms(text: str, sender: str) -> list[str]:
    """The terms of what it states, then `QUESTIONS` and the terms of what it asks, then its sender's."""
    if "?" not in text and "？" not in text:
        return terms(text) + sender_terms(sender)
    sentences = _SENTENCE_END.split(text)
    stated = " ".join(s for s in sentences if not s.endswith(("?", "？")))
    asked = " ".join(s for s in sentences if s.endswith(("?", "？")))
    return [*terms(stated), *([QUESTIONS, *terms(asked)] if asked else []), *sender_terms(sender)]


def sender_terms(name: str) -> list[str]:
    """Terms that say who wrote a message. No word gives one, as none holds an underscore."""
    return ["_" + term for term in terms(name)[:8]]


_FUNCTION_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by ca can
    could did do does doing during each for from had has have having he her here hers him his how i if in
    into is it its just me might more most much my no nor not of off on once only or other our ours out over
    she should so some such than that the their theirs them then there these they this those through to too
    until up us very was we were what when where which while who whom whose why will with wo would you your
    yours hello hey hi ok okay please thank thanks yeah yes
"""
_OTHER_FUNCTION_WORDS = """
    der die das und ist ich ein eine nicht wie mein meine el la los las de que y en es mi un una le les et est
    je и в не на я что как это мой моя у с
"""
_FUNCTION_CHARACTERS = set(
    "的了是我你您他她它们吗呢吧啊么什哪谁在有和与也都就这那个些怎很请のはがをにでともかすまたしてい"
)
FUNCTION_TERMS = (
    frozenset(map(_stem, (_FUNCTION_WORDS + _OTHER_FUNCTION_WORDS).split())) | _FUNCTION_CHARACTERS
)


def telling(found: list[str]) -> list[str]:
    """The distinct terms that are not stop words."""
    return [
        term
        for term in dict.fromkeys(found)
        if term not in FUNCTION_TERMS and not _FUNCTION_CHARACTERS.issuperset(term)
    ]


_EVERYDAY_WORDS = """
    able actually afternoon already always amazing another answer anyone anything ask awesome back bad best
    better big bit bye call check come cool day done else even evening ever every everyone everything explain
    feel few find fine first get give glad go good great haha happen happy help idea keep kind know last later
    let like list little lol long look lot love make many maybe mean message morning name need never new next
    nice night nothing now oh old one people pretty put question quick quite really remember remind reply
    right same say see send short show someone something soon sorry sound start still stuff sure take
    talk tell thing think time today tomorrow try two use user want way week well work wow write year
    yesterday yet 今天 明天 昨天 现在 时候 可以 知道 一下 一个 谢谢 你好 好的 告诉 觉得 东西 事情 没有 名字
    记得 帮我 早上 晚上
"""
_EVERYDAY = frozenset(map(_stem, _EVERYDAY_WORDS.split()))
ENGLISH_WORDS = frozenset(filter(str.isascii, (_FUNCTION_WORDS + _EVERYDAY_WORDS).split()))


def weight(term: str) -> float:
    """How much it means that two texts share this term, where there are no statistics to go by."""
    if term in _EVERYDAY or term.isdigit():
        return 0.25
    if term.isascii():
        return 1.0 if len(term) > 1 else 0.25
    if len(term) == 1:
        return 0.5
    return 1.0 if _FUNCTION_CHARACTERS.isdisjoint(term) else 0.25  # a pair across two words


def best_matches(query: str, texts: Sequence[Iterable[str]], limit: int) -> list[int]:
    """The indexes of the texts, each given as its terms, that share the rarest words with the query."""
    asked = frozenset(telling(terms(query)))
    shared = [asked.intersection(text) for text in texts]
    counts = Counter(term for found in shared for term in found)
    worth = {term: weight(term) * math.log(1 + len(texts) / count) for term, count in counts.items()}
    scores = {index: sum(worth[term] for term in found) for index, found in enumerate(shared) if found}
    return sorted(scores, key=lambda index: -scores[index])[:limit]
