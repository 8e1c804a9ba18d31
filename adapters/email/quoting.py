"""Tells a mail's own words from what it quotes or forwards, and from its signature."""

import re
from collections.abc import Sequence
from itertools import groupby, takewhile

from msgspec import Struct

from adapters.email import phrases
from adapters.email.markup import SIGNATURE

LONGEST_MARK = 400  # characters in a line that a mail program wrote
LONGEST_SIGNATURE = 40  # lines
SHORT_WORDS = 4
_DATED = re.compile(r"(?<![\w.])(?:\d{4}(?![\d@])|\d\d?[:：]\d\d)|\d{4}年")
_LABELLED = re.compile(r"[^\d:：]{2,15}[:：]")


class Split(Struct):
    own: list[str]  # the passages that the sender wrote, in order
    answered: list[str]  # for each, the quoted line that stands before it
    history: str  # all that others wrote
    is_forward: bool  # by its text


def lines_of(text: str) -> list[str]:
    return [
        line.rstrip() if line != SIGNATURE else line
        for line in re.sub("[\ufeff\u200b]", "", text).replace("\xa0", " ").split("\n")
    ]


def history_start(lines: list[str], authors: Sequence[str]) -> int | None:
    """Where a mail by one of these begins to be quoted. What the sender pasted above that is not history."""

    def names_one(some: list[str]) -> bool:
        text = " ".join(map(_bare, some)).casefold()
        return any(author.casefold() in text for author in authors)

    for at, line in enumerate(map(_bare, lines)):
        if phrases.ORIGINAL_RULE.fullmatch(line) or _is_header_block(lines, at):
            if names_one([text for text in lines[at : at + 6] if _bare(text)][:2]):
                return _above_rules(lines, at)
        elif _DATED.search(line):
            for wrapped in (lines[at:end] for end in range(at + 1, at + 4)):
                if len(wrapped) > 1 and (not _bare(wrapped[-1]) or _DATED.search(wrapped[-1])):
                    break
                if _is_attribution(_bare(" ".join(wrapped))) and names_one(wrapped):
                    return _above_rules(lines, at)
    return None


def split(lines: list[str], is_forward: bool = False) -> Split:
    """In a forward, all that follows the first quoted line is somebody else's, whatever it looks like."""
    end = next((at for at in range(len(lines)) if _opens_history(lines, at, is_forward)), len(lines))
    if end < len(lines) and _is_quoted(lines[end]):
        end = attribution_start(lines[:end])
    end = _above_rules(lines, end)
    first_foreign = next(
        (line for line in [*filter(_is_quoted, lines[:end]), *lines[end:]] if _bare(line)), ""
    )
    found = Split([], [], "", bool(phrases.FORWARD_RULE.fullmatch(_bare(first_foreign))))
    quoted: list[str] = []
    last_said = ""
    runs = [(is_quoted, list(run)) for is_quoted, run in groupby(lines[:end], _is_quoted)]
    for number, (is_quoted, run) in enumerate(runs):
        if is_quoted:
            quoted += run
            last_said = next(filter(None, map(_bare, reversed(run))), last_said)
            continue
        cut = attribution_start(run) if number + 1 < len(runs) else len(run)
        if passage := _without_signature(run[:cut]):
            found.own.append(passage)
            found.answered.append(last_said)
        quoted += run[cut:]
    found.history = tidy("\n".join([*quoted, *lines[end:]]))
    return found


