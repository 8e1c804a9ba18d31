import asyncio
import logging
import os
import sys
from array import array
from contextlib import asynccontextmanager, suppress

import aiohttp
import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import given
from hypothesis import strategies as st

from agent import processes
from agent.models.local import chat, children, files
from agent.models.local import embedder as embedders
from agent.models.local.chat import EmbeddedModel
from agent.models.local.embedder import make_embedder
from agent.models.types import ModelError
from memory.config import MemoryConfig
from tests.local_models import E5, TINY_CHAT, require_model
from tests.support import ROOT, until


def similarity(a, b):
    return sum(x * y for x, y in zip(array("f", a), array("f", b), strict=True))


def runners():
    """`process_iter` passes over a child that ends meanwhile."""
    children = (p for p in psutil.process_iter(["ppid", "cmdline"]) if p.info["ppid"] == os.getpid())
    return [child for child in children if "runner.py" in " ".join(child.info["cmdline"] or ())]


@pytest.fixture
async def e5():
    await require_model(E5)
    embedder = make_embedder(MemoryConfig())
    yield embedder
    await embedder.close()


@asynccontextmanager
async def hub_that_answers(handler, tmp_path, monkeypatch):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    async with TestServer(app) as server:
        monkeypatch.setenv("HF_ENDPOINT", str(server.make_url("")))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield


@pytest.fixture
async def refusing_hub(tmp_path, monkeypatch):
    """An empty cache, and a hub that refuses everything. Yields the paths that it was asked for."""
    asked = []

    async def refuse(request):
        if request.path.startswith("/api/models/"):
            asked.append(request.path)
        return web.Response(status=403)

    async with hub_that_answers(refuse, tmp_path, monkeypatch):
        yield asked


