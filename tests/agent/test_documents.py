import datetime
import io
import random
from contextlib import suppress
from email.message import EmailMessage

import openpyxl
import pptx
import pytest
import xlwt
from msoffcrypto.format.ooxml import OOXMLFile
from openpyxl.chart import BarChart
from pypdf.annotations import FreeText
from pypdf.generic import ArrayObject, NameObject, RectangleObject, TextStringObject

from agent.documents import formats, reading
from agent.documents.reading import Unreadable
from tests.sample_files import book, entries, lease, open_document, pdf, saved, strict, zipped

FORMS = pytest.mark.parametrize("form", [bytes, strict])


def read(body, media_type="application/octet-stream", pictures=0):
    return formats.read("", media_type, None, body, pictures)


def refusal(body):
    with pytest.raises(Unreadable) as caught:
        read(body)
    return str(caught.value)


@FORMS
def test_all_of_a_word_file_is_read(form):
    text = read(form(lease())).text
    for part in ("inserted", "filled in", "boxed", r"\frac{a+1}{2}", "[^1]: noted", "nested"):
        assert text.count(part) == 1, part
    for part in ("Comment (Ben): too high", "header: letterhead", "Header: on top", "Footer: below"):
        assert text.count(part) == 1, part
    assert "deleted" not in text


def workbook():
    made = openpyxl.Workbook()
    made.active.append(["a|b", "two\nlines", None, datetime.date(2024, 1, 2), 1234.567, 950, "#DIV/0!"])
    made.active["E1"].number_format = "0"
    made.active["A1"].comment = openpyxl.comments.Comment("paid", "Ben")
    made.create_sheet("Empty")
    made.create_chartsheet("Chart").add_chart(BarChart())
    hidden = made.create_sheet("Rates")
    hidden["A1"], hidden.sheet_state = "Seven pears", "hidden"
    return saved(made.save)


@FORMS
def test_a_workbook_gives_every_sheet_with_exact_values_in_their_columns(form):
    assert read(form(workbook())).text.splitlines() == [
        "## Sheet",
        r"a\|b | two lines |  | 2024-01-02 | 1234.567 | 950 | #DIV/0!",
        "## Empty",
        "## Chart",
        "## Rates",
        "Seven pears",
        "",
        "A1 (Ben): paid",
    ]


def old_workbook():
    made = xlwt.Workbook()
    made.add_sheet("开支").write(0, 0, "Seven pears")
    return saved(made.save)


def slides():
    made = pptx.Presentation()
    for title in ("The ferry", "Spare"):
        slide = made.slides.add_slide(made.slide_layouts[1])
        slide.shapes.title.text = title
    slide._element.set("show", "0")
    slide = made.slides[0]
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "grouped"
    slide.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "in a cell"
    slide.notes_slide.notes_text_frame.text = "speak up"
    return saved(made.save)


@FORMS
def test_slides_are_read_with_their_notes(form):
    text = read(form(slides())).text
    assert all(part in text for part in ("The ferry", "grouped", "in a cell", "speak up", "Spare")), text


