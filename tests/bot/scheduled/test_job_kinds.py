import json

import pytest

from bot.features.jobs import service
from memory.identity import personal
from tests.bot.removal.helpers import erase
from tests.bot.scheduled.helpers import fall_due, history

PLUGIN = """
from msgspec import Struct

from bot.features.jobs.service import JobKind, JobKinds


class Options(Struct):
    name: str
    times: int = 1


async def cheer(occurrence):
    return f"Go, {occurrence.options.name}! " * occurrence.options.times


def install(app):
    kind = JobKind("cheer", cheer, Options, label="Cheer", instant=True, on_delete=lambda db, job: "Hush.")
    app.get(JobKinds).add(kind)
"""
ADD = ("jobs", "add", "--schedule", "every 1d", "--to", "telegram:1002")


@pytest.fixture
def plugin(house):
    path = house.home / "plugins" / "cheer.py"
    path.parent.mkdir()
    path.write_text(PLUGIN)
    return path


async def add_for(app, house, person, **options):
    """As a plugin's own command would."""
    await house.ask(person, "/jobs")
    ((scope, address),) = house.query("select scope, address from inbox order by id desc limit 1")

    def add(db):
        kind = app.get(service.JobKinds).named("cheer")
        actor = app.access.principal(db, scope, scope)
        return service.add(
            db, actor, kind, schedule="every 1d", origin=address, address=address, options=options
        )

    return await app.store.write(add)


async def test_a_plugins_kind_is_added_shown_run_and_deleted(house, plugin):
    added = await house.cli(*ADD, "--kind", "cheer", "--option", "name=Ben", "--option", "times=2")
    assert added.stdout.startswith("Cheer 1 · name=Ben · times=2 · every day"), added.stderr
    (listed,) = json.loads((await house.cli("jobs", "list", "--json")).stdout)
    assert (listed["kind"], listed["options"]) == ("cheer", {"name": "Ben", "times": 2})
    async with house.app() as app:
        await house.ask("ben", "/jobs")
        await fall_due(app, 1)
        assert (await house.texts("ben"))[-1].strip() == "Go, Ben! Go, Ben!"
    assert (await house.cli("jobs", "delete", "1")).stdout == "Cheer 1 is deleted. Hush.\n"
    assert house.query("select detail from audit where action = 'job' order by id") == [
        ("add 1",),
        ("delete 1",),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (
            ["--kind", "jeer"],
            "the kind 'jeer'. There are: briefing, check, cheer, digest, events, mail, message, prompt,",
        ),
        (["--kind", "cheer"], "the key `name` is missing"),
        (["--kind", "cheer", "--option", "nam=Ben"], "did you mean `name`?"),
        (
            ["--kind", "cheer", "--option", "name=Ben", "--option", "times=often"],
            "cheer.times: Expected `int`",
        ),
        (["--kind", "cheer", "--option", "name"], "KEY=VALUE"),
        (["--message", "tea", "--option", "name=Ben"], "takes no options"),
        (["--kind", "notice", "--message", "tea"], "Only Mynah itself"),
        (["--kind", "digest"], "goes to the chat that it sums up"),
    ],
)
async def test_a_wrong_kind_or_option_is_refused_with_its_cause(house, plugin, arguments, error):
    assert error in (await house.cli(*ADD, *arguments)).stderr
    assert house.query("select 1 from jobs") == []


async def test_a_review_needs_a_reviewer(house):
    async with house.app(lambda app: app.provide(service.Reviewer, None)):
        assert "teams feature is not installed" in await house.ask("ben", "/jobs review 1 person")


async def test_a_job_whose_plugin_is_gone_is_listed_fails_clearly_and_can_be_deleted(house, plugin):
    async with house.app() as app:
        await add_for(app, house, "ben", name="Ben")
    plugin.unlink()
    async with house.app() as app:
        assert "Cheer 1 · name=Ben" in await house.ask("ben", "/jobs")
        await fall_due(app, 1)
        assert history(app, 1) == [("failed", "delivered")]
        assert "No feature or plugin offers jobs of the kind 'cheer'" in (await house.texts("ben"))[-1]
        assert await house.ask("ben", "/jobs delete 1") == "Cheer 1 is deleted."
    assert house.query("select 1 from audit where action = 'job'") == []


async def test_an_options_words_are_exported_forgotten_and_erased(house, plugin):
    secret = "the safe opens with quokka 7731"
    async with house.app() as app:
        await house.ask("ben", f"/remember {secret}")
        job = await add_for(app, house, "ben", name=f"Ben, {secret}")
        exported = await app.store.read(lambda db: dict(personal.rows_of(db, [job.scope])))
        assert secret in str(exported["jobs"])
        assert "job" in await house.ask("ben", "/forget 1")
        await house.ask("ben", "/forget also 1")
        assert "quokka" not in str(house.query("select options from jobs"))
        await add_for(app, house, "ben", name="Benny")
        await erase(house, "ben")
    assert house.query("select 1 from jobs") == []
