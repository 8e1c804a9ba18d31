"""`web_search` and `web_extract`."""

from agent.context import TurnContext
from agent.shares import downloads
from agent.tools.base import Tool, ToolError
from agent.web.config import WebConfig
from agent.web.fetch import fetch
from agent.web.reader import DocumentReader
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.web_tools import service
    from bot.features.web_tools.search import search
    from bot.features.web_tools.service import url_approval, with_scheme


class Web:
    def __init__(self, config: WebConfig) -> None:
        self.config = config
        self.reader = DocumentReader()

    def tools(self) -> list[Tool]:
        extract = Tool(self.web_extract, "read", untrusted=True, approval=url_approval)
        if self.config.search == "none":
            return [extract]
        return [extract, Tool(self.web_search, "read", untrusted=True)]

    async def web_extract(self, context: TurnContext, url: str) -> str:
        """Read a web page or PDF."""
        url = with_scheme(url)
        if len(url) > service.MAX_URL:
            raise ToolError(f"An address may have {service.MAX_URL:,} characters.")
        async with downloads.memory_for(context.audience.scope, self.config.max_bytes):
            download = await fetch(url, self.config)
            text = await self.reader.text(download, self.config.timeout, context.audience.scope)
        return f"{download.url}\n{text or 'It holds no text; it may be a scan, or need JavaScript.'}"

    async def web_search(self, context: TurnContext, query: str) -> str:
        """Search the web."""
        if not 0 < len(query.strip()) <= 400:
            raise ToolError("A query needs 1 to 400 characters.")
        return "\n\n".join(map(str, await search(query, self.config))) or "No results. Try other words."
