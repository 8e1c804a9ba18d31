import asyncio
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import UserError
from bot.features.batches.service import read_items
from memory import transcripts
from memory.knowledge import skills
from memory.knowledge.skills import Content, Task
from memory.transcripts import Entry
from tests.servers.model import Reply, last_text, messages_of, text_of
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
        ("é".encode("utf-16"), "UTF-8"),
        ("Hi".encode("utf-16-le"), "line 1: .*NUL"),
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


def record_tasks(house, count):
    """The operator's skill, with tasks of their own and one from another scope."""
    house.write_config()
    house.query("select 1")
    with house._store.writing() as db:
        skills.save(db, 2, "resize", Content("Resize photos", "Use convert."), "learned")
        (skill,) = skills.listing(db, [2])
        for turn, scope in enumerate([99, *[2] * count], 100):
            said = [("user", f"Resize photo-{turn}"), ("assistant", "Done, with mogrify.")]
            entries = [Entry(role=role, text=text, turn=turn, author=scope) for role, text in said]
            transcripts.append(db, scope, 1, entries)
            skills.link(db, skill.id, 1, "used", Task(scope, scope, 1, turn))


def evolving_model(reflections, helps):
    def respond(body):
        system, prompt = text_of(messages_of(body)[0]), last_text(body)
        if system.startswith("You improve"):
            reflections.append(prompt)
            return "```\nUse mogrify.\n```"
        if system.startswith("You grade"):
            plan = prompt.partition("</plan>")[0]
            score = 4 if "convert" in plan else 9 if helps(plan.split()[-1]) else 3
            return json.dumps({"score": score, "feedback": "mogrify worked"})
        return f"{system.splitlines()[-1]} {prompt}"

    return respond


async def test_evolve_proposes_only_what_is_better_on_tasks_that_it_has_not_seen(house):
    record_tasks(house, 6)
    reflections = []
    house.model.respond = evolving_model(reflections, helps=lambda photo: photo in str(reflections))
    overfitted = await house.cli("skills", "evolve", "resize", "--max-calls", 70)
    assert "Nothing is proposed" in overfitted.stdout and "3.0 against 4.0" in overfitted.stdout
    assert len(house.model.requests) <= 70 and "photo-100" not in str(house.model.requests)
    assert len(house.query("select 1 from usage where purpose = 'evolve'")) == len(house.model.requests)
    assert house.query("select number from skill_versions") == [(1,)]

    house.model.respond = evolving_model([], helps=lambda photo: True)
    better = await house.cli("skills", "evolve", "resize", "--max-calls", 50)
    assert "Version 2 is proposed: it scored 9.0 against 4.0" in better.stdout
    assert house.query("select body from skill_versions where proposed") == [("Use mogrify.",)]
    assert "waiting for approval" in (await house.cli("skills", "evolve", "resize")).stderr


async def test_evolve_names_a_cap_that_is_too_low_and_stops_at_the_daily_budget(house):
    record_tasks(house, 4)
    assert "needs --max-calls 25" in (await house.cli("skills", "evolve", "resize", "--max-calls", 9)).stderr
    house.model.respond = evolving_model([], helps=lambda photo: True)
    house.config["budget"] = {"install_tokens": 1000}
    done = await house.cli("skills", "evolve", "resize")
    assert done.status == 1 and "spending cap" in done.stderr and len(done.stderr.splitlines()) == 1
    assert house.query("select number from skill_versions") == [(1,)]
