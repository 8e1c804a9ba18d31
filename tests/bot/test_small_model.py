"""The real built-in model, through the real gateway."""

import pytest

from agent.models.local.chat import GRANITE
from bot.features.evaluation.tasks import load
from bot.features.small_model import training
from bot.features.small_model.head import ACTIONS
from tests.bot.evaluation.test_runs import evaluate
from tests.local_models import require_model
from tests.servers.radicale import document
from tests.servers.site import running_site


@pytest.fixture
async def keyless(house):
    await require_model(GRANITE)
    house.config["model"] = {"name": f"local/{GRANITE}"}
    return house


@pytest.mark.slow
async def test_it_does_everyday_tasks_with_one_call_each_and_leaves_talk_alone(keyless):
    wanted = ("reminders-1", "reminders-2", "changes-1", "lists-1", "lists-4", "facts-1", "talk-5")
    tasks = [task for task in load(["tuning"]) if task.id.removeprefix("tuning/") in wanted]
    report = await evaluate(keyless, tasks, seconds=120)
    assert [(o.task, o.faults, o.false_claim) for o in report.outcomes if not o.passed] == []
    assert report.summary()["model_calls"] == len(wanted) + 1  # talk is read, and then answered


@pytest.mark.slow
async def test_what_it_cannot_do_is_refused_and_nothing_is_stored(keyless):
    async with keyless.app():
        assert "I cannot do that" in await keyless.ask("ben", "Please dim the lights in the bedroom")
    assert not keyless.query("select 1 from jobs union all select 1 from facts")


@pytest.mark.slow
async def test_a_question_about_a_connected_calendar_is_not_answered_from_the_reminders(keyless):
    keyless.config["web"] = {"allow_hosts": ["127.0.0.1"]}
    async with running_site() as site, keyless.app():
        await keyless.ask("ben", f"/connect calendar {site.serve('/a.ics', document())}")
        assert "these can: /calendar" in await keyless.ask("ben", "What's on my calendar tomorrow?")
        assert "✅ Reminder" in await keyless.ask("ben", "Remind me in 2 hours to buy a calendar")


@pytest.mark.slow
async def test_warming_calls_only_a_local_model_and_leaves_no_trace_in_the_chat(keyless):
    assert (await keyless.cli("chat", stdin="/warm\n")).stdout.strip() == ""
    assert not keyless.query("select 1 from messages")
    assert keyless.query("select count(*) from usage") == [(1,)]
    keyless.config["model"] = keyless.model.settings()
    assert (await keyless.cli("chat", stdin="/warm\n")).status == 0
    assert not keyless.model.requests


def test_the_examples_cover_each_action_and_hold_no_task_of_the_evaluation():
    examples = list(training.examples())
    assert {example.action for example in examples} == set(ACTIONS)
    tasks = {message.casefold().strip(".!?") for task in load() for message in task.messages}
    assert sum(example.text.casefold().strip(".!?") in tasks for example in examples) == 0