async def test_the_embedder_finds_meaning_in_other_words(e5, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(embedders, "UNUSED_IDLE", 0)
    await e5.prepare()
    await until(lambda: e5.ready and not runners())
    passages = await e5.embed(["The invoice is due on Friday", "I am allergic to peanuts"], "passage")
    [query] = await e5.embed(["which foods must I avoid?"], "query")
    assert similarity(query, query) == pytest.approx(1, abs=1e-4)
    assert similarity(query, passages[1]) > similarity(query, passages[0]) + 0.03


@pytest.mark.slow
async def test_texts_of_any_length_get_vectors_from_one_child_that_stays_small(e5, monkeypatch):
    [empty] = await e5.embed([""], "passage")
    [child] = runners()
    before = child.memory_info().rss
    texts = ["北京" * 5000, "a\0b", "Water the roses at dawn. " * 100, "x7 ;" * 600, "ﷺ" * 300]
    assert [len(vector) for vector in await e5.embed(texts, "passage")] == [384 * 4] * 5
    assert runners() == [child] and child.memory_info().rss - before < 20e6
    monkeypatch.setattr(embedders, "LONG_IDLE", 0.5)
    assert await e5.embed([""], "passage") == [empty]
    await until(lambda: not runners())


@pytest.mark.skipif(sys.platform != "linux", reason="reads the child's mappings")
async def test_an_idle_child_releases_the_weights_and_answers_as_before(e5, monkeypatch):
    monkeypatch.setattr(embedders, "SHORT_IDLE", 3600)
    texts = ["Water the roses at dawn."]
    first = await e5.embed(texts, "passage")
    [child] = runners()

    def resident():
        return sum(mapping.rss for mapping in child.memory_maps() if mapping.path.endswith(".gguf"))

    assert resident() > 10e6
    monkeypatch.setattr(embedders, "SHORT_IDLE", 0)
    e5._stop_after(embedders.LONG_IDLE)
    await until(lambda: resident() == 0)
    assert await e5.embed(texts, "passage") == first and runners() == [child]


async def test_the_end_of_a_long_text_counts(e5):
    start = "The committee went through the minutes of the last meeting, and agreed on them. " * 8
    endings = ["I am allergic to peanuts and shellfish. " * 4, "The train leaves from platform nine. " * 4]
    allergy, train = await e5.embed([start + ending for ending in endings], "passage")
    [query] = await e5.embed(["which foods must I avoid?"], "query")
    assert similarity(query, allergy) > similarity(query, train) + 0.01
    assert similarity(allergy, allergy) == pytest.approx(1, abs=1e-4)


@given(st.text("ab 北", min_size=10, max_size=300), st.integers(2, 5))
def test_pieces_make_up_the_text_and_none_is_empty(text, count):
    pieces = embedders.split_evenly(text, count)
    assert "".join(pieces) == text and len(pieces) == count and all(pieces)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(children, "PING_SECONDS", 0.05)
    monkeypatch.setattr(processes, "STALL_SECONDS", 1)


@pytest.mark.parametrize("harm", ["kill", "suspend"])
async def test_a_killed_or_hung_embedder_is_replaced_and_no_text_is_lost(impatient, e5, harm):
    vectors = await e5.embed(["hello"], "passage")
    [child] = runners()
    getattr(child, harm)()
    assert await e5.embed(["hello"], "passage") == vectors
    assert not child.is_running() and len(runners()) == 1


@pytest.mark.slow
async def test_a_hung_chat_model_is_replaced(impatient):
    await require_model(TINY_CHAT)
    model = EmbeddedModel(TINY_CHAT)
    try:
        first = await model.start(print)
        [child] = runners()
        child.suspend()
        await until(lambda: not child.is_running())
        assert (await model.start(print)).api_key != first.api_key
    finally:
        await model.close()


@pytest.fixture
async def hub(tmp_path, monkeypatch):
    """An empty cache, and a hub that has the real embedder as `one/small`."""
    content = (await require_model(E5)).read_bytes()

    async def answer(request):
        if "/tree/" in request.path:
            return web.json_response([{"type": "file", "path": "m.gguf", "size": len(content), "oid": "1"}])
        return web.Response(body=content, headers={"ETag": '"1"', "X-Repo-Commit": "a" * 40})

    async with hub_that_answers(answer, tmp_path, monkeypatch):
        yield content


@pytest.mark.slow
async def test_a_damaged_file_is_fetched_again_or_named(hub, monkeypatch):
    async def prepare():
        embedder = make_embedder(MemoryConfig(embedder="one/small"))
        try:
            await embedder.prepare()
        finally:
            await embedder.close()

    path = files.model_path("one/small")
    path.parent.mkdir(parents=True)
    middle = len(hub) // 2
    # The first has no checksum yet. The second would load.
    for damaged in (hub[:middle], hub[:middle] + bytes(4096) + hub[middle + 4096 :]):
        path.write_bytes(damaged)
        assert files.damage(path)
        await prepare()
        assert path.read_bytes() == hub and not files.damage(path)
    path.write_bytes(b"")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match=r"one--small.gguf is damaged.*OFFLINE"):
        await prepare()


async def test_a_query_passes_a_long_batch(e5):
    batch = asyncio.create_task(e5.embed([f"message number {n}" for n in range(5000)], "passage"))
    await e5.embed(["first"], "query")
    await e5.embed(["second"], "query")
    assert not batch.done()
    batch.cancel()


async def test_a_refused_download_is_logged_once_and_not_retried_soon(refusing_hub, caplog):
    embedder = make_embedder(MemoryConfig())
    for _ in range(3):
        with pytest.raises(ModelError, match="403"):
            await embedder.prepare()
    await embedder.close()
    assert not embedder.ready and len(refusing_hub) == 1
    assert len([r for r in caplog.records if r.levelno >= logging.WARNING]) == 1


