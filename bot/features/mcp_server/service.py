"""An MCP server with what one person's direct chat can read."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from bot.access import Principal
from bot.app import App
from bot.features.facts.service import FactError, remember
from bot.features.skills.service import RESCAN_SECONDS, Library, SkillError, lines, text_of
from memory.knowledge import facts
from memory.search import RELEVANT
from memory.search.excerpts import excerpt, heading
from memory.search.query import Query

MAX_RESULTS = 8
EXCERPT_CHARS = 700


async def serve(app: App, whose: str | None, may_write: bool) -> None:
    store = app.store
    library = app.get(Library)
    person = await store.read(app.access.find_person, whose or "terminal:operator")
    scope = person.account.scope
    server = MCPServer("mynah", instructions=f"{person.name}'s memory and skills.", log_level="WARNING")

    async def actor() -> Principal:
        """Read at each call, since a role can be taken away."""
        principal = await store.read(app.access.principal, scope, scope)
        if not principal.person.is_at_least("member"):
            raise ToolError(f"{person.name} is not a member of this Mynah.")
        return principal

    @server.tool(structured_output=False)
    async def search_memory(query: str) -> str:
        """Search the person's saved facts and past chats, by a question or keywords."""
        theirs = (await actor()).audience
        related = await app.searcher.related("fact", theirs, query, MAX_RESULTS)
        known = await store.read(facts.get, theirs, [item for item, score in related if score >= RELEVANT])
        found = [f"Fact: {fact.text}" for fact in known]
        for hit in await app.searcher.messages(theirs, query, MAX_RESULTS):
            found.append(
                f"[{heading(hit, person.timezone)}] {excerpt(hit.text, Query(query), EXCERPT_CHARS)}"
            )
        return app.redact("\n".join(found)) or "Nothing was found."

    @server.tool(structured_output=False)
    async def list_skills() -> str:
        """List the person's skills: saved instructions for kinds of task."""
        await library.refresh(RESCAN_SECONDS)
        return lines((await library.visible((await actor()).audience)).values())

    @server.tool(structured_output=False)
    async def read_skill(name: str, file: str = "") -> str:
        """Read a skill's instructions, or one of its files."""
        try:
            if not (skill := await library.get((await actor()).audience, name)):
                raise ToolError("There is no such skill; list_skills shows them.")
            files = await library.files(skill, content := await library.content(skill))
            listed = f"\n\nIts files: {', '.join(files)}" if files else ""
            return app.redact(text_of(file, files) if file else content.body + listed)
        except SkillError as error:
            raise ToolError(str(error)) from None

    async def save(fact: str) -> str:
        """Save one short, lasting fact in the person's memory."""
        try:
            await store.write(remember, await actor(), fact)
        except FactError as error:
            raise ToolError(str(error)) from None
        return "Saved."

    if may_write:
        server.add_tool(save, "remember", structured_output=False)
    await server.run_stdio_async()
