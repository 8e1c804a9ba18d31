"""Nothing reports to its maker. No library is let near the network to show that."""

import json
import subprocess
import sys

from agent import processes, telemetry
from tests.support import ROOT


async def test_a_helper_process_has_the_libraries_telemetry_off_whatever_the_operator_set(monkeypatch):
    for name in telemetry.OPT_OUTS:
        monkeypatch.setenv(name, "0")
    program = """
import os, hf_xet
from huggingface_hub import constants
print(constants.HF_HUB_DISABLE_TELEMETRY, hf_xet.XetConfig().get("telemetry.enabled"))
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert (await processes.run_python("It", "-c", program)).split() == [b"True", b"False", b"1"]


async def test_a_plugin_is_loaded_with_telemetry_off(house):
    (house.home / "plugins").mkdir()
    (house.home / "plugins/look.py").write_text(
        "import json, os\n"
        "seen = json.dumps(dict(os.environ))\n"
        "def install(app): (app.home / 'seen').write_text(seen)"
    )
    await house.cli("ask", "Hello")
    seen = json.loads((house.home / "seen").read_text())
    assert (seen["ORT_DISABLE_TELEMETRY"], seen["MEM0_TELEMETRY"], seen["DO_NOT_TRACK"]) == (
        "1",
        "false",
        "1",
    )


def test_prices_are_looked_up_without_the_network():
    program = """
import sys, threading
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(event)
sys.addaudithook(refuse)
from agent.models.catalog import look_up
assert look_up("openai", "gpt-4o")["prices"] and threading.active_count() == 1
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
