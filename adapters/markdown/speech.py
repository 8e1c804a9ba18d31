"""A reply as it is read aloud: its sentences, without code, addresses, pictures and markup."""

import re
import unicodedata

from adapters.markdown.parsing import parse

LONGEST_SENTENCE = 300  # a voice's time and memory grow faster than a sentence's length
# Inline code that people can say, such as a name or a command.
_SAYABLE = re.compile(r"/?[^\W_]+(?:[ :-][^\W_]+){0,3}")
_ASCII_RUN = re.compile(r"[!-~]+")
_ADDRESS = re.compile(
    r"://|\bwww\.|\w@\w[\w-]*\.\w|\w\.[a-z]{2,}/|^\W?[~.]*/[\w.-]+/|[a-z]:\\", re.IGNORECASE
)
# After a number, an initial or a short title, a full stop may end nothing: "3. Mai", "z. B.", "Dr. Lee".
_SENTENCE_END = re.compile(
    r"""(?: (?<=[!?…]) | (?<=\.)(?<!\b\d\.)(?<!\s\d\d\.)(?<!^\d\d\.)(?<!\b\w\.)(?<!\b[DMS][rst]\.)(?<!\bMrs\.)
          | (?<=[.!?]["”»)]) ) \s+
      | (?<=[。！？])(?![。！？」』”）])""",
    re.VERBOSE,
)
_PIECE = re.compile(
    rf".{{1,{LONGEST_SENTENCE}}}$|.{{1,{LONGEST_SENTENCE - 1}}}[\s，、]|.{{{LONGEST_SENTENCE}}}"
)
_MARKS = dict.fromkeys(map(ord, "`_~|•[]{}\\\ufe0f\u20e3\u200d"), " ") | {ord("*"): ""}


def sentences(markdown: str) -> list[str]:
    page = parse(markdown)
    letters = list(page.text)
    for span in page.spans:
        shown = page.text[span.start : span.end]
        if span.style == "block" or (span.style == "code" and not _SAYABLE.fullmatch(shown)):
            letters[span.start : span.end] = " " * len(shown)
    text = _ASCII_RUN.sub(_without_address, "".join(letters))
    text = re.sub(r"(?<=\d)\*(?=\d)| \* ", " × ", text).translate(_MARKS)
    lines = (" ".join("".join(filter(_is_said, line)).split()) for line in text.splitlines())
    whole = (
        sentence for line in lines for sentence in _SENTENCE_END.split(re.sub(r" (?=[.,]( |$))", "", line))
    )
    pieces = (piece.strip() for sentence in whole for piece in _PIECE.findall(sentence))
    return [piece for piece in pieces if any(map(str.isalnum, piece))]


def finished_sentences(markdown: str) -> list[str]:
    """Of a reply that is still being written: those that what follows will not change."""
    line = markdown.rpartition("\n")[2]
    if line.count("`") % 2 and "```" not in line:  # it is within inline code
        markdown = markdown[: markdown.rindex("`")]
    return sentences(markdown)[:-1]


def _without_address(run: re.Match[str]) -> str:
    if not _ADDRESS.search(run[0]):
        return run[0]
    return run[0][-1] if run[0][-1] in ".,!?" else ""


def _is_said(letter: str) -> bool:
    """A voice would read out an emoji's name."""
    kind = unicodedata.category(letter)
    return letter.isspace() or letter in "°℃℉№" or not (kind in ("So", "Sk") or kind.startswith("C"))
