"""Turns a verified mail into an envelope."""

import hashlib
import re

from msgspec import Struct

from adapters.email import parts, phrases, quoting
from adapters.email.heading import Heading, untagged
from adapters.email.senders import Proof
from adapters.email.threads import Place, digest
from adapters.envelope import Address, Attachment, Envelope, Quote, Sender, kind_of
from adapters.mailbox.headers import Summary

MOST_FILES = 20
MOST_FORWARDED = 20_000  # characters; of a longer one, the whole mail is attached
COMMAND = re.compile(r"[/／][A-Za-zＡ-Ｚａ-ｚ]+(?![\w-]*/)")


class Words(Struct):
    own: str = ""
    outside: str = ""
    quoted: str = ""  # the lines of Mynah's that `own` answers


def identity(raw: bytes, heading: Heading, proof: Proof) -> str:
    """Made only of what is signed, and blind to white space as a signature is, so a replay is a repeat."""
    body = re.split(rb"\n\r?\n", raw, maxsplit=1)[-1].translate(None, b" \t\r\n")
    is_signed = "message-id" in proof.headers or not proof.headers
    fields = [heading.text(name) for name in ("Date", "Subject", *["Message-ID"] * is_signed)]
    return digest(heading.sender, "".join("".join(fields).split()), hashlib.sha256(body).digest())


def envelope(
    channel: str, own_address: str, raw: bytes, mail: Summary, heading: Heading, place: Place, id: str
) -> Envelope:
    content = parts.read(raw)
    words, files = _words(quoting.lines_of(content.text), heading, place, own_address), content.files
    notes: list[str] = []
    recipients = [*heading.addresses("To"), *heading.addresses("Cc")]
    if others := [one for one in recipients if untagged(one) not in (untagged(own_address), heading.sender)]:
        notes.append(f"[This mail also went to {', '.join(others[:20])}. Only its sender gets the answer.]")
    if len(files) > MOST_FILES:
        notes.append(f"[{len(files) - MOST_FILES} more files are left out.]")
        del files[MOST_FILES:]
    if len(words.outside) > MOST_FORWARDED:
        words.outside = f"{words.outside[:MOST_FORWARDED]}\n[Cut here. All of it is in mail.eml.]"
        files = [parts.whole(raw)]
    if COMMAND.match(words.own) and not words.outside:
        notes = []
    return Envelope(
        address=Address(channel, heading.sender, place.thread),
        id=id,
        sender=Sender(heading.sender, heading.sender_name),
        text="\n\n".join(filter(None, [words.own, *notes, words.outside])),
        forwarded=words.outside,
        time=mail.received,
        replies_to=place.replies_to,
        quote=Quote(Sender(own_address, "Mynah", is_bot=True), words.quoted, True) if words.quoted else None,
        attachments=tuple(
            Attachment(
                kind_of(one.media_type),
                one.name,
                one.media_type,
                f"{mail.uid}:{one.digest}",
                len(one.content),
            )
            for one in files
        ),
    )


def _words(lines: list[str], heading: Heading, place: Place, own_address: str) -> Words:
    subject = heading.subject
    # A follow-up to one's own forward can keep its "Fwd:".
    is_forward = bool(phrases.FORWARD_PREFIX.match(subject)) and not place.follows_own
    if (place.replies_to or place.follows_own) and not is_forward:
        authors = [heading.sender, heading.sender_name] if place.follows_own else ["Mynah", own_address]
        return _reply(lines, authors, heading.sender_name, place.is_stale)
    split = quoting.split(lines, is_forward)
    is_forward |= split.is_forward
    own = "\n\n".join(split.own)
    core, own = quoting.core(own, heading.sender_name), quoting.request(own, heading.sender_name)
    if COMMAND.match(core) and not is_forward:
        return Words(core)
    if is_forward and not split.history:  # nothing shows where the sender's words end
        own, split.history = "", quoting.tidy("\n\n".join(split.own))
    # A subject is the sender's own only on a mail that answers and forwards nothing.
    if split.history or heading.ancestors or phrases.PREFIXES.sub("", subject, 1) != subject:
        is_foreign = split.history or is_forward
        return Words(own, f"Subject: {subject}\n\n{split.history}".strip() if is_foreign else "")
    if COMMAND.match(subject):
        return Words(f"{subject}\n{core}".strip())
    return Words(own if own.startswith(subject) else f"{subject}\n\n{own}".strip())


def _reply(lines: list[str], authors: list[str], name: str, is_stale: bool) -> Words:
    """The mail that it answers is in the conversation already."""
    start = quoting.history_start(lines, authors)
    if start is None:  # its writer may have trimmed the line that names the author
        start = next((at for at, line in enumerate(lines) if line.startswith("> ")), len(lines))
        start = quoting.attribution_start(lines[:start]) if start < len(lines) else start
    above, below = quoting.split(lines[:start]), quoting.split(lines[start:])
    answers = [*(("", one) for one in above.own), *zip(below.answered, below.own, strict=True)]
    own = "\n\n".join(answer for _, answer in answers)
    core, own = quoting.core(own, name), quoting.request(own, name)
    pasted = above.history and f"[Quoted]\n{above.history}"
    if COMMAND.match(core) and not above.is_forward:
        return Words(core)
    # Outlook marks no quoted lines, so answers that were typed among them cannot be told apart.
    if below.history and not (below.own or pasted) and (not own or phrases.SEE_BELOW.search(own[:200])):
        return Words(own, f"[The mail that this answers, with anything typed into it]\n{below.history}")
    if quoting.is_short(core) and not pasted:
        if is_stale:  # or a late "yes" would approve something that its writer has not seen
            return Words(f"[In answer to an earlier mail] {core}", quoted=below.history)
        return Words(core)
    if len(below.own) < 2 and not (below.own and above.own):
        return Words(own, pasted)
    numbered = [
        (f"({n}) " if line else "", line, quoting.tidy(text)) for n, (line, text) in enumerate(answers, 1)
    ]
    own = "\n\n".join(number + text for number, _, text in numbered)
    return Words(own, pasted, "\n".join(number + line[-200:] for number, line, _ in numbered if line))
