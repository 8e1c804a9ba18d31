import json
import random

import json5
import pytest
import yaml

from bot.config import Config
from tests.bot.operations import old_homes
from tests.bot.operations.helpers import query, run, run_beside, tree
from tests.servers.model import Reply
from tests.support import until

OURS = '# ours\n[memory]\nembedder = "none"\n'
SAID = "select user_id, text from messages join accounts using (scope) order by user_id, time, text"
JOBS = """select jobs.name, schedule, zone, address, state, coalesce(owner.user_id, 'room'), maker.user_id
    from jobs left join accounts owner using (scope)
    join accounts maker on maker.scope = author order by 1"""


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home/config.toml").write_text(OURS)
    return tmp_path / "home"


def move(home, kind, source, *flags):
    done = run(home, "import", kind, source, "--json", *flags)
    assert done.status == 0 and "-secret" not in done.stdout, done
    return json.loads(done.stdout)


def test_without_its_extra_openclaw_is_not_imported(home, tmp_path, monkeypatch):
    monkeypatch.setattr("bot.extras.find_spec", lambda name: None)
    done = run(home, "import", "openclaw", old_homes.openclaw(tmp_path / "old"))
    assert done.status and "pip install '.[openclaw]'" in done.stderr
    assert not (home / "SOUL.md").exists()


def test_a_plugin_can_block_an_imported_skill(home, tmp_path):
    (home / "plugins").mkdir()
    guard = 'def install(app): app.agent.hooks.add("before_install", lambda *_: "no plants")'
    (home / "plugins/guard.py").write_text(guard)
    report = move(home, "hermes", old_homes.hermes(tmp_path / "old"))
    assert "skill water-plants: water-plants is blocked: no plants" in report["skipped"]
    assert not list(home.glob("skills/*")) and report["new"]["skills"] == 0


def test_hermes_comes_over_with_each_thing_in_its_owners_scope(home, tmp_path):
    report = move(home, "hermes", old_homes.hermes(tmp_path / "old"))
    assert query(home, SAID) == [
        ("1002", "My locker code is plum"),
        ("1002", "Noted."),
        ("operator", "Pizza on Friday"),
        ("operator", "What is this plant?"),
    ]
    assert query(home, "select scope, target, text from facts") == [
        (2, "memory", "The boiler is serviced\nin März"),
        (2, "user", "Prefers tea"),
    ]
    assert query(home, JOBS) == [
        ("briefing", "0 8 * * *", "Europe/Berlin", "telegram:1002", "paused", "1002", "1002"),
        ("chores", "every 90m", "Europe/Berlin", "telegram:-500/7", "paused", "room", "1002"),
        ("diary", "0 8 * * *", "Europe/Berlin", "terminal:main", "paused", "operator", "operator"),
    ]
    assert (home / "SOUL.md").read_text() == "You are Pip, a cheerful helper.\n"
    assert [str(p.relative_to(home)) for p in home.glob("skills/**/*.py")] == [
        "skills/water-plants/scripts/amount.py"
    ]
    config = Config(home)
    assert config.tables["model"] == {
        "name": "openrouter/anthropic/claude-sonnet-5.5",
        "fallbacks": [{"name": "small", "base_url": "http://127.0.0.1:9/v1", "api_key": "attic-secret"}],
    }
    assert config.tables["channels"]["telegram"] == {
        "token": "123:telegram-secret",
        "allow": ["1001", "1002", "1003"],
    }
    assert config.path.read_text().startswith(OURS) and "secret" not in config.path.read_text()
    assert "router-secret" in (env := (home / ".env").read_text()) and "other-secret" not in env
    skipped = [
        "@ben",
        "job disk",
        "MCP server notes",
        "hermes-4",
        "Ignore all previous",
        "juggle",
        "its own skills (stock)",
        "job dentist",
    ]
    assert len(report["skipped"]) == len(skipped) and all(map(str.__contains__, report["skipped"], skipped))
    assert any("paused" in note for note in report["notes"])


