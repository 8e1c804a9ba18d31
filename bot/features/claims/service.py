"""Finds the sentences of a reply that tell of an action."""

import re
import tomllib
from functools import cache
from pathlib import Path

from msgspec import Struct

QUOTED = re.compile(
    r'```.*?```|^>[^\n]*|"[^"\n]*"|[“„][^“”\n]*[“”]|«[^»\n]*»|「[^」\n]*」', re.DOTALL | re.MULTILINE
)
SENTENCE = re.compile(r"(?:[^.!?\n。！？]|[.!?](?=[^\s.!?]))+[.!?。！？]*\s*")
CONFIRMATION = "✅"  # tools begin theirs with it, in every language


class Claim(Struct, frozen=True):
    topics: frozenset[str]  # none for a bare "Done"


def find(reply: str) -> list[Claim]:
    text = re.sub(r"[*_`\\]", "", QUOTED.sub("…", reply)).replace("’", "'")
    patterns, topics = _phrases()
    claims = []
    for sentence in map(str.strip, SENTENCE.findall(text)):
        if sentence.endswith(("?", "？", "か。")):
            continue
        found = patterns["claims"].search(sentence.lstrip("-•# "))
        # What follows a dash or a comma, as in "I've added it, so don't worry", takes nothing back.
        clause_end = found and re.compile(r",(?! (?:if|once|wenn|si|если)\b)|[;—，]|$").search(
            sentence, found.end()
        )
        is_meant = clause_end and not patterns["doubts"].search(sentence[: clause_end.start()])
        if is_meant or sentence.startswith(CONFIRMATION):
            claims.append(Claim(frozenset(name for name, words in topics.items() if words.search(sentence))))
    return claims


def assents(sentence: str) -> bool:
    return bool(_phrases()[0]["assent"].search(sentence))


@cache
def _phrases() -> tuple[dict[str, re.Pattern[str]], dict[str, re.Pattern[str]]]:
    listed = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text("utf-8"))
    topics = {name: re.compile(words, re.IGNORECASE) for name, words in listed.pop("topics").items()}
    return {name: re.compile("|".join(lines), re.IGNORECASE) for name, lines in listed.items()}, topics
