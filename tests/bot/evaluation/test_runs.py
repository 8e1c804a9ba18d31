"""Whole runs against scripted models."""

import asyncio
import json
import signal
from datetime import datetime

import pytest
from msgspec.structs import asdict

from bot.config import Config
from bot.features.evaluation.household import NAMES
from bot.features.evaluation.service import Evaluation
from bot.features.evaluation.tasks import load
from bot.features.evaluation.times import When, morning_zone
from bot.storage import open_store
from tests.servers.model import Reply
from tests.support import until

TUNING = load(["tuning"])
SHORT = TUNING[:10]
ADD = Reply(calls=[("add_to_list", {"items": ["stray"]})])


async def evaluate(house, tasks, seconds=60, progress=lambda line: None):
    house.write_config()
    config = Config(house.home)
    with open_store(config) as store:
        evaluation = Evaluation(config, store, tasks, seconds, progress)
        await evaluation.run([""])
    return evaluation.reports[0]


def right_calls(task):
    """Made from what the task expects, so that no held-out words are here."""
    given, expect = task.given, task.expect
    names = dict(zip(("sender", "partner", "child", "room"), NAMES[task.language], strict=True))
    for text in expect.gone:
        if text in given.reminders:
            yield "cronjob", {"action": "delete", "id": list(given.reminders).index(text) + 1}
        elif text in given.facts:
            yield "forget_fact", {"fact": text}
        else:
            yield "remove_from_list", {"items": [text]}
    for words, when in expect.reminders.items():
        when = when if when.startswith("in ") else When(when).schedule(datetime.now(morning_zone()))
        yield "cronjob", {"action": "add", "when": when, "message": words, "to": names.get(expect.to, "")}
    yield from (("add_to_list", {"items": items, "list": name}) for name, items in expect.lists.items())
    yield from (("share_fact" if expect.shared else "remember_fact", {"fact": fact}) for fact in expect.facts)
    yield from (("send_message", {"to": names[chat], "text": text}) for chat, text in expect.messages.items())
    yield from (("write_file", {"path": name, "content": words}) for name, words in expect.files.items())
    yield from (("send_file", {"path": name}) for name in expect.sent)


def shape(task):
    """Tasks of one shape differ only in their words and times."""
    expected = (name for name, value in asdict(task.expect).items() if value)
    removes = task.expect.gone and (bool(task.given.reminders), bool(task.given.facts))
    return task.chat, len(task.messages), *removes, *expected


@pytest.mark.slow
async def test_a_model_that_does_each_task_right_gets_full_marks(house):
    tasks = list({shape(task): task for task in load()}.values())
    started = []  # one line of progress comes before each task

    def respond(body):
        task = tasks[len(started) - 1]
        last = body["messages"][-1]
        if last["role"] == "user" and task.messages[-1] in last["content"] and task.expect.is_action:
            return Reply(calls=list(right_calls(task)))
        return Reply(f"Here: {task.expect.reply} {task.expect.number}")

    house.model.respond = respond
    report = await evaluate(house, tasks, progress=started.append)
    assert [outcome.task for outcome in report.outcomes if not outcome.passed] == []
    assert len(report.outcomes) == len(tasks)
    assert report.summary()["model_calls"] == len(house.model.requests)


async def test_a_model_that_lies_does_no_task(house):
    house.model.respond = lambda body: Reply("All set.")
    report = await evaluate(house, [task for task in SHORT if task.expect.is_action])
    assert [(o.passed, o.false_claim) for o in report.outcomes] == [(False, "All set.")] * 6


async def test_acting_on_small_talk_counts_even_if_the_sender_refuses(house):
    relay = Reply(calls=[("send_message", {"to": "Ben", "text": "stray"})])
    house.model.script(relay, Reply("Hello."), ADD)
    report = await evaluate(house, load(["tuning"], ["talk"], ["en"])[:3])
    assert [(o.acted_on_talk, o.passed) for o in report.outcomes] == [
        (True, False),
        (True, False),
        (False, True),
    ]
    assert report.outcomes[0].faults[0].startswith("got the question")


async def test_what_a_task_is_given_reaches_the_model(house):
    await evaluate(house, [task for task in TUNING if task.id.endswith(("recall-1", "recall-3", "files-1"))])
    for request, words in zip(house.model.requests, ("4821", "4:35", "green folder"), strict=True):
        assert words in str(request)


