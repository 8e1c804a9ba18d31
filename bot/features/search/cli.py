"""`mynah search`."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click
import msgspec

from bot.cli.home import open_home
from bot.logs import CONTROLS

if TYPE_CHECKING:
    from memory.search import Hit

EMBEDDER_TIMEOUT = 30  # seconds; a script wants the same ranking on a busy machine
LENGTH = 300
FIELDS = ("source_id", "sender", "text", "role", "id", "scope", "session")


@click.command("search", context_settings={"ignore_unknown_options": True})
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each query.")
@click.option("--limit", type=click.IntRange(1, 1000), default=10, show_default=True, help="The most hits.")
@click.option("--scope", type=click.IntRange(1, 2**27), help="Search only this person's or room's scope.")
@click.option("--sender", default="", help="Only messages from this sender.")
@click.argument("query", nargs=-1, required=True)
def command(as_json: bool, limit: int, scope: int | None, sender: str, query: tuple[str, ...]) -> None:
    """Search everyone's transcripts. `-` reads one query a line from stdin."""
    import asyncio

    from bot.features.search.service import open_searcher
    from memory.scopes import Audience
    from memory.search import Filter

    async def answer(queries: Iterable[str]) -> None:
        async with open_searcher(config, store) as searcher:
            audience = Audience(scope) if scope else await searcher.everything()
            only = Filter(sender=sender)
            for text in queries:
                hits = await searcher.messages(audience, text, limit, only, timeout=EMBEDDER_TIMEOUT)
                click.echo(_json(text, hits) if as_json else _plain(text, hits))

    given = sys.stdin.buffer if query == ("-",) else [" ".join(query).encode(errors="replace")]
    queries = (line.decode("utf-8-sig", errors="replace").rstrip("\r\n") for line in given)
    with open_home() as (config, store):
        asyncio.run(answer(queries))


def _json(query: str, hits: list["Hit"]) -> bytes:
    def shown(hit: "Hit") -> dict[str, object]:
        time = datetime.fromtimestamp(hit.time, UTC).isoformat()
        return {name: getattr(hit, name) for name in FIELDS} | {"time": time, "score": round(hit.score, 3)}

    return msgspec.json.encode({"query": query, "hits": [shown(hit) for hit in hits]})


def _plain(text: str, hits: list["Hit"]) -> str:
    from memory.search.excerpts import excerpt, speaker
    from memory.search.query import Query

    query = Query(text)
    lines = (
        f"{datetime.fromtimestamp(hit.time, UTC).astimezone():%Y-%m-%d %H:%M}  scope {hit.scope}  "
        f"{speaker(hit)}: {excerpt(hit.text, query, LENGTH)}"
        for hit in hits
    )
    return "\n".join(line.translate(CONTROLS) for line in lines) or "Nothing was found."
