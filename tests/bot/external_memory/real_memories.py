"""Hindsight, OpenViking and ByteRover for real, with a scripted model.

They take 2.5 GB, so the suite leaves this file out. To run it:

    cache=~/.cache/mynah-tests
    python3 -m venv $cache/hindsight && python3 -m venv $cache/openviking
    $cache/hindsight/bin/pip install 'hindsight-api-slim[embedded-db]' 'openai<3'
    $cache/openviking/bin/pip install openviking
    npm install --prefix $cache/byterover byterover-cli
    .venv/bin/pytest tests/bot/external_memory/real_memories.py
"""

import asyncio
import json
import os
import signal
import socket
import time
from contextlib import asynccontextmanager, suppress

import httpx

from bot.features.external_memory.providers import byterover
from tests.bot.external_memory.test_external_memory import erase, memory_of, recalled, synced
from tests.bot.test_privacy import secrets_in
from tests.servers.memories import DIMENSIONS, SECRET, Brain, serving
from tests.support import TEST_CACHE, until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


def fact(body):
    return f"The locker opens with {' '.join(sorted(set(SECRET.findall(str(body)))))}"


@asynccontextmanager
async def running(command, home, port, **env):
    env |= {"PATH": os.environ["PATH"], "HOME": str(home), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    process = await asyncio.create_subprocess_exec(*command, env=env, cwd=home, start_new_session=True)

    async def healthy():
        assert process.returncode is None
        with suppress(httpx.HTTPError):
            return (await client.get("/health")).is_success

    try:
        async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}") as client:
            await until(healthy, 150)
            yield client
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        await process.wait()


async def remembers_apart_and_erases(house, **settings):
    house.config["memory"]["recall_tokens"] = 0
    house.config["external_memory"] = settings | {"recall_seconds": 30}
    async with house.app() as app:
        await house.ask("ben", "My locker code is zq001x")
        await house.ask("cat", "My locker code is zq002x")
        await synced(house)
        await memory_of(app).queue_unsettled(time.time())
        await synced(house)
        assert not house.query("select reason from inbox where state = 'failed'")

        async def in_notes():
            await asyncio.sleep(1)
            return "opens with zq001x" in (notes := await recalled(house, "ben")) and notes

        assert "zq002x" not in await until(in_notes, 30)
        assert "Everything is erased" in await erase(house, "ben")
        assert "opens with zq002x" in await recalled(house, "cat")
        await synced(house)
        assert secrets_in(house) == {"zq002x"}


async def test_hindsight(house, tmp_path):
    def answer(body):
        blank = dict.fromkeys(("when", "where", "who", "why"), "N/A")
        return json.dumps({"facts": [blank | {"what": fact(body), "fact_type": "world"}]})

    port = free_port()
    async with serving(Brain(answer)) as brain:
        settings = {"HOST": "127.0.0.1", "PORT": port, "DATABASE_URL": f"pg0://test:{free_port()}"}
        settings |= {"LLM_PROVIDER": "openai", "EMBEDDINGS_PROVIDER": "openai", "RERANKER_PROVIDER": "rrf"}
        for part in ("LLM", "EMBEDDINGS_OPENAI"):
            settings |= {f"{part}_BASE_URL": brain.url, f"{part}_MODEL": "brain", f"{part}_API_KEY": "none"}
        env = {f"HINDSIGHT_API_{name}": str(value) for name, value in settings.items()}
        not_root = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)  # for PostgreSQL
        async with running(
            [*not_root, TEST_CACHE / "hindsight/bin/hindsight-api"], tmp_path, port, **env
        ) as api:
            await remembers_apart_and_erases(house, provider="hindsight", url=str(api.base_url))
            assert len((await api.get("/v1/default/banks")).json()["banks"]) == 1


async def test_openviking(house, tmp_path):
    def answer(body):
        return json.dumps(
            {"preferences": [{"page_id": 100, "user": "user", "topic": "locker", "content": fact(body)}]}
        )

    port = free_port()
    async with serving(Brain(answer)) as brain:
        model = {"provider": "openai", "api_base": brain.url, "api_key": "none", "model": "brain"}
        config = {
            "server": {"port": port, "auth_mode": "trusted", "root_api_key": "root-key"},
            "storage": {"workspace": str(tmp_path / "viking")},
            "embedding": {"dense": model | {"dimension": DIMENSIONS}},
            "vlm": model,
            "memory": {"extraction_output_format": "json"},
        }
        (tmp_path / "ov.conf").write_text(json.dumps(config))
        command = [TEST_CACHE / "openviking/bin/openviking-server", "--config", tmp_path / "ov.conf"]
        async with running(command, tmp_path, port) as api:
            await remembers_apart_and_erases(
                house, provider="openviking", url=str(api.base_url), api_key="root-key"
            )
            assert len(list(tmp_path.glob("viking/viking/mynah-*"))) == 1


async def test_byterover(house, monkeypatch):
    code = """const given = globalThis[Object.keys(globalThis).find(name => name.startsWith("__curate_ctx"))];
        const said = given.match(/zq\\d+x/);
        const content = {narrative: {highlights: "The locker opens with " + said}};
        const change = {type: "UPSERT", path: "home/locker", title: "Locker", reason: "said", content};
        if (said) tools.curate([change]);"""

    def answer(body):
        if not body.get("tools") or body["messages"][-1]["role"] == "tool":
            return "Done."
        call = {"name": "code_exec", "arguments": json.dumps({"code": code})}
        return {"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": call}]}

    monkeypatch.setenv("PATH", str(TEST_CACHE / "byterover/node_modules/.bin"), prepend=os.pathsep)
    async with serving(Brain(answer)) as brain:
        monkeypatch.setattr(byterover, "SCRIPT", f"export BRV_IAM_BASE_URL={brain.url}\n{byterover.SCRIPT}")
        await remembers_apart_and_erases(
            house, provider="byterover", url=brain.url, model="brain", api_key="brv-key"
        )
