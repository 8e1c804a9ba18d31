import psutil
import pytest

from agent import processes
from agent.web.fetch import Download
from agent.web.reader import DocumentReader


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(processes, "STALL_SECONDS", 0.5)


async def test_a_program_that_hangs_is_run_once_more(tmp_path):
    hangs_once = """
import pathlib, sys, time
mark = pathlib.Path(sys.argv[1])
if not mark.exists():
    mark.touch()
    time.sleep(1000)
print(sys.stdin.read().upper(), end="")
"""
    assert await processes.run_python("It", "-c", hangs_once, tmp_path / "mark", given=b"hi") == b"HI"
    assert await processes.run_python("It", "-c", "import time; time.sleep(1000)") is None
    assert await processes.run_python("It", "-c", "raise SystemExit(1)") is None


async def test_a_slow_program_is_left_to_finish():
    slow = "import time\nwhile time.process_time() < 1.2: pass\nprint('done')"
    assert await processes.run_python("It", "-c", slow) == b"done\n"


@pytest.mark.parametrize("harm", ["kill", "suspend"])
async def test_a_document_is_read_although_its_reader_hung_or_died(harm):
    reader, note = DocumentReader(), Download("http://a.test/", "text/plain", None, b"a note")
    try:
        await reader.text(note, 60)
        [child] = [psutil.Process(child.pid) for child in reader._idle]
        getattr(child, harm)()
        assert await reader.text(note, 60) == "a note"
        assert not child.is_running()
    finally:
        await reader.close()
