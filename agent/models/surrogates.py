"""Mends JSON that holds half a character, as servers write it when they cut a string inside an emoji."""

import re

_ESCAPE = re.compile(
    rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<high>\\ud[89ab]\w\w)|(?P<low>\\ud[c-f]\w\w)", re.I
)


class SurrogateJoiner:
    """Joins the halves that end one string and begin a later one. Any other half becomes U+FFFD."""

    def __init__(self) -> None:
        self._high = b""

    def feed(self, document: bytes) -> bytes:
        if not document.isascii():
            document = document.decode(errors="replace").encode()
        return _ESCAPE.sub(self._mend, document) if b"\\u" in document else document

    def _mend(self, escape: re.Match[bytes]) -> bytes:
        if not escape.lastgroup:
            return escape[0]
        high, self._high = self._high, b""
        if escape["low"] and high:
            return high + escape[0]
        if escape["high"] and escape.string.startswith(b'"', escape.end()):
            self._high = escape[0]
            return b""
        return rb"\ufffd"


def mended(document: bytes) -> bytes:
    return SurrogateJoiner().feed(document)
