"""Stated limits, tried at and just past each, and inputs that tempt a parser into runaway work."""

import io
import json
import subprocess
import sys
import zipfile

import pytest
from PIL import Image

from adapters.markdown import parse
from agent.models.config import BudgetConfig
from agent.sandbox.danger import Danger, judge
from agent.web.fetch import Download, WebError
from agent.web.reader import DocumentReader
from bot.config import Config
from bot.errors import ConfigError
from bot.features.heartbeat import checklist
from bot.features.media import images
from bot.features.media.config import MediaError
from bot.features.skills import format as skill_format
from memory.chats import imports
from memory.errors import Refusal
from memory.knowledge.skills import Content
from memory.search.query import Query
from tests.support import ROOT


def saved(path, text):
    path.write_text(text)
    return path


def import_line(folder, **fields):
    line = json.dumps({"id": 1, "sender": "Ann", "time": 1, "text": ""} | fields)
    return list(imports.read_json_lines(saved(folder / "chats.jsonl", line)))


# By the words of its refusal: the limit, and a way to hand over something of a given size.
LIMITS = {
    "config.toml: it has more than 1,000,000": (
        10**6,
        lambda n, at: Config(saved(at / "config.toml", "#" * n).parent),
    ),
    ".env: it has more than 1,000,000": (10**6, lambda n, at: Config(saved(at / ".env", "#" * n).parent)),
    "longer than 2,000,000": (2_000_000, lambda n, at: import_line(at, text="x" * (n - 49))),
    "longer than 1,000 characters": (1000, lambda n, at: import_line(at, sender="x" * n)),
    "more than 8,000 characters of checks": (8000, lambda n, at: checklist.read(saved(at / "a.md", "x" * n))),
    "1 to 1,024 characters": (1024, lambda n, at: skill_format.check("name", Content("x" * n, "b"))),
}


@pytest.mark.parametrize("refusal", LIMITS)
def test_a_limit_can_be_reached_and_what_passes_it_is_refused_by_name(tmp_path, refusal):
    limit, attempt = LIMITS[refusal]
    attempt(limit, tmp_path)
    for size in (limit + 1, limit * 4):
        with pytest.raises((Refusal, imports.BadImport), match=refusal):
            attempt(size, tmp_path)


@pytest.mark.parametrize("escape", [r"\ud800", r"\UFFFFFFFF"])
def test_an_impossible_escape_in_a_skills_header_stays_text(escape):
    header, _ = skill_format.parse(f'---\ndescription: "{escape}"\nmore: "{"[" * 200}"\n---\n', "name")
    assert escape in header.description


def test_a_query_over_2000_characters_keeps_its_ends():
    def terms(size):
        return Query("oak".ljust(size // 2 - 1) + "elm" + "fir".rjust(size - size // 2 - 2)).terms

    assert terms(2000) == ["oak", "elm", "fir"]
    assert "elm" not in terms(2001) and terms(10**7) == ["oak", "fir"]


def test_a_command_too_long_or_too_nested_to_check_needs_consent():
    assert judge("echo ".ljust(10_000, "x")) == judge("nice " * 50 + "ls") == []
    assert judge("echo ".ljust(10_001, "x")) == judge("nice " * 1000 + "ls") == [Danger.UNREADABLE]


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a." * 1500 + "a = 1", "nested too deeply"),
        ("a = " + "1" * 5000, "digits"),
        ("[budget]\nperson = nan", "budget.person: nan is not a number"),
    ],
    ids=["lists", "tables", "digits", "nan"],
)
def test_an_outlandish_config_is_refused_by_name(tmp_path, toml, complaint):
    with pytest.raises(ConfigError, match=f"config.toml: .*{complaint}"):
        Config(saved(tmp_path / "config.toml", toml).parent).section("budget", BudgetConfig)


def test_a_deeply_nested_import_line_is_refused_by_number(tmp_path):
    with pytest.raises(imports.BadImport, match="line 1: it is nested too deeply"):
        list(imports.read_json_lines(saved(tmp_path / "chats.jsonl", '{"more":' + "[" * 1_000_000)))


