"""Charts and documents, made by the real libraries in a real sandbox."""

import asyncio
import io
import zipfile

import pytest
from PIL import Image

from tests.bot.removal.helpers import last_prompt
from tests.servers.model import Reply, messages_of, text_of
from tests.workbench import require_workbench

pytestmark = pytest.mark.timeout(600)  # the first one may install it
STATEMENT = "Empfänger;Betrag\r\nBäckerei Müller;-12,50\r\n=1+1;-3,00\r\nBäckerei Müller;-7,50\r\n".encode(
    "cp1252"
)
ANALYSIS = """
import glob, warnings, pandas, matplotlib.pyplot as plot
warnings.simplefilter("error", UserWarning)  # as for a letter that no font has
[path] = glob.glob("**/*.txt", recursive=True)
sums = pandas.read_csv(path, sep=";", decimal=",").groupby("Empfänger").Betrag.sum()
sums.plot.barh(title="支出 ししゅつ Расходы, $5 to $_{")
plot.savefig("spending.png")
sums.to_excel("spending.xlsx", engine="xlsxwriter", engine_kwargs={"options": {"strings_to_formulas": False}})
sums.sum()
"""
DOCUMENTS = """
import os, docx, fpdf, pptx
docx.Document().save("a.docx"), pptx.Presentation().save("a.pptx")
pdf = fpdf.FPDF()
pdf.add_font("text", fname=os.environ["FONTS"] + "/NotoSansCJK.otf")
pdf.add_page(), pdf.set_font("text"), pdf.write(text="购物清单"), pdf.output("a.pdf")
print(sorted(name for name in os.listdir() if name.startswith("a.")))
open(docx.__file__, "a")
"""


@pytest.fixture
async def equipped(house, monkeypatch):
    monkeypatch.setenv("MYNAH_WORKBENCH", str(await asyncio.to_thread(require_workbench)))
    return house


def running(code):
    return Reply(calls=[("use_tool", {"name": "execute_code", "arguments": {"code": code}})])


def results(house):
    return [text_of(one) for one in messages_of(house.model.requests[-1]) if one["role"] == "tool"]


async def test_a_member_sends_a_bank_statement_and_gets_a_chart_and_a_workbook(equipped):
    house = equipped
    sending = [
        ("use_tool", {"name": "send_file", "arguments": {"path": f"spending.{kind}"}})
        for kind in ("png", "xlsx")
    ]
    house.model.script(running(ANALYSIS), Reply(calls=sending), Reply("You spent 23.00."))
    async with house.app():
        await house.ask("ben", "Chart this, and give me a workbook", file=("konto.csv", STATEMENT))
    assert "-23.0" in results(house)[0] and "pandas, matplotlib" in last_prompt(house).partition("; no")[0]
    shown = await house.platform.shown(await house.platform.direct_chat("ben"))
    chart, workbook = (data for one in shown for data in one.files.values())
    assert Image.open(io.BytesIO(chart)).width > 600
    with zipfile.ZipFile(io.BytesIO(workbook)) as parts:
        assert "Bäckerei Müller" in parts.read("xl/sharedStrings.xml").decode()
        assert b"<f>" not in parts.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("backend", ["auto", "sandlock"])
async def test_documents_are_written_and_the_libraries_cannot_be_changed(equipped, backend):
    house = equipped
    house.config["sandbox"] = {"backend": backend}
    house.model.script(running(DOCUMENTS), Reply("Here they are."))
    async with house.app():
        await house.ask("ben", "Go on")
    [result] = results(house)
    if "No sandbox works here" in result:
        pytest.skip(result)
    assert "['a.docx', 'a.pdf', 'a.pptx']" in result
    assert "Read-only file system" in result or "Permission denied" in result


async def test_a_backend_on_another_machine_is_refused(house):
    house.config["sandbox"] = {"backend": "ssh", "ssh_host": "nobody@localhost"}
    done = await house.cli("sandbox", "install")
    assert done.status == 1 and "runs elsewhere" in done.stderr
