import asyncio
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import UserError
from bot.features.batches.service import read_items
from tests.bot.leaks.helpers import SECRET, tell_all
from tests.servers.model import Reply, last_text
from tests.support import until


def asked(body):
    return last_text(body).splitlines()[-1]


async def test_a_batch_runs_at_once_resumes_after_a_kill_and_tries_failures_again(house, tmp_path):
    file, killed = tmp_path / "prompts.txt", asyncio.Event()
    file.write_bytes("\ufeffquick\r\nslow 1\r\n\r\nslow 2\r\nslow 3\r\nrefused\r\ntool\r\n".encode())

    async def respond(body):
        if asked(body).startswith("slow"):
            await killed.wait()
        if asked(body) == "tool":
            return Reply(calls=[("write_file", {"path": "a.txt", "content": "a"})])
        return Reply(status=400) if asked(body) == "refused" else f"Did {asked(body)}"

    house.model.respond = respond
    house.write_config()
    process = await house.spawn("batch", file, "--concurrency", 2)
    await until(lambda: len(house.model.requests) == 3)
    process.kill()
    await process.wait()
    assert sorted(map(asked, house.model.requests)) == ["quick", "slow 1", "slow 2"]
    killed.set()

    second = await house.cli("batch", file)
    rows = [json.loads(line) for line in second.stdout.splitlines()]
    assert second.status == 1 and "1 of 6 prompts failed" in second.stderr
    assert [row["id"] for row in rows] == [1, 2, 4, 5, 6, 7]
    assert [row["reply"] for row in rows[:5]] == ["Did quick", "Did slow 1", "Did slow 2", "Did slow 3", None]
    assert [m["role"] for m in rows[5]["messages"]] == ["system", "user", "assistant", "tool", "assistant"]
    assert rows[5]["messages"][2]["tool_calls"][0]["function"]["name"] == "write_file"
    assert [asked(body) for body in house.model.requests].count("quick") == 1

    house.model.requests.clear()
    house.model.respond = lambda body: "Fine now"
    third = await house.cli("batch", file)
    assert third.status == 0 and list(map(asked, house.model.requests)) == ["refused"]
    assert third.stdout.splitlines()[:4] == second.stdout.splitlines()[:4]
    assert house.query("select distinct purpose from usage") == [("batch",)]
    assert not house.query("select 1 from messages where searchable")


async def test_a_batch_stops_spending_at_the_cap(house, tmp_path):
    (file := tmp_path / "prompts.jsonl").write_text('{"prompt": "hi", "more": 1}\n' * 5)
    house.config["budget"] = {"install_tokens": 20_000}
    house.model.respond = lambda body: Reply("Hello.", usage=(19_000, 900, 0))
    done = await house.cli("batch", file, "--concurrency", 1, "--tools", "")
    assert "spending cap" in done.stderr and "4 of 5" in done.stderr
    (request,) = house.model.requests
    assert not request.get("tools")


def test_a_file_of_prompts_may_have_100_mb(tmp_path):
    (file := tmp_path / "prompts.txt").write_bytes(b"Hello".ljust(100 << 20))
    assert [item.prompt for item in read_items(file, 100)] == ["Hello"]
    os.truncate(file, (100 << 20) + 1)
    with pytest.raises(UserError, match="larger than 100 MB"):
        read_items(file, 100)
    file.unlink()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n \n", "no prompts"),
        (b'{"prompt": "a"}\n{"text": "b"}', "line 2: .*prompt"),
        (b'{"prompt": "a"}\n{"prompt": " "}', "line 2: .*1 to 100"),
        (b"a" * 101, "line 1: .*1 to 100"),
        (bytes(range(256)), "not a text file"),
        (rb'{"prompt": "H\u0000i"}', "line 1: .*NUL"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, cause):
    (file := tmp_path / "prompts").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_items(file, 100)


@given(prompts=st.lists(st.text('a \n\u2028é"{', min_size=1).filter(str.strip), min_size=1))
def test_prompts_are_read_whole_and_keep_their_keys_when_lines_move(tmp_path, prompts):
    def read(prompts):
        lines = (json.dumps({"prompt": prompt}, ensure_ascii=False) for prompt in prompts)
        (file := tmp_path / "prompts.jsonl").write_text("\n".join(lines))
        return read_items(file, 10_000)

    items = read(prompts)
    assert [item.prompt for item in items] == prompts
    assert len({item.key for item in items}) == len(prompts)
    assert {item.key for item in items} == {item.key for item in read(prompts[::-1])}


async def test_a_batch_has_none_of_the_operators_memory(house, tmp_path):
    await house.cli("chat", stdin=f"/remember I have {SECRET}\n")
    (prompts := tmp_path / "prompts.txt").write_text("What is new?\n")
    tell_all(house)
    finished = await house.cli("batch", prompts)
    assert json.loads(finished.stdout)["reply"] == "News." and SECRET not in finished.stdout