def test_markdown_too_deep_or_too_hollow_to_parse_stays_as_it_is():
    assert parse(">" * 27 + " deep").text == "deep"
    for text in (">" * 29 + " deep", "|a" * 250 + "\n" + "|-" * 250 + "\nx" * 250):
        assert parse(text).text == text


def test_a_long_table_header_is_not_repeated_for_each_row():
    table = "|" + "a" * 5000 + "|b|c|\n|-|-|-|" + "\n|1|2|3|" * 500
    assert len(parse(table).text) < len(table) * 2


def test_an_image_of_more_than_80_megapixels_is_refused(tmp_path):
    Image.new("1", (10_000, 8001)).save(file := io.BytesIO(), "PNG")
    with pytest.raises(MediaError, match="more than 80 megapixels"):
        images.save_for_model(file.getvalue(), tmp_path)


@pytest.mark.parametrize(
    ("mode", "kind"), [("RGB", "JPEG"), ("CMYK", "JPEG"), ("P", "PNG"), ("RGBA", "WEBP")]
)
def test_a_large_image_is_scaled_and_still_turned_upright(tmp_path, mode, kind):
    exif = Image.Exif()
    exif[0x0112] = 6  # on its side
    Image.new(mode, (3136, 100)).save(file := io.BytesIO(), kind, exif=exif)
    with Image.open(images.save_for_model(file.getvalue(), tmp_path)) as shown:
        assert shown.size == (50, 1568) and not shown.getexif()


def workbook(cells):
    """A small file, each of whose cells is the same million characters."""
    import openpyxl

    openpyxl.Workbook().save(empty := io.BytesIO())
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    strings = '<Override PartName="/xl/sharedStrings.xml" ContentType="application/vnd.openxmlformats-'
    strings += 'officedocument.spreadsheetml.sharedStrings+xml"/></Types>'
    row = "<row>" + '<c t="s"><v>0</v></c>' * cells + "</row>"
    with zipfile.ZipFile(empty) as source:
        parts = {name: source.read(name).decode() for name in source.namelist()}
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", strings)
    parts["xl/sharedStrings.xml"] = f"<sst {space}><si><t>{'x' * 999_000}</t></si></sst>"
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet {space}><sheetData>{row}</sheetData></worksheet>"
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return Download("", "", None, file.getvalue())


async def test_a_small_document_cannot_swell_past_the_limits_on_text_and_memory():
    reader = DocumentReader()
    try:
        for cells, cause in ((21, "more than 20,000,000 characters"), (1500, "1,024 MB of memory")):
            with pytest.raises(WebError, match=cause):
                await reader.text(workbook(cells), 60)
        assert (await reader.text(workbook(20), 60)).count("x") == 20 * 999_000
    finally:
        await reader.close()


RUNAWAYS = r"""
import resource
from adapters.markdown import paginate
from agent.sandbox.danger import judge
from agent.scanner import scan
from memory.knowledge import fact_files
from memory.search.words import terms

resource.setrlimit(resource.RLIMIT_DATA, (500 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
paginate(("|a" * 250 + "\n" + "|-" * 250 + "\nx" * 250 + "\n\n") * 200, lambda page: len(page.text) < 4000)
paginate("\U0001f1e9" * 1_000_000, lambda page: len(page.text) < 500)
for opener in ("\\(", "\\[\n", "$a ", "$$\n", "\\begin{a}", "$\\frac{"):
    paginate(opener * (50_000 // len(opener)), lambda page: len(page.text) < 4000)
scan("\u0301\u0316" * 250_000)
terms("\u0301\u0316" * 250_000)
fact_files.read("---\n" + "-a:\n" * 100)
fact_files.read("*a " * 2000 + "a* " * 2000)
for word in ("eval ", "su ", "a&&", "find -exec "):
    judge(word * (9990 // len(word)) + "a")
"""


@pytest.mark.slow
def test_no_parser_runs_away():
    """The caps are far above what the work needs, and far below what a quadratic parser would."""
    subprocess.run([sys.executable, "-c", RUNAWAYS], cwd=ROOT, check=True)
