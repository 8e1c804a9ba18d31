"""Turns downloads into text, in child processes."""

from pathlib import Path

import msgspec

from agent.documents.reading import TOO_COMPLEX, TOO_MUCH_MEMORY, Reading
from agent.parsers import ParserPool
from agent.processes import Hung
from agent.web.fetch import Download, WebError
from i18n import english


class UnreadableDownload(WebError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The download cannot be read: {reason}.")
        self.reason = reason


class DocumentReader(ParserPool):
    def __init__(self) -> None:
        super().__init__("The document reader", Path(__file__).with_name("readable.py"))

    async def text(self, download: Download, timeout: float, scope: int = 0) -> str:
        return (await self.read(download, timeout, scope)).text

    async def read(self, download: Download, timeout: float, scope: int, most_pictures: int = 0) -> Reading:
        request = msgspec.msgpack.encode((*msgspec.structs.astuple(download), most_pictures))
        answer: Reading | str
        try:
            answer = msgspec.msgpack.decode(await self.ask(request, timeout, scope), type=Reading | str)
        except Hung:
            answer = english("the program that reads it keeps hanging")
        except MemoryError:
            answer = TOO_MUCH_MEMORY
        except (TimeoutError, EOFError, ConnectionError):
            answer = TOO_COMPLEX
        if isinstance(answer, str):
            raise UnreadableDownload(answer)
        return answer
