"""An MCP server with what one person's direct chat can read."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from bot.app import App
from bot.features.facts import service as remembering
from bot.features.skills import offering
from bot.features.skills.format import SkillError
from bot.features.skills.library import RESCAN_SECONDS, Library
from memory.knowledge import facts, forgetting
from memory.knowledge.facts import Fact
from memory.scopes import OPERATOR, Audience
from memory.search import RELEVANT
from memory.search.excerpts import excerpt, heading
from memory.search.query import Query

FOUND = 8
EXCERPT = 700


async def serve(app: App, whose: str | None, may_write: bool) -> None:
    store, library = app.store, app.get(Library)
    person = await (
        store.read(app.access.find_person, whose) if whose else store.read(app.access.person, OPERATOR)
    )
    scope = person.account.scope
    server = MCPServer("mynah", instructions=f"{person.name}'s memory and skills.", log_level="WARNING")

    async def audience() -> Audience:
        principal = await store.read(app.access.principal, scope, scope)
        if not principal.person.is_at_least("member"):
            raise ToolError(f"{person.name} is not a member of this Mynah.")
        return principal.audience

    @server.tool(structured_output=False)
    async def search_memory(query: str) -> str:
        """Search the person's saved facts and past chats, by a question or keywords."""
        theirs, asked = await audience(), Query(query)
        related = await app.searcher.related("fact", theirs, query, FOUND)
        known = await store.read(facts.get, theirs, [item for item, score in related if score >= RELEVANT])
        lines = [f"Fact: {fact.text}" for fact in known]
        for hit in await app.searcher.messages(theirs, query, FOUND):
            lines.append(f"[{heading(hit, person.timezone)}] {excerpt(hit.text, asked, EXCERPT)}")
        return app.redact("\n".join(lines)) or "Nothing was found."

    @server.tool(structured_output=False)
    async def list_skills() -> str:
        """List the person's skills: saved instructions for kinds of task."""
        await library.refresh(RESCAN_SECONDS)
        return offering.lines((await library.visible(await audience())).values())

    @server.tool(structured_output=False)
    async def read_skill(name: str, file: str = "") -> str:
        """Read a skill's instructions, or one of its files."""
        try:
            if not (skill := await library.get(await audience(), name)):
                raise ToolError("There is no such skill; list_skills shows them.")
            files = await library.files(skill, content := await library.content(skill))
            listed = f"\n\nIts files: {', '.join(files)}" if files else ""
            return app.redact(offering.text_of(file, files) if file else content.body + listed)
        except SkillError as error:
            raise ToolError(str(error)) from None

    async def remember(fact: str) -> str:
        """Save one short, lasting fact in the person's memory."""
        await audience()
        try:
            new = Fact(scope=scope, author=scope, text=remembering.checked(fact), unchecked=True)
        except remembering.FactError as error:
            raise ToolError(str(error)) from None
        await store.write(facts.add, new)
        await store.write(forgetting.refresh_prompts, scope)
        return "Saved."

    if may_write:
        server.add_tool(remember, structured_output=False)
    await server.run_stdio_async()
