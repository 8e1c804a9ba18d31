"""The terminal as a channel: the operator's direct chat."""

import asyncio
import secrets
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.channel import Outgoing, Preview
from adapters.envelope import Address, Envelope, Sender
from adapters.local import LocalChannel
from adapters.page import Page

if TYPE_CHECKING:
    from rich.live import Live
    from rich.markdown import Markdown

# A model's text must not be able to move the cursor, retitle the window or write to the clipboard.
CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])


class Terminal(LocalChannel):
    """Writes plain Markdown: answers to this process's own lines to stdout, the rest to stderr."""

    def __init__(self, chat: str, folder: Path, timezone: str) -> None:
        super().__init__("terminal", folder)
        self.address = Address(self.name, chat)
        self.failed = False  # whether any of this process's turns did
        self._sender = Sender("operator", "Operator", timezone)
        self._prefix = secrets.token_hex(8)
        self._lines = 0

    def envelope(self, text: str) -> Envelope:
        self._lines += 1
        line_id = f"{self._prefix}-{self._lines}"
        return Envelope(address=self.address, id=line_id, sender=self._sender, text=text, time=time.time())

    def paginate(self, markdown: str) -> list[Page]:
        return super().paginate(markdown.translate(CONTROLS))

    async def send(self, address: Address, message: Outgoing) -> str:
        ours = message.answers.startswith(self._prefix)
        self.failed |= ours and message.failed
        if message.asks:
            choices = "   ".join(f"[{number}] {b.label}" for number, b in enumerate(message.buttons, 1))
        else:
            choices = "   ".join(f"{button.label}: `{button.command}`" for button in message.buttons)
        text = "\n\n".join(
            filter(None, [message.page.text, f"File: `{message.file}`" if message.file else "", choices])
        )
        self.write(text.translate(CONTROLS), aside=message.failed or not ours)
        return message.key

    async def edit(self, address: Address, message_id: str, message: Outgoing) -> None:
        """What is printed stays. Only a question is edited here, and its last paragraph is its outcome."""
        self.write(message.page.text.rpartition("\n\n")[2], aside=True)

    async def preview(self, address: Address, preview: Preview) -> str | None:
        return None

    def write(self, markdown: str, aside: bool) -> None:
        print(markdown, file=sys.stderr if aside else sys.stdout, flush=True)


class Screen(Terminal):
    """For a person at a terminal: formatted, and streamed as it is written."""

    def __init__(self, chat: str, folder: Path, timezone: str) -> None:
        from rich.console import Console

        super().__init__(chat, folder, timezone)
        self._console: Console = Console(force_terminal=True)
        self._live: Live | None = None

    async def preview(self, address: Address, preview: Preview) -> str | None:
        from rich.live import Live
        from rich.segment import SegmentLines

        # A long reply takes longer to draw than the pause between previews.
        lines = await asyncio.to_thread(
            lambda: self._console.render_lines(_formatted(preview.page.text), pad=False)
        )
        if self._live is None:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        self._live.update(SegmentLines(lines[2 - self._console.height :], new_lines=True), refresh=True)
        return None

    def end_preview(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def write(self, markdown: str, aside: bool) -> None:
        self.end_preview()
        self._console.print(_formatted(markdown), style="yellow" if aside else "none")
        self._console.print()


def _formatted(markdown: str) -> "Markdown":
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    from adapters.markdown import lossless

    formatted = Markdown("", hyperlinks=False)
    # Rich's own parser takes `<widget>` for HTML, and drops it.
    formatted.parsed = MarkdownIt("js-default").use(lossless).parse(markdown)
    return formatted
