import asyncio
import json
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing

import pytest

from tests.bot.operations.helpers import run, run_beside
from tests.servers.model import Reply
from tests.servers.telegram import TOKEN
from tests.support import until


async def findings(house):
    house.write_config()
    done = await house.cli("doctor", "--json")
    found = json.loads(done.stdout)
    assert all(one["fix"] for one in found if one["state"] != "ok") and TOKEN not in done.stdout + done.stderr
    return done.status, {one["check"]: one["detail"] for one in found if one["state"] == "fault"}


async def test_the_doctor_passes_a_sound_home_and_names_each_fault_of_a_sick_one(house):
    house.home.chmod(0o700)
    house.config["sandbox"] = {"backend": "host"}
    assert await findings(house) == (0, {})

    house.home.chmod(0o755)
    house.config["channels"]["telegram"]["token"] = "1:revoked"
    house.config["model"]["fallbacks"] = ["spare"]
    house.model.respond = lambda body: Reply("OK") if body["model"] == "spare" else Reply(status=401)
    house.config["sandbox"] = {"backend": "nonesuch"}
    house.config["heartbeat"] = {"min_free_mb": 10**12}
    with closing(sqlite3.connect(house.home / "mynah.db")) as db:
        [(page,)] = db.execute("select rootpage from sqlite_master where name = 'todos'")
    with (house.home / "mynah.db").open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xff" * 4096)
    status, faults = await findings(house)
    assert status == 1 and set(faults) == {"config", "telegram", "model", "sandbox", "disk", "database"}
    assert "test-model" in faults["model"] and "damaged" in faults["database"]

    house.config["chat"]["bussy"] = "queue"
    assert "did you mean `busy`" in (await findings(house))[1]["config"]


@pytest.mark.slow
async def test_status_shows_each_channel_of_another_process_and_systemd_is_fed(house):
    house.config["channels"]["old"] = house.platform.settings() | {"type": "telegram", "token": "1:revoked"}

    async def status():
        return json.loads((await run_beside(house.home, "status", "--json")).stdout)

    async def settled():
        now = await status()
        faults = {channel["name"]: channel["fault"] for channel in now["channels"]}
        return now["serving"] and not faults["telegram"] and "token" in faults["old"] and now

    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{short}/notify")
        systemd.setblocking(False)
        house.env |= {"NOTIFY_SOCKET": f"{short}/notify", "WATCHDOG_USEC": "400000"}
        async with house.serve():
            heard = [await asyncio.get_running_loop().sock_recv(systemd, 100) for _ in range(3)]
            assert heard == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            now = await until(settled)
            assert (now["pid"], now["healthy"], now["model"]) == (house.process.pid, False, "test-model")
            shown = await run_beside(house.home, "status")
            assert shown.status == 1 and "telegram  receiving" in shown.stdout and "DOWN" in shown.stdout
    assert not (await status())["serving"]


async def test_why_tells_what_became_of_each_message_but_not_what_it_said(house):
    allowed, unknown = await house.room("ann", "ben"), await house.platform.room("ben")
    stall = asyncio.Event()
    house.config["chat"]["busy"] = "queue"

    async def why(*which):
        done = await run_beside(house.home, "why", "--json", *which)
        assert "secret" not in done.stdout
        return [(one["state"], one["explanation"]) for one in json.loads(done.stdout)]

    async with house.app() as app:
        app.locks.take("serve")
        await house.platform.say("ben", "secret", room=allowed)
        await house.platform.say("ben", "secret", room=unknown, mention=True)
        await house.ask("zed", "secret")
        await house.ask("ben", "secret")
        house.model.script(Reply(status=401))
        await house.ask("cat", "secret")
        failed, delivered, stranger, room, unmentioned = await why()
        assert failed[0] == "failed" and "test-model" in failed[1] and "was told" in failed[1]
        assert delivered == ("delivered", "Answered. The reply was delivered.")
        assert f"add {await house.platform.user('zed')} to `allow`" in stranger[1]
        assert f"add {unknown} to `rooms`" in room[1] and "not mentioned" in unmentioned[1]
        assert await why("ben") == [delivered] and await why(f"telegram:{unknown}") == [room]
        assert await why("3") == [stranger] and await why("telegram:999") == await why("web") == []

        answer = await house.ask("ann", "/why")
        assert all(text in answer for text in ("not mentioned", "was delivered")) and "secret" not in answer
        assert "needs the admin role" in await house.ask("ben", "/why")

        house.model.script(Reply("One moment, please.", stall=stall))
        await house.platform.say("ben", "secret one")
        await until(lambda: house.model.streaming)
        await house.platform.say("ben", "secret two")
        await until(
            lambda: len(house.query("select 1 from inbox where finished is null and address != ''")) == 2
        )
        waiting, running = await why("--limit", 2)
        assert running[0] == "running" and waiting[0] == "queued" and "behind turn" in waiting[1]
        house.platform.faults["sendmessage"] += [403, 403]
        stall.set()
        await until(house.is_quiet)
        assert "platform refused the reply" in (await why("ben"))[1][1]
    assert "not running" in (await run_beside(house.home, "why")).stderr


@pytest.mark.parametrize("listing", ["list", "pair", "rooms", "audit"])
def test_a_listing_that_waits_for_its_pager_holds_no_write_up(tmp_path, monkeypatch, listing):
    def write_meanwhile(rows, as_json):
        with closing(sqlite3.connect(tmp_path / "mynah.db", timeout=0)) as db:
            db.execute("begin immediate")

    monkeypatch.setattr("bot.features.people.cli.print_listing", write_meanwhile)
    assert run(tmp_path, "people", listing).status == 0


def test_bash_completes_subcommands(tmp_path):
    script = run(tmp_path, "completion", "bash").stdout
    (tmp_path / "mynah").write_text(f'#!/bin/sh\nexec {sys.executable} -m bot "$@"\n')
    (tmp_path / "mynah").chmod(0o755)
    typed = (
        f'COMP_WORDS=(mynah doc); COMP_CWORD=1; _mynah_completion {tmp_path}/mynah; echo "${{COMPREPLY[@]}}"'
    )
    assert subprocess.check_output(["bash", "-c", f"{script}\n{typed}"], text=True) == "doctor\n"
