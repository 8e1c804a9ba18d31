from agent.context import TurnContext
from agent.tools.base import Tool
from bot.features.hub.service import Hub

MAX_RESULTS = 8


def search_tool(hub: Hub) -> Tool:
    async def hub_search(context: TurnContext, query: str = "", id: int = 0) -> str:
        """Search the skills and notes that other teams have published. `query` gives summaries;
        `id` gives one item in full."""
        if id:
            return (await hub.get(id)).text
        found = (await hub.search(query, MAX_RESULTS))[-MAX_RESULTS:]
        lines = [f"{item.id}. {item.kind} {item.name}: {item.summary}" for item in found]
        return "\n".join(lines) or "Nothing has those words."

    return Tool(hub_search, "read", untrusted=True)
