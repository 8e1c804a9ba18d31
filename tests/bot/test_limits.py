"""The limits of tools and commands, as a model and a person meet them."""

import os

import pytest

from tests.servers.model import Reply, messages_of, text_of
from tests.support import until


async def results(house, *calls):
    house.model.script(Reply(calls=list(calls)), Reply("Done."))
    await house.ask("ben", "Go on")
    return [text_of(message) for message in house.model.requests[-1]["messages"][-len(calls) :]]


async def test_the_to_do_list_holds_200_items_of_500_characters(house):
    lists = (["x" * 501], ["x" * 500], [str(n) for n in range(199)], ["one more"])
    async with house.app():
        told = await results(house, *(("todo", {"add": items}) for items in lists))
    assert ["holds 200 open items" in text for text in told] == [True, False, False, True]
    assert house.query("select count(*) from todos") == [(200,)]


async def test_arguments_past_a_limit_are_refused_by_name(house):
    calls = {
        "at most 5 options": ("clarify", {"question": "Which?", "options": list("abcdef")}),
        "1 to 5 tasks": ("delegate_task", {"tasks": list("abcdef")}),
        "8,000 characters": ("web_extract", {"url": "http://".ljust(8001, "x")}),
        "at most 20,000": ("cronjob", {"action": "add", "when": "in 1h", "message": "x" * 20_001}),
        "64 folders deep": ("write_file", {"path": "a/" * 66 + "file", "content": ""}),
    }
    async with house.app():
        told = await results(house, *calls.values())
    for cause, text in zip(calls, told, strict=True):
        assert cause in text


async def test_files_are_patched_up_to_20_mb_and_read_up_to_500(house):
    sizes = [20_000_000, 20_000_001, 500_000_000, 500_000_001]
    calls = [("patch", {"path": str(size), "old": "b", "new": "a"}) for size in sizes[:2]]
    calls += [("read_file", {"path": str(size)}) for size in sizes[2:]]
    async with house.app():
        await results(house, ("write_file", {"path": "marker", "content": ""}))
        (marker,) = house.home.rglob("marker")
        for size in sizes:
            (file := marker.with_name(str(size))).write_text("b\n" + "text\n" * 5000)
            os.truncate(file, size)
        told = await results(house, *calls)
    assert ["larger than" in text for text in told] == [False, True, False, True]


async def test_a_check_may_have_1000_characters(house):
    house.config["jobs"] = {"timezone": "UTC"}
    async with house.app():
        assert "at most 1,000" in await house.ask("ben", "/heartbeat add " + "x" * 1001)
        assert "✅ Check 1" in await house.ask("ben", "/heartbeat add " + "x" * 1000)


async def test_a_long_unknown_command_is_not_said_back_whole(house):
    async with house.app():
        assert len(await house.ask("ben", "/" + "x" * 4000)) < 200


async def test_a_file_of_50_mebibytes_is_queued_and_a_larger_one_is_not(house):
    async with house.app():
        await results(house, ("write_file", {"path": "large", "content": ""}))
        (file,) = house.home.rglob("large")
        os.truncate(file, 50 * 2**20 + 1)
        assert "larger than the limit" in (await results(house, ("send_file", {"path": "large"})))[0]
        os.truncate(file, 50 * 2**20)
        house.model.script(Reply(calls=[("send_file", {"path": "large"})]), Reply("Done."))
        await house.ask("ben", "Go on")
        await until(lambda: text_of(house.model.requests[-1]["messages"][-1]) == "Queued for delivery.")


async def test_a_fact_of_4000_characters_is_kept_and_a_longer_one_is_not(house):
    async with house.app():
        told = await results(
            house, *(("memory", {"action": "add", "content": "x" * n}) for n in (4001, 4000))
        )
    assert "at most 4,000" in told[0]
    assert house.query("select length(text) from facts") == [(4000,)]


@pytest.mark.parametrize(
    ("allowed", "refused", "cause"),
    [
        ("in" + " " * 396 + "1h", "in" + " " * 397 + "1h", "at most 400"),
        (f"in {50 * 366}d", f"in {50 * 366 + 1}d", "more than 50 years"),
        ("every 60s", "every 59s", "once a minute"),
    ],
    ids=["length", "distance", "interval"],
)
async def test_only_a_schedule_within_the_limits_makes_a_job(house, allowed, refused, cause):
    house.config["jobs"] = {"timezone": "UTC"}
    jobs = [
        {"action": "add", "when": when, "message": text} for when, text in ((refused, "No"), (allowed, "Yes"))
    ]
    async with house.app():
        told = await results(house, *(("cronjob", job) for job in jobs))
    assert cause in told[0]
    assert house.query("select text from jobs where text in ('Yes', 'No')") == [("Yes",)]


@pytest.mark.parametrize("size", [20_000, 20_001])
async def test_the_model_gets_20000_characters_of_a_context_file_and_is_told_of_the_rest(house, size):
    (house.home / "SOUL.md").write_text("é" * size)
    async with house.app():
        await house.ask("ben", "Hello")
    system = text_of(messages_of(house.model.requests[0])[0])
    assert system.count("é") == 20_000
    assert ("it is too long" in system) is (size > 20_000)


def skill_of(more="", size=0, files=()):
    text = f"---\nname: big\ndescription: d\n{more}---\nBody.".ljust(size, "x")
    return {"SKILL.md": text} | {f"{number}.txt": "x" * length for number, length in enumerate(files)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "limit", "skill"),
    [
        ("more than 100,000", 100_000, lambda n: skill_of(size=n)),
        ("more than 20,000", 20_000, lambda n: skill_of(more=f"note: {'x' * (n - 29)}\n")),
        ("1 MiB", 2**20, lambda n: skill_of(files=[n])),
        ("500 files", 500, lambda n: skill_of(files=[1] * n)),
        ("20 MiB", 20, lambda n: skill_of(files=[2**20 - 100] * n)),
    ],
    ids=["text", "header", "one file", "files", "all files"],
)
async def test_a_skill_is_installed_up_to_each_limit(house, tmp_path, cause, limit, skill):
    async def install(size):
        (folder := tmp_path / str(size) / "big").mkdir(parents=True)
        for name, text in skill(size).items():
            (folder / name).write_text(text)
        done = await house.cli("skills", "install", str(folder))
        return done.stdout + done.stderr

    assert cause in await install(limit + 1)
    assert not (house.home / "skills/big").exists()
    said = await install(limit)
    assert (house.home / "skills/big/SKILL.md").exists(), said
