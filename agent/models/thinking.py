"""Keeps reasoning that a model writes into its reply, between tags, out of the chat."""

import re

TAGS = ("<think>", "<thinking>", "<thought>", "<reasoning>")
_CLOSER = re.compile("|".join(f"</{tag[1:]}" for tag in TAGS))
_LONGEST_CLOSER = max(map(len, TAGS)) + 1
_MID_SENTENCE = re.compile(r"""([\w,:] |\s["'“‘„«(*]+|「)\Z""")


class ThinkingFilter:
    """Reasoning opens the reply. A block further on is something that the model talks about.

    Some chat templates write the opening tag themselves. What was passed on before the closing one is then
    void, unless that was `expected` and so nothing was.
    """

    def __init__(self, expected: bool = False) -> None:
        self.closed_unopened = False
        self._expected = expected
        self._held = ""
        self._closer = ""
        self._speaking = False
        self._doubtful: list[str] | None = []  # the text so far, while a lone closing tag could still follow
        self._tail = ""

    @property
    def is_waiting(self) -> bool:
        """For a closing tag that is expected."""
        return self._expected and bool(self._doubtful)

    def feed(self, text: str) -> str:
        if not self._speaking:
            text = self._after_opening_blocks(text)
        return self._after_lone_closer(text, self._doubtful) if text and self._doubtful is not None else text

    def flush(self) -> str:
        """What was held back as possible reasoning, and was not."""
        if self.is_waiting:
            return "".join(self._doubtful or ())
        return "" if self._speaking or self._closer else self._held

    def _after_opening_blocks(self, text: str) -> str:
        self._held += text
        while True:
            if self._closer:
                _, closed, after = self._held.partition(self._closer)
                if not closed:
                    self._held = self._held[-len(self._closer) :]
                    return ""
                self._held, self._closer = after, ""
            self._held = self._held.lstrip()
            if tag := next((tag for tag in TAGS if self._held.startswith(tag)), None):
                self._held, self._closer, self._doubtful = self._held[len(tag) :], f"</{tag[1:]}", None
            elif any(tag.startswith(self._held) for tag in TAGS):
                return ""
            else:
                self._speaking = True
                return self._held

    def _after_lone_closer(self, text: str, pieces: list[str]) -> str:
        pieces.append(text)
        recent = self._tail + text
        self._tail = recent[-_LONGEST_CLOSER:]
        if not (closer := _CLOSER.search(recent)):
            return "" if self._expected else text
        self._doubtful = None
        whole = "".join(pieces)
        before, _, after = whole.partition(closer[0])
        if f"<{closer[0][2:]}" in before or before.count("`") % 2 or _MID_SENTENCE.search(before[-8:]):
            return whole if self._expected else text
        self.closed_unopened, self._speaking, self._held = True, False, ""
        return self._after_opening_blocks(after)
