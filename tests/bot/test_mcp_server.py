import sys

from mcp import Client, StdioServerParameters

from memory.knowledge import skills
from memory.scopes import OPERATOR

SKILL = skills.Content("Descale the kettle", "Boil it with citric acid.", {"scripts/t.py": "print(1)"})


async def test_mcp_serve_offers_one_persons_memory_and_skills(house):
    async with house.app() as app:
        await house.ask("ben", "/remember My editor is Helix")
        await house.ask("cat", "/remember My editor is Emacs")
        [(ben,), _] = house.query("select scope from facts order by id")
        await app.store.write(skills.save, ben, "descale", SKILL, "learned")
        await app.store.write(skills.save, OPERATOR, "not-bens", SKILL, "learned")
    arguments = ["-m", "bot", "mcp", "serve", "--person", "ben", "--write"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=house.env)) as client:

        async def call(name, **arguments):
            return (await client.call_tool(name, arguments)).content[0].text

        assert await call("search_memory", query="editor") == "Fact: My editor is Helix"
        listed = await call("list_skills")
        assert "descale" in listed and "not-bens" not in listed
        assert "no such skill" in (await client.call_tool("read_skill", {"name": "not-bens"})).content[0].text
        assert await call("remember", fact="Ben indents with tabs") == "Saved."
        assert "tabs" in await call("search_memory", query="indents")
        read = await client.call_tool("read_skill", {"name": "descale", "file": "scripts/t.py"})
        assert read.content[0].text == "print(1)"