def test_openclaw_comes_over_with_its_shared_transcript_parted_by_sender(home, tmp_path):
    (home / "SOUL.md").write_text("Ours")
    report = move(home, "openclaw", old_homes.openclaw(tmp_path / "old"), "--owner", "telegram:1001")
    assert query(home, SAID) == [
        ("1001", "Archived"),
        ("1001", "Pizza"),
        ("1001", "Hello"),
        ("1001", "Read the heartbeat file"),
        ("1002", "My locker code is plum"),
        ("1002", "Noted."),
        ("1003", "From an old file"),
    ]
    assert query(home, "select user_id, text from facts join accounts using (scope)") == [
        ("1001", "Car: Tyres were changed"),
        ("1001", "2026-03-01: Booked the ferry"),
        ("1001", "**Name:** Ann"),
    ]
    news, stretch = query(home, JOBS)
    assert news == ("news", "30 7 * * *", "Asia/Tokyo", "telegram:1002", "paused", "1002", "1002")
    assert (stretch[1], stretch[3]) == ("every 2h", "telegram:~1001")
    assert (home / "SOUL.md").read_text() == "Ours" and not (home / "HEARTBEAT.md").exists()
    assert (home / "SOUL.openclaw.md").read_text() == "Be brief.\n\n- Your name: Pip\n"
    config = Config(home)
    assert (
        config.tables["model"]["api_key"] == "attic-secret" and "claude-secret" in (home / ".env").read_text()
    )
    lists = {"allow": ["1001", "1002", "1003"], "admins": ["1001"], "rooms": ["-500"]}
    assert config.tables["channels"] == {"telegram": {"token": "123:telegram-secret"} | lists}
    assert all(name in str(report["skipped"]) for name in ("upkeep", "whatsapp", "discord", "* in `allow`"))


@pytest.mark.parametrize("kind", ["hermes", "openclaw"])
def test_a_dry_run_writes_nothing_a_repeat_adds_nothing_and_the_source_never_changes(home, tmp_path, kind):
    source = getattr(old_homes, kind)(tmp_path / "old")
    before = tree(tmp_path)
    planned = move(home, kind, source, "--dry-run")
    assert tree(tmp_path) == before
    before = tree(source)
    assert move(home, kind, source)["new"] == planned["found"]
    again = move(home, kind, source, "--start-jobs")
    assert not any(again["new"].values()) and again["files"] == again["settings"] == []
    assert query(home, "select name from jobs where next_run is null") == [("diary",)] * (kind == "hermes")
    assert tree(source) == before


@pytest.mark.parametrize("kind", ["hermes", "openclaw"])
def test_files_saved_on_windows_give_the_same(home, tmp_path, kind):
    source = getattr(old_homes, kind)(tmp_path / "old")
    expected = move(home, kind, source, "--dry-run")
    for path in source.rglob("*"):
        if path.suffix in (".md", ".json", ".jsonl", ".yaml") or path.name == ".env":
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert move(home, kind, source, "--dry-run") == expected


@pytest.mark.parametrize("kind", ["hermes", "openclaw"])
def test_a_damaged_file_is_named_and_changes_nothing(home, tmp_path, kind):
    source, before = getattr(old_homes, kind)(tmp_path / "old"), tree(home)
    for path in sorted(source.rglob("*")):
        if path.is_file() and "skills" not in path.parts:
            whole = path.read_bytes()
            cut = path.suffix in (".json", ".jsonl", ".db", ".sqlite", ".zst")
            path.write_bytes(whole[: len(whole) * 2 // 5] if cut else bytes(range(256)) + whole)
            done = run(home, "import", kind, source)
            assert done.status == 1 and f"nothing was imported: {path}" in done.stderr, path
            path.write_bytes(whole)
    assert tree(home) == before
    assert "is not a home" in run(home, "import", kind, tmp_path / "nowhere").stderr


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("hermes", "config.yaml"),
        ("hermes", "cron/jobs.json"),
        ("openclaw", "openclaw.json"),
        ("openclaw", "cron/jobs.json"),
    ],
)
def test_a_value_of_any_other_type_never_crashes_the_import(home, tmp_path, kind, name):

    source, chance = getattr(old_homes, kind)(tmp_path / "old"), random.Random(2)
    whole = (yaml.safe_load if name.endswith("yaml") else json5.loads)((source / name).read_text())

    def spoiled(value):
        if isinstance(value, dict | list) and value and chance.random() < 0.9:
            key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
            value = value.copy()
            value[key] = spoiled(value[key])
            return value
        return chance.choice([None, -1, 10**30, "", "x\0", [], [[]], {}, {"a": 1}, True])

    for _ in range(25):
        (source / name).write_text(json.dumps(spoiled(whole)))
        done = run(home, "import", kind, source, "--dry-run")
        assert done.status == 0 or str(source) in done.stderr