async def test_an_endpoint_gets_the_key_and_its_vectors_are_ordered_and_scaled():
    async def embeddings(request):
        if request.headers["Authorization"] != "Bearer secret":
            return web.Response(status=401)
        data = [{"index": i, "embedding": [len(t), 4]} for i, t in enumerate((await request.json())["input"])]
        return web.json_response({"data": data[::-1]})

    app = web.Application()
    app.router.add_post("/v1/embeddings", embeddings)
    async with TestServer(app) as server:
        good, bad = (
            make_embedder(
                MemoryConfig(embedder="any", embedder_url=str(server.make_url("/v1/")), embedder_api_key=key)
            )
            for key in ("secret", "wrong")
        )
        first, _ = await good.embed(["abc", "abcdef"], "passage")
        with pytest.raises(ModelError, match="401"):
            await bad.embed(["abc"], "query")
        await good.close()
        await bad.close()
    assert list(array("f", first)) == pytest.approx([0.6, 0.8])
    assert make_embedder(MemoryConfig(embedder="none")) is None


@pytest.mark.slow
async def test_the_chat_model_answers_only_with_its_key_and_is_restarted():
    await require_model(TINY_CHAT)
    model = EmbeddedModel(TINY_CHAT)
    try:
        first, again = await asyncio.gather(model.start(print), model.start(print))
        assert first == again and not first.tools
        [child] = runners()
        child.kill()
        await until(lambda: not model.served.alive)
        server = await model.start(print)
        question = {"role": "user", "content": "What is the capital of France?"}
        body = {"messages": [question], "max_tokens": 12, "temperature": 0}
        async with aiohttp.ClientSession(server.base_url + "/") as http:
            assert (await http.post("chat/completions", json=body)).status == 401
            key = {"Authorization": f"Bearer {server.api_key}"}
            assert "Paris" in await (await http.post("chat/completions", json=body, headers=key)).text()
    finally:
        await model.close()
    assert not runners()


async def test_the_choice_that_is_downloaded_comes_first_and_is_named(monkeypatch):
    monkeypatch.setattr(chat, "CHOICES", (("someone/missing", 0), (TINY_CHAT, 0)))
    await require_model(TINY_CHAT)
    assert chat.candidates() == [TINY_CHAT, "someone/missing"]
    said = []
    model = EmbeddedModel()
    assert (await model.start(said.append)).name == TINY_CHAT
    await model.close()
    assert len(said) == 1 and TINY_CHAT in said[0] and "stronger" in said[0]


async def test_every_choice_is_tried_before_giving_up(refusing_hub, monkeypatch):
    monkeypatch.setattr(chat, "CHOICES", (("one/first", 0), ("one/huge", 10**6), ("one/last", 0)))
    with pytest.raises(ModelError, match=r"No model is configured.*one/last.*403"):
        await EmbeddedModel().start(print)
    assert [path.split("/")[4] for path in refusing_hub] == ["first", "last"]


async def test_bad_names_and_files_are_explained(tmp_path):
    (tmp_path / "broken.gguf").write_text("not a model")
    for name, cause in [
        ("../up", "neither"),
        (str(tmp_path / "absent.gguf"), "does not exist"),
        (str(tmp_path / "broken.gguf"), "Could not load .*magic"),
    ]:
        with pytest.raises(ModelError, match=cause):
            await EmbeddedModel(name).start(print)


async def test_the_child_dies_with_a_killed_parent_that_never_imported_its_libraries():
    await require_model(E5)
    program = """
import asyncio, sys
from agent.models.local.embedder import MemoryConfig, make_embedder
async def main():
    embedder = make_embedder(MemoryConfig())
    await embedder.embed(["hello"], "query")
    heavy = {"numpy", "xllamacpp", "gguf", "huggingface_hub"} & set(sys.modules)
    print(embedder.served.url.rpartition(":")[2], *heavy, flush=True)
    await asyncio.Event().wait()
asyncio.run(main())
"""
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, cwd=ROOT, stdout=asyncio.subprocess.PIPE
    )
    port, *heavy = (await parent.stdout.readline()).split()
    [child] = psutil.Process(parent.pid).children()
    parent.kill()
    await parent.wait()
    assert port.isdigit() and not heavy
    with suppress(psutil.NoSuchProcess):
        await until(lambda: child.status() == psutil.STATUS_ZOMBIE)
