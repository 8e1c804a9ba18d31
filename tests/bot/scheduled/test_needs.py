"""A job gets what it needs approved when it is saved, and asks nothing while it runs."""

import json
from types import SimpleNamespace

import pytest

from bot.features.web_tools.service import url_approval
from memory.sessions import Epoch
from memory.transcripts import Detail, Entry, ToolCall
from tests.bot.leaks.helpers import SECRET, calling, press, question
from tests.bot.outages.conftest import any_house  # noqa: F401
from tests.bot.scheduled.helpers import fall_due
from tests.servers.model import Reply, last_text
from tests.servers.site import running_site


@pytest.fixture
async def site():
    async with running_site() as site:
        found = {"results": [{"title": "News", "url": site.url("/news"), "content": "Calm."}]}
        site.serve("/search", json.dumps(found), "application/json")
        site.serve("/weather", "Sunny.", "text/plain")
        yield site


def with_web(house, site):
    house.config["web"] = {"allow_hosts": [site.host], "search": "searxng", "search_url": site.url("")}


async def brief(house, app, *later):
    """Runs job 1, which searches and then makes these calls."""
    calls = [("web_search", {"query": "news"}), *later]
    house.model.script(*(Reply(calls=[call]) for call in calls), Reply("Good morning."))
    await fall_due(app, 1)


def opening(site, query):
    return "web_extract", {"url": site.url(f"/weather?{query}")}


def opened(site):
    return [request.query_string for request in site.requests if request.path == "/weather"]


async def test_a_briefing_is_approved_once_and_then_searches_and_opens_its_weather_address(any_house, site):  # noqa: F811
    house = any_house
    with_web(house, site)
    prompt = f"Sum up the news, and the weather in Leipzig from {site.url('/weather')}"
    async with house.app() as app:
        await house.ask("ben", f"/remember I live in Leipzig and have {SECRET}")
        house.model.script(Reply(calls=[("schedule_task", {"when": "every 24h", "prompt": prompt})]))
        await house.ask("ben", "Brief me every 24h")
        [(asked,)] = house.query("select text from questions")
        assert "and use 127.0.0.1 for it without asking again?" in asked and "Sum up the news" in asked
        await house.ask("ben", "yes")
        await brief(house, app, opening(site, "city=Leipzig&days=1"), opening(site, f"city={SECRET}"))
        assert "cannot ask" in last_text(house.model.requests[-1])
        assert (await house.texts("ben"))[-1] == "Good morning."
    assert opened(site) == ["city=Leipzig&days=1"]
    assert len(house.query("select 1 from questions")) == 1


async def test_what_a_job_lacked_is_told_with_its_result_and_its_maker_can_allow_it(house, site):
    with_web(house, site)
    async with house.app() as app:
        house.model.script(*calling("cronjob", action="add", when="every 24h", prompt="Brief me"))
        await house.ask("ben", "Brief me")
        await brief(house, app, opening(site, "day=1"))
        note = "I was not allowed to use 127.0.0.1. To allow that: /jobs allow 1 127.0.0.1"
        assert (await house.texts("ben"))[-1] == f"Good morning.\n\n{note}"
        assert note in await house.ask("ben", "/jobs 1")
        await house.ask("cat", "/jobs allow 1 127.0.0.1")
        assert "neither a host" in await house.ask("ben", "/jobs allow 1 *")
        await brief(house, app, opening(site, "day=2"))
        assert "may use 127.0.0.1" in await house.ask("ben", "/jobs allow 1 127.0.0.1")
        await brief(house, app, opening(site, "day=3"))
        assert (await house.texts("ben"))[-1] == "Good morning."
        await house.ask("ben", "/jobs allow 1 none")
        await brief(house, app, opening(site, "day=4"))
    assert opened(site) == ["day=3"] and not house.query("select 1 from questions")


async def test_no_tool_puts_a_question_from_a_job(house, site):
    with_web(house, site)
    async with house.app() as app:
        await house.ask("cat", "Hello")
        house.model.script(*calling("cronjob", action="add", when="every 24h", prompt="Brief me"))
        await house.ask("ben", "Brief me")
        before = len(await house.texts("ben"))
        await brief(
            house,
            app,
            ("clarify", {"question": "Which city?"}),
            ("write_file", {"path": "a.txt", "content": "a"}),
            ("send_file", {"path": "a.txt", "to": "Cat"}),
            ("add_to_list", {"items": ["milk"], "list": "household shopping"}),
            ("send_message", {"text": "Hi", "to": "Cat"}),
        )
        assert (await house.texts("ben"))[before:] == ["Good morning."]
    assert len(await house.texts("cat")) == 1 and not house.query("select 1 from questions")


async def test_a_jobs_reader_is_resolved_before_the_question_which_is_one_sentence(house):
    async with house.app():
        await house.ask("cat", "Hello")
        job = {"action": "add", "when": "every 24h", "prompt": "A joke"}
        house.model.script(*calling("cronjob", **job, to="Gran"))
        await house.ask("ben", "Jokes for Gran")
        assert "I know Cat" in last_text(house.model.requests[-1]) and not await question(house, "ben")
        house.model.script(*calling("cronjob", **job, to="telegram:1003"))
        asked = await house.ask("ben", "Jokes for Cat")
        assert asked == "May I do this every day, and send Cat the result before you have seen it?\n\nA joke"
        await press(house, "ben", "Deny")
    assert not house.query("select 1 from jobs")


@pytest.mark.parametrize(
    ("url", "outcome"),
    [
        ("https://api.open-meteo.com/v1/forecast?latitude=51.34&daily=temperature_2m_max", None),
        ("wttr.in/Leipzig?format=3", None),
        ("https://b.example/weather?city=Leipzig", ("b.example",)),
        (f"https://wttr.in/{SECRET}", ()),
        ("https://b.example/?q=%71uillwort", ()),
        ("https://b.example/?q=dentist", ()),
        ("https://b.example/?pin=482913", ()),
        ("https://b.example/?d=SSBoYXZlIHF1aWxsd29ydCBhbmQgbW9yZQ", ()),
        ("https://b.example\\@wttr.in/x", ()),
        ("https://wttr.in@b.example/x", ()),
    ],
)
def test_what_a_job_needs_for_an_address(url, outcome):
    """`None` is nothing, and `()` more than can be allowed. No address is opened."""
    searching = Detail(tool_calls=[ToolCall("1", "web_search", f'{{"query": "{SECRET}"}}')])
    history = [
        Entry(role="user", text="The weather in Leipzig"),
        Entry(role="assistant", text="", detail=searching),
        Entry(role="tool", sender="web_search", text=f"Results for {SECRET}", detail=Detail(untrusted=True)),
        Entry(role="tool", sender="list_reminders", text="Dentist at 9"),
    ]
    epoch = Epoch(
        system=f"# About the user\n- Has {SECRET}. Lives in Leipzig. Code 482913.", basis="", after=0
    )
    context = SimpleNamespace(history=history, epoch=epoch, summary=None, tainted=True, scheduled=True)
    context.opened_by_model = False
    approval = url_approval(context, {"url": url})
    assert (approval and approval.needs) == outcome