def tidy(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", text.replace(SIGNATURE, "")).strip()


def core(passage: str, name: str) -> str:
    """Without a greeting, and what follows a closing or the sender's name. For a command or a short answer.

    People also write such lines in mid-text, so other mail keeps them.
    """
    lines = _without_greeting(passage)
    for at, line in list(enumerate(lines))[-LONGEST_SIGNATURE:]:
        if _closes(line, name) and not any(map(_says_more, lines[at:])):
            return tidy("\n".join(lines[:at]))
    return tidy("\n".join(lines))


def request(passage: str, name: str) -> str:
    """One paragraph loses its greeting and closing, whose names the built-in model would take for its items.

    A longer text keeps them, as it may be a letter to work on.
    """
    first, *rest = tidy("\n".join(_without_greeting(passage))).split("\n\n")
    closing = (line for paragraph in rest for line in paragraph.split("\n"))
    is_all = first and not first.endswith((":", "：")) and all(_closes(line, name) for line in closing)
    return first if is_all else tidy(passage)


def _without_greeting(passage: str) -> list[str]:
    lines = passage.split("\n")
    return lines[1:] if len(lines) > 1 and phrases.GREETING.fullmatch(_unpunctuated(lines[0])) else lines


def _closes(line: str, name: str) -> bool:
    names = {name.casefold(), *name.casefold().replace(",", " ").split()}
    first, _, second = _unpunctuated(line).casefold().partition(", ")
    closes = line == SIGNATURE or first in names or phrases.CLOSING.fullmatch(first or line)
    return bool(closes) and second in ("", *names)


def is_short(text: str) -> bool:
    return (
        0 < len(text.split()) <= SHORT_WORDS
        and len(text) <= 60
        and "\n" not in text
        and text[-1] not in ":："
    )


def _says_more(line: str) -> bool:
    return line.endswith(("?", "？")) or bool(phrases.POSTSCRIPT.match(line))


def _unpunctuated(line: str) -> str:
    return line[:LONGEST_MARK].strip(" ,.!，。！、:：-–")


def _is_quoted(line: str) -> bool:
    return line.startswith(">") and not re.match(r">[\d=]", line)


def _bare(line: str) -> str:
    return " ".join(line.replace(SIGNATURE, "").lstrip("> ")[:LONGEST_MARK].split())


def _opens_history(lines: list[str], at: int, is_forward: bool) -> bool:
    """Whether all from here on is another mail, although no ">" need mark it."""
    if _is_quoted(lines[at]):
        return is_forward
    if not (line := _bare(lines[at])):
        return False
    if phrases.FORWARD_RULE.fullmatch(line) or phrases.ORIGINAL_RULE.fullmatch(line):
        return True
    if is_forward and re.fullmatch(r"-{3,}[^-]{5,50}-{3,}|_{20,}", line):  # in any language
        return True
    if _is_header_block(lines, at):
        return True
    if not _is_attribution(line):
        return False
    following = next(filter(None, lines[at + 1 : at + 16]), "")
    return bool(following) and (is_forward or not _is_quoted(following))


def _is_header_block(lines: list[str], at: int) -> bool:
    """As above a mail that Outlook quotes. "From: Berlin, To: Paris" is none."""
    if not _LABELLED.match(line := _bare(lines[at])) or not ("@" in line or phrases.FROM_LABEL.match(line)):
        return False
    labelled = list(filter(_LABELLED.match, takewhile(bool, map(_bare, lines[at + 1 : at + 12]))))
    if phrases.FROM_LABEL.match(line):
        return any(map(phrases.SUBJECT_LABEL.match, labelled)) or ("@" in line and len(labelled) > 1)
    return "<" in line and len(labelled) > 2 and any(map(_DATED.search, labelled))


def _above_rules(lines: list[str], at: int) -> int:
    while 0 < at < len(lines) and re.fullmatch(r"[-_ ]*", lines[at - 1]):
        at -= 1
    return at


def _is_attribution(line: str) -> bool:
    """Such as "On Monday at 10:00 Ann <ann@example.com> wrote:". Russian and Japanese have no verb there."""
    if not line.endswith((":", "：")):
        return False
    has_time, has_address = bool(re.search(r"\d[:：h時]\d\d", line)), bool(re.search(r"@[\w.-]+ ?[>)]", line))
    if phrases.WROTE.search(line):
        return has_time or has_address
    return has_time and has_address and bool(re.search(r"\d{4}", line))


def attribution_start(run: list[str]) -> int:
    """Where the lines that introduce the quote below them begin. Gmail wraps them."""
    end = len(run)
    while end and not _bare(run[end - 1]):
        end -= 1
    for start in range(end - 1, max(end - 4, -1), -1):
        if not _bare(run[start]):
            break
        joined = _bare(" ".join(run[start:end]))
        if _is_attribution(joined) and _DATED.search(run[start]):
            return start
    last = _bare(run[end - 1]) if end else ""
    return end - 1 if last.endswith((":", "：")) and phrases.WROTE.search(last) else len(run)


def _without_signature(lines: list[str]) -> str:
    lines = [line for line in lines if not phrases.SENT_FROM.fullmatch(_bare(line))]
    if "--" in lines:
        start = len(lines) - 1 - lines[::-1].index("--")
        if len(lines) - start <= LONGEST_SIGNATURE and not any(map(_says_more, lines[start:])):
            del lines[start:]
    passage = "\n".join(lines).strip("\n ")
    return passage if tidy(passage) else ""
