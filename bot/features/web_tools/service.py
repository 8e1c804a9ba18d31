"""What the browser shares with the web tools: when opening an address needs approval."""

from bot.features.web_tools.tools import MAX_URL, url_approval

__all__ = ["MAX_URL", "url_approval"]
