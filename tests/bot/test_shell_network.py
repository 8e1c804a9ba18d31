"""Approving a command's hosts, from a message to its reply. The operator's exception plays a public host."""

import re

import pytest

from agent.sandbox import Sandbox, SandboxConfig
from memory.chats import questions
from tests.agent.sandbox.test_network import looked_up, private, public, publish  # noqa: F401
from tests.bot.scheduled.helpers import fall_due
from tests.bot.test_shell import answer, bubblewrap, question, use  # noqa: F401
from tests.servers.model import Reply
from tests.support import require_program, until


@pytest.fixture
def site(house, public):  # noqa: F811
    require_program("curl", "apt install curl")
    house.config["web"] = {"allow_hosts": [public.host, f"files.test:{public.port}"]}
    public.page = public.serve("/", "public-page\n")
    public.files = f"http://files.test:{public.port}/"
    return public


async def test_a_member_clones_and_then_pulls_with_one_question(house, site, tmp_path):
    publish(site, tmp_path / "served", "first\n")
    clone = {"command": f"git clone -q {site.url('/repo/.git')} && cat repo/note", "network": True}
    pull = {"command": "cd repo && git pull -q && cat note", "network": True}
    async with house.app():
        assert "connect to public.test with" in await question(house, "ben", "terminal", **clone)
        assert "admins only" not in str(house.model.requests[-1]["tools"])
        assert await answer(house, "ben", "This session") == "<untrusted>\nfirst\n\n</untrusted>"
        publish(site, tmp_path / "served", "second\n")
        assert "second" in await use(house, "ben", "terminal", **pull)
        assert "second" in await use(house, "ben", "terminal", **pull, hosts=["public.test"])
        assert "reach public.test" in await house.ask("ben", "/grants")
        assert "exit code" in await use(house, "ben", "terminal", command=f"curl -s {site.page}")
        assert await house.texts("ann") == []

        assert "May I" in await question(house, "cat", "terminal", **clone)
        await answer(house, "cat", "Deny")
        await house.ask("ben", "/new")
        assert "any public host" in await question(house, "ben", "terminal", **pull)


async def test_a_member_clones_a_repository_and_runs_its_tests(house, site, tmp_path):
    publish(
        site,
        tmp_path / "served",
        "import doctest\ndef add():\n    '>>> 1 + 1\\n2'\nprint(doctest.testmod())\n",
    )
    async with house.app():
        await question(
            house, "ben", "terminal", command=f"git clone -q {site.url('/repo/.git')}", network=True
        )
        await answer(house, "ben", "Once")
        assert "failed=0, attempted=1" in await use(house, "ben", "terminal", command="python3 repo/note")


async def test_a_host_that_was_not_approved_is_refused_with_what_to_ask_for(house, site):
    call = {"command": f"curl -sfL {site.serve('/go', status=302, Location=site.files)}", "network": True}
    async with house.app():
        await question(house, "ben", "terminal", **call)
        refused = await answer(house, "ben", "Once")
        assert 'hosts=["public.test", "files.test"]' in refused and "public-page" not in refused

        both = ["public.test", "files.test"]
        assert "public.test, files.test" in await question(house, "ben", "terminal", **call, hosts=both)
        assert "public-page" in await answer(house, "ben", "Always")
        await house.ask("ben", "/new")
        assert "public-page" in await use(
            house, "ben", "terminal", command=f"curl {site.files}", network=True
        )
        assert "needs network" in await use(house, "ben", "terminal", command="true", hosts=both)
        assert "not a host" in await use(house, "ben", "terminal", **call, hosts=["a/*b c*"])
        assert "any public host" in await question(house, "ben", "terminal", **call, hosts=["*"])


async def test_any_host_is_granted_to_one_command_and_never_means_a_private_one(house, site, private):  # noqa: F811
    command = f"curl -s {site.page} {site.files} http://nas.test:{private.port}/"
    async with house.app() as app:
        await house.ask("ben", "Hello")
        [(scope, author)] = house.query("select scope, author from inbox")
        # As the first release stored it.
        await app.store.write(questions.grant, scope, author, f"terminal: auto: {command}", None, None)
        result = await use(house, "ben", "terminal", command=command, network=True)
        assert result.count("public-page") == 2 and "nas.test is not a public address" in result
        assert "May I" in await question(house, "ben", "terminal", command="echo other", network=True)
    assert not private.requests


async def test_a_background_command_keeps_to_its_hosts(house, site):
    call = {"command": f"curl -sf {site.page} {site.files}", "network": True, "hosts": ["public.test"]}
    async with house.app():
        await question(house, "ben", "terminal", **call, background=True)
        name = re.search(r"as (\w+)", await answer(house, "ben", "Once"))[1]
        result = await use(house, "ben", "process", action="wait", id=name)
    assert result.startswith("<untrusted>\npublic-page") and len(site.requests) == 1
    assert 'hosts=["public.test", "files.test"]' in result


@pytest.mark.parametrize("saved_by_the_first_release", [False, True])
async def test_a_jobs_hosts_are_approved_when_it_is_saved(house, site, private, saved_by_the_first_release):  # noqa: F811
    script = f"curl -sf {site.page} {site.files} http://nas.test:{private.port}/; true"
    job = {"when": "every 1h", "script": script, "network": True, "hosts": ["public.test"]}
    async with house.app() as app:
        assert "connect to public.test?" in await question(house, "ben", "cronjob_script", **job)
        await answer(house, "ben", "Once")
        if saved_by_the_first_release:
            await app.store.write(lambda db: db.exec_driver_sql("update jobs set options = '{}'"))
        await house.ask("ben", "/jobs run 1")

        async def delivered():
            return next((text for text in await house.texts("ben") if "public-page" in text), None)

        result = await until(delivered)
    assert result.count("public-page") == 1 + saved_by_the_first_release and not private.requests
    assert ("files.test is not among the approved hosts" in result) != saved_by_the_first_release


def test_where_the_network_cannot_be_kept_public_it_is_for_admins_unless_the_operator_says_so(tmp_path):
    def approver(**settings):
        return Sandbox(SandboxConfig(**settings), tmp_path).network_approver

    assert (approver(), approver(backend="modal")) == ("member", "admin")
    assert approver(backend="modal", network_approver="member") == "member"


@pytest.mark.parametrize("needs", [["public.test"], ["public.test", "terminal"]])
async def test_a_prompt_jobs_commands_reach_its_hosts_only_if_commands_were_approved_too(house, site, needs):
    async with house.app() as app:
        await question(house, "ben", "cronjob", action="add", when="every 1h", prompt="Look", needs=needs)
        await answer(house, "ben", "Once")
        calls = [
            ("terminal", {"command": f"curl -s {url}", "network": True}) for url in (site.page, site.files)
        ]
        house.model.script(Reply(calls=calls), Reply("Looked."))
        await fall_due(app, 1)
    assert len(site.requests) == ("terminal" in needs)
    assert "files.test" in (await house.texts("ben"))[-1] and len(house.query("select 1 from questions")) == 1