async def test_the_bot_then_knows_each_persons_past_and_runs_their_job(house, tmp_path):
    source = old_homes.hermes(tmp_path / "old")
    assert await house.platform.user("ben") == "1002"
    house.write_config()
    assert (await run_beside(house.home, "import", "hermes", source, "--start-jobs")).status == 0
    async with house.app():
        for name, finds in (("ben", True), ("cat", False)):
            house.model.script(Reply(calls=[("session_search", {"query": "locker code"})]), Reply("Done."))
            await house.ask(name, "Look it up")
            request = json.dumps(house.model.requests[-1])
            assert ("plum" in request) == finds and "You are Pip" in request and "Prefers tea" not in request
        house.model.script(Reply("Your briefing."))
        await house.ask("ben", "/jobs run 1")

        async def briefed():
            return "Your briefing." in await house.texts("ben")

        await until(briefed)


def test_a_job_never_gains_the_rights_or_the_memory_of_another_than_its_maker(home, tmp_path):
    def job(name, platform, deliver):
        origin = {"platform": platform, "chat_id": "1003", "user_id": "1003"}
        schedule = {"kind": "cron", "expr": "0 8 * * *"}
        return {
            "id": name,
            "name": name,
            "prompt": "Tell",
            "schedule": schedule,
            "origin": origin,
            "deliver": deliver,
        }

    source = old_homes.hermes(tmp_path / "old")
    jobs = [job("to Ann", "telegram", "telegram:1001"), job("own", "telegram", "local")]
    old_homes.write(source, {"cron/jobs.json": {"jobs": [*jobs, job("far", "signal", "telegram:-500")]}})
    assert "job far: It was made on signal" in str(move(home, "hermes", source)["skipped"])
    assert [(name, *rest) for name, _, _, *rest in query(home, JOBS)] == [
        ("own", "telegram:~1003", "paused", "1003", "1003"),
        ("to Ann", "telegram:~1001", "paused", "1003", "1003"),
    ]
    assert query(home, "select distinct origin from jobs") == [("telegram:~1003",)]


@pytest.mark.parametrize("key", ["agent:main:direct:1002", "agent:main:main:thread:7"])
def test_a_direct_chat_whose_key_names_no_platform_is_its_senders(home, tmp_path, key):
    source = old_homes.openclaw(tmp_path / "old")
    files = {
        "sessions.json": {key: {"sessionId": "old"}},
        "old.jsonl": old_homes.event(1, "user", "Mine", "1002"),
    }
    old_homes.write(source / "agents/main/sessions", files)
    move(home, "openclaw", source)
    assert ("1002", "Mine") in query(home, SAID)


def test_a_file_may_have_20_mb(home, tmp_path):
    source = old_homes.hermes(tmp_path / "old")
    (source / "cron/jobs.json").write_text("{}".ljust(20_000_000))
    assert move(home, "hermes", source, "--dry-run")["found"]["jobs"] == 0
    (source / "cron/jobs.json").write_text("{}".ljust(20_000_001))
    assert "jobs.json: it is larger than 20 MB" in run(home, "import", "hermes", source).stderr


@pytest.mark.parametrize("kind", ["hermes", "openclaw"])
def test_erasing_a_person_removes_what_they_said_in_an_imported_group(home, tmp_path, kind):
    move(home, kind, getattr(old_homes, kind)(tmp_path / "old"))
    before = query(home, SAID)
    assert run(home, "people", "erase", "telegram:1002", "--yes").status == 0
    gone = sorted(text[:5] for _, text in set(before) - set(query(home, SAID)))
    assert gone == ["My lo", "Noted", "Pizza"]


@pytest.mark.parametrize("kind", ["hermes", "openclaw"])
@pytest.mark.parametrize("person", ["telegram:1001", "telegram:1002"])
def test_importing_again_brings_an_erased_person_back_only_if_asked(home, tmp_path, kind, person):
    def stored():
        return [sorted(query(home, f"select text from {table}")) for table in ("messages", "facts", "jobs")]

    importing = ("import", kind, getattr(old_homes, kind)(tmp_path / "old"), "--owner", "telegram:1001")
    run(home, *importing)
    whole = stored()
    assert run(home, "people", "erase", person, "--yes").status == 0
    erased = stored()
    assert f"all that is {person}'s" in run(home, *importing, "--start-jobs").stdout
    assert stored() == erased != whole
    run(home, *importing, "--with-erased")
    assert stored() == whole


def test_a_shared_thread_is_not_put_down_to_whoever_began_it(home, tmp_path):
    move(home, "hermes", old_homes.hermes(tmp_path / "old", [("thread", "user", "[Cat] Mine", 1, 0)]))
    assert query(home, "select sender, author from messages where text like '%Mine'") == [("User", None)]
    assert query(home, "select name from accounts where user_id = '1002'") == [("Ben",)]
