"""A new operator's first hour on a platform, with real processes."""

import asyncio
import re
import tomllib
from contextlib import closing

import pytest

from adapters.registry import BUILT_IN, built_in
from bot.config import variable_for
from memory.ledger import REPEAT_NOTE
from tests.adapters.stage import Stage, choose
from tests.harness import House
from tests.servers.channels import OTHERS, server_of
from tests.servers.model import Reply
from tests.support import slow_after_first, until

PLUGIN = '''
from agent.tools.base import Approval, tool

def install(app):
    @tool("write", approval=lambda *_: Approval("front door", "May I unlock it?", "unlock"))
    async def unlock(context):
        """Unlocks the door."""
        (app.home / "unlocked").touch()
        return "Unlocked."

    app.agent.toolbox.add(unlock)
'''
STORY = " ".join(f"word{number}" for number in range(40))


async def set_up(house):
    """Returns what it printed. Its variables are not kept, since a service would not have them."""
    server, usual = house.platform, house.env
    house.env = usual | {
        variable_for(server.name, key): str(value) for key, value in server.settings().items()
    }
    flags = ["--unattended", "--model", "test-model", "--base-url", house.model.url, "--channel", server.name]
    if built_in(server.name).setup.admin_example:
        flags += ["--admin", f"{server.name}:{await server.user('ann')}"]
    done = await house.cli("setup", *flags, "--timezone", "Europe/Berlin", keep_config=True)
    assert done.status == 0, done
    house.env = usual
    house.config = tomllib.loads((house.home / "config.toml").read_text()) | {"memory": {"embedder": "none"}}
    return done.stdout


@pytest.mark.parametrize("platform", slow_after_first(OTHERS or ["telegram"]))
async def test_from_set_up_to_a_crash(tmp_path, model, platform):
    async with server_of(platform)() as server:
        with closing(House(tmp_path / "home", model, server)) as house:
            printed = await set_up(house)
            (house.home / "plugins").mkdir()
            (house.home / "plugins/door.py").write_text(PLUGIN)
            async with house.serve():
                await until(lambda: "is receiving" in house.log)
                await server.until_reachable()
                for claim in re.findall(r"/claim \w+", printed)[:1]:
                    assert "now my admin" in await house.ask("ann", claim)
                stage = Stage(house)
                for step in (pairing, reply, files, approval, reminder, crash):
                    await step(stage, house, server)
            assert server.violations == [] and "Traceback" not in house.log


async def pairing(stage, house, server):
    admin = await stage.watch("ann")
    await server.say("ben", question := stage.question("Not for strangers."))
    await choose(server, "ann", admin.chat, await admin.offered("Admit as member"), "Admit as member")
    await until(lambda: house.query("select 1 from accounts where role = 'member'"))
    assert not stage.requests(question)


async def reply(stage, house, server):
    ben, stall = await stage.watch("ben"), asyncio.Event()
    await server.say("ben", question := stage.question(f"**Once** {STORY}", stall=stall))
    await ben.begun(question, "Once")
    stall.set()
    assert await ben.texts("word39") == [f"Once {STORY}"]


async def files(stage, house, server):
    ben = await stage.watch("ben")
    house.model.script(
        Reply(calls=[("write_file", {"path": "plan.txt", "content": "bake a pie"})]),
        Reply(calls=[("send_file", {"path": "plan.txt"})]),
        Reply("There you are."),
    )
    calls = len(house.model.requests)
    await server.say("ben", "Plan it", file=("notes.txt", b"buy plums"))
    sent = [shown.files for shown in await ben.settled("There you are.") if shown.files]
    assert sent == [{"plan.txt": b"bake a pie"}] and "buy plums" in str(house.model.requests[calls])


async def approval(stage, house, server):
    ben = await stage.watch("ben")
    house.model.script(Reply(calls=[("unlock", {})]), Reply("It is open."))
    await server.say("ben", "Open the door")
    question = await ben.offered("Once")
    assert not (house.home / "unlocked").exists()
    await choose(server, "ben", ben.chat, question, "Once")
    await ben.settled("It is open.")
    assert (house.home / "unlocked").exists()


async def reminder(stage, house, server):
    ben = await stage.watch("ben")
    await server.command("ben", "/remind in 1 second water the beans")
    due = await ben.offered("Done")
    assert "water the beans" in due.text
    await choose(server, "ben", ben.chat, due, "Done")
    await ben.settled("is done")


async def crash(stage, house, server):
    ben, stall = await stage.watch("ben"), asyncio.Event()
    await server.say("ben", question := stage.question(f"Cut {STORY}", stall=stall))
    await ben.begun(question, "Cut")
    await house.kill()
    stall.set()
    await house.start()
    whole = [text for text in await ben.texts("word39") if "word39" in text]
    assert whole == [f"Cut {STORY}"] or (server.may_repeat and whole == [f"Cut {STORY}\n\n{REPEAT_NOTE}"])


async def test_an_install_loads_no_code_of_the_platforms_that_it_does_not_use(house):
    (house.home / "plugins").mkdir()
    (house.home / "plugins/loaded.py").write_text(
        "import sys\n"
        "async def loaded(call): return str((call.app.home / 'loaded').write_text(' '.join(sys.modules)))\n"
        "def install(app): app.commands.add('loaded', 'For tests', loaded)"
    )
    async with house.serve():
        await house.ask("ann", "Hello")
        await house.ask("ann", "/loaded")
    loaded = set((house.home / "loaded").read_text().split())
    assert [name for name in BUILT_IN if f"adapters.{name}" in loaded] == ["telegram"]
    extras = [extra for name in BUILT_IN if (extra := built_in(name).extra)]
    assert not loaded & {module for extra in extras for module in extra.modules}
    assert not loaded & {"imapclient", "smtplib", "aiosmtplib"}
