"""The feature in docs/plugins.md works as a plugin, and built in, with no other file touched."""

import re
import shutil
import subprocess
import sys
import zipfile

import httpx
import pytest

from tests.bot.web.conftest import address_of
from tests.support import ROOT, until

FILE = re.compile(r"^`([\w/]+\.(?:py|html))`(?:[^\n]+\n)+\n```\w+\n(.*?)```", re.M | re.S)


def write_example(folder):
    files = dict(FILE.findall((ROOT / "docs/plugins.md").read_text()))
    assert len(files) == 6
    for name, text in (files | {"__init__.py": ""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def as_a_plugin(house, tmp_path):
    write_example(house.home / "plugins/wishes")


def built_in(house, tmp_path):
    source = tmp_path / "source"
    for package in ("adapters", "agent", "bot", "memory", "proxies", "scheduler"):
        shutil.copytree(ROOT / package, source / package)
    house.env["PYTHONPATH"] = str(source)
    write_example(source / "bot/features/wishes")
    command = [sys.executable, "-m", "memory.migrations", "next", "wishes"]
    subprocess.run(command, cwd=source, env=house.env, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("add", [as_a_plugin, built_in])
async def test_one_folder_adds_a_table_a_command_a_job_kind_a_shell_command_and_a_page(house, tmp_path, add):
    add(house, tmp_path)
    house.config["dashboard"] = {"port": 0}

    async with house.serve():
        for wish in ("a kite", "a <b>bike</b>"):
            assert await house.ask_meanwhile("ben", f"/wish {wish}") == "Noted."
        for wish in ("socks", "tea", "a nap"):
            assert (await house.cli("ask", f"/wish {wish}")).stdout.strip() == "Noted."
        everyones = ["a kite", "a <b>bike</b>", "socks", "tea", "a nap"]
        assert (await house.cli("wishes")).stdout.splitlines() == everyones

        url = await address_of(house)
        async with httpx.AsyncClient(base_url=url, headers={"Origin": url}, trust_env=False) as http:
            link = (await house.cli("dashboard", "--no-open")).stdout.strip()
            (await http.post("/sign-in", data={"code": link})).raise_for_status()
            assert 'href="/wishes"' in (await http.get("/")).text
            assert "<p>a &lt;b&gt;bike&lt;/b&gt;</p>" in (await http.get("/wishes")).text

        job = ("--schedule", "in 1s", "--kind", "wishes", "--option", "count=2")
        assert (await house.cli("jobs", "add", *job)).stdout.startswith("Wish list 1")
        await until(lambda: "reminder done" in house.log)
        assert (await house.cli("chat")).stderr.strip() == "tea, a nap"

        await house.cli("people", "export", "telegram:1002", tmp_path / "ben.zip")
        exported = zipfile.ZipFile(tmp_path / "ben.zip").read("wishes.jsonl").decode()
        assert "a kite" in exported and "socks" not in exported
        await house.cli("people", "erase", "telegram:1002", "--yes")
        assert (await house.cli("wishes")).stdout.splitlines() == everyones[2:]