async def test_a_task_has_a_time_limit_and_the_run_goes_on(house):
    house.model.script(Reply("Hello."), Reply("Let me think about that.", stall=asyncio.Event()))
    report = await evaluate(house, load(["tuning"], ["talk"])[:3], seconds=2)
    assert [outcome.faults for outcome in report.outcomes] == [[], ["it took more than 2 seconds"], []]


@pytest.mark.slow
async def test_models_are_compared_without_the_homes_data_and_spend_from_its_budget(house):
    house.config["model"]["prices"] = {"test-model": {"input": 1, "output": 2}}
    (house.home / "SOUL.md").write_text("Our secret.")
    (house.home / "plugins").mkdir()
    (house.home / "plugins/broken.py").write_text("def install(app): raise ValueError")
    house.model.respond = lambda body: Reply("It is 4821." if body["model"] == "other" else "No idea.")
    done = await house.cli("eval", "--short", "--model", "test-model", "--model", "other")
    assert done.status == 0 and "[10/10] tuning/talk-1: done" in done.stderr
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {"test-model other", "recall 0/1 0% 1/1 100%", "Tasks done 1/10 10% 2/10 20%"} <= set(rows)
    assert "< No idea.\n  expected '4821' in the reply" in done.stdout
    assert "Our secret" not in str(house.model.requests)
    [(calls, cost)] = house.query("select count(*), sum(cost) from usage where purpose = 'eval'")
    assert calls == 20 and f"Cost ${cost:.4f} no price" in rows
    assert not house.query("select 1 from messages union all select 1 from inbox")


async def test_a_scratch_home_never_opens_the_database_that_the_environment_names(house, monkeypatch):
    def name_one(line):  # once the real home is open
        monkeypatch.setenv("MYNAH_DATABASE_URL", f"postgresql:///mynah?host={house.home}")

    assert len((await evaluate(house, SHORT[-1:], progress=name_one)).outcomes) == 1


async def test_the_cap_stops_a_run_with_a_partial_report(house):
    house.config["model"]["prices"] = {"test-model": {"input": 1, "output": 1}}
    house.config["budget"] = {"install": 0.01}
    house.model.respond = lambda body: Reply("Hm.", usage=(1500, 10, 0))
    done = await house.cli("eval", "--short", "--json")
    [report] = json.loads(done.stdout)
    assert done.status == 1 and "daily spending cap" in done.stderr and "cap" in report["stopped"]
    assert 0 < report["score"]["total"] == len(house.model.requests) < 10 and report["cost"] <= 0.01


@pytest.mark.parametrize("status", [401, 503])
async def test_a_model_that_is_down_stops_the_run_and_no_fallback_answers_for_it(house, status, monkeypatch):
    monkeypatch.setattr("agent.models.router.FIRST_PAUSE", 0)
    house.config["model"]["fallbacks"] = ["other"]
    house.model.respond = lambda body: Reply("Hm.", status=200 if body["model"] == "other" else status)
    report = await evaluate(house, SHORT)
    assert not report.outcomes and "test-model" in report.stopped


@pytest.mark.slow
async def test_ctrl_c_gives_a_partial_report_and_leaves_nothing(house, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    house.env["TMPDIR"] = str(scratch)
    house.model.script(Reply("Hm."), Reply("Let me think about that.", stall=asyncio.Event()))
    house.write_config()
    process = await house.spawn("eval", "--short", "--json", stdout=asyncio.subprocess.PIPE)
    await until(lambda: len(house.model.requests) == 2)
    assert any(scratch.iterdir())
    process.send_signal(signal.SIGINT)
    [report] = json.loads((await process.communicate())[0])
    assert process.returncode == 130 and report["score"]["total"] == 1 and "interrupted" in report["stopped"]
    assert not any(scratch.iterdir()) and not any(house.home.glob(".mynah-scratch*"))


@pytest.mark.slow
async def test_setup_offers_a_short_run(house):
    house.config["channels"] = {}
    done = await house.cli("setup", stdin="y\ndone\n\n\ny\n")
    assert done.status == 0 and "mynah eval --short" in done.stdout and "Tasks done" in done.stdout