PEARS = "<text:p>Seven pears</text:p>"
CELL = f'<table:table-cell office:value-type="string">{PEARS}</table:table-cell>'
OTHERS = {
    "xls": old_workbook,
    "odt": lambda: open_document("text", PEARS),
    "odt header": lambda: open_document("text", "<text:p>a</text:p>", "Seven pears"),
    "ods": lambda: open_document(
        "spreadsheet", f'<table:table table:name="a"><table:table-row>{CELL}</table:table-row></table:table>'
    ),
    "odp": lambda: open_document(
        "presentation",
        f"<drawing:page><drawing:frame><drawing:text-box>{PEARS}</drawing:text-box></drawing:frame></drawing:page>",
    ),
    "epub": lambda: book("Seven pears"),
    "rtf": lambda: rb"{\rtf1\ansi Seven p\'65ars\par}",
    "pdf": lambda: saved(pdf("Seven pears").write),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_a_file_is_known_by_its_content(kind):
    assert "Seven pears" in read(OTHERS[kind]()).text


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_pdf_gives_its_filled_fields_and_comments(is_listed):
    writer = pdf("Name of the child")
    field = entries(
        Subtype=NameObject("/Widget"),
        FT=NameObject("/Tx"),
        T=TextStringObject("child"),
        V=TextStringObject("王小雨"),
        Rect=RectangleObject((0, 0, 99, 20)),
    )
    added = writer.add_annotation(0, field)
    if is_listed:
        writer.root_object[NameObject("/AcroForm")] = entries(Fields=ArrayObject([added.indirect_reference]))
    writer.add_annotation(0, FreeText(text="Sign here", rect=(0, 50, 99, 70)))
    assert read(saved(writer.write)).text == "Name of the child\nField child: 王小雨\nComment: Sign here"


def test_scanned_pages_become_pictures_or_are_named():
    writer = pdf("Cover", None, None, "")
    writer.pages[2].merge_page(pdf("Scanned with a phone").pages[0])
    found = read(saved(writer.write), pictures=1)
    assert (len(found.pictures), found.unread_pages) == (1, [3])
    assert "Cover" in found.text and "[Page 3 is a picture, and is not read.]" in found.text


def test_only_a_file_that_needs_a_password_to_open_is_called_locked():
    locked, guarded = pdf("Seven pears"), pdf("Seven pears")
    locked.encrypt("pears", algorithm="AES-256")
    guarded.encrypt("", "against printing")
    assert refusal(saved(locked.write)) == reading.LOCKED
    assert read(saved(guarded.write)).text == "Seven pears"
    with_filepass = old_workbook().replace(b"\xe1\0\2\0", b"\x2f\0\2\0")  # the record that locks an XLS
    assert refusal(with_filepass) == reading.LOCKED
    manifest = (
        '<m:manifest xmlns:m="urn:oasis:names:tc:opendocument:xmlns:manifest:1.0">'
        '<m:file-entry m:full-path="content.xml"><m:encryption-data/></m:file-entry></m:manifest>'
    )
    for kind in ("text", "spreadsheet"):
        parts = {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": bytes(range(256))}
        assert refusal(zipped(parts | {"META-INF/manifest.xml": manifest})) == reading.LOCKED
    for make in (lease, workbook, slides):
        OOXMLFile(io.BytesIO(make())).encrypt("pears", file := io.BytesIO())
        assert refusal(file.getvalue()) == reading.LOCKED


def test_a_mail_is_read_with_its_attachments():
    earlier, mail = EmailMessage(), EmailMessage()
    earlier["Subject"] = "Before"
    earlier.set_content("Müller kommt", charset="cp1252", cte="quoted-printable")
    mail["From"], mail["Subject"] = "school@example.org", "家长会通知"
    mail.set_content("See the HTML")
    mail.add_alternative(
        '<p>王喆：<a href="https://a.test/">周五</a></p>', "html", charset="gbk", cte="base64"
    )
    mail.add_attachment(lease(), "application", "octet-stream", filename="lease.docx")
    mail.add_attachment(saved(pdf(None).write), "application", "pdf", filename="scan.pdf")
    mail.add_attachment(zipped({"a": "b"}), "application", "zip", filename="more.zip")
    mail.add_attachment(earlier)
    found = read(mail.as_bytes().replace(b'"gbk"', b'"gb2312"'), "message/rfc822", pictures=5)
    for part in ("Subject: 家长会通知", "王喆：[周五](https://a.test/)", "boxed", "Before", "Müller kommt"):
        assert part in found.text
    assert (len(found.pictures), found.unread_files) == (1, ["more.zip"])


def test_a_page_that_is_sent_is_read_whole():
    page = b"<nav>Order 17</nav><script>track()</script><p>Thanks</p><footer>Total: 950</footer>"
    assert read(page, "text/html").text.split() == ["Order", "17", "Thanks", "Total:", "950"]


def test_a_refusal_names_its_cause():
    (vast := openpyxl.Workbook()).active["XFD1048576"] = vast.active["A1"] = 1
    assert refusal(saved(vast.save)) == reading.TOO_COMPLEX
    assert refusal(zipped({"a.txt": "b"})) == reading.ARCHIVE
    assert refusal(bytes(range(256))) == reading.UNKNOWN_KIND
    assert refusal(lease()[:5000]) == refusal(b"%PDF-1.4 nonsense") == reading.DAMAGED
    assert refusal(strict(lease()).replace(b"noted</w:t>", b"noted<!w:t>")) == reading.DAMAGED


@pytest.mark.parametrize("make", [lease, workbook, slides, *OTHERS.values()])
def test_a_file_that_is_cut_short_is_whole_or_refused(make):
    content, chance = make(), random.Random(1)
    whole = read(content).text
    for _ in range(10):
        with suppress(Unreadable):
            assert read(content[: chance.randrange(8, len(content))]).text == whole
