"""Documents of each kind, made by the libraries that people write them with."""

import io
import zipfile

import docx
import pypdf
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from PIL import Image
from pypdf.generic import DictionaryObject, NameObject, StreamObject

WORD = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:v="urn:schemas-microsoft-com:vml"'
)
OPEN_DOCUMENT = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "text", "table", "style", "drawing")
)


def saved(write, *arguments):
    write(file := io.BytesIO(), *arguments)
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def run(text, space="w"):
    return f"<{space}:r><{space}:t>{text}</{space}:t></{space}:r>"


def lease():
    """A Word file with text in every place that can hold some."""
    document = docx.Document()
    for tag, inside in [
        ("w:ins", run("inserted")),
        ("w:del", "<w:r><w:delText>deleted</w:delText></w:r>"),
        ("w:sdt", f"<w:sdtContent>{run('filled in')}</w:sdtContent>"),
        (
            "w:r",
            f"<w:pict><v:shape><v:textbox><w:txbxContent><w:p>{run('boxed')}</w:p>"
            "</w:txbxContent></v:textbox></v:shape></w:pict>",
        ),
        ("m:oMath", f"<m:f><m:num>{run('a+1', 'm')}</m:num><m:den>{run('2', 'm')}</m:den></m:f>"),
        ("w:r", '<w:footnoteReference w:id="2"/>'),
    ]:
        document.add_paragraph("Rent ")._p.append(parse_xml(f"<{tag} {WORD}>{inside}</{tag}>"))
    notes = f'<w:footnotes {WORD}><w:footnote w:id="2"><w:p>{run("noted")}</w:p></w:footnote></w:footnotes>'
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    document.part.relate_to(
        Part(PackURI("/word/footnotes.xml"), kind, notes.encode(), document.part.package),
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes",
    )
    document.add_table(1, 1).cell(0, 0).add_table(1, 1).cell(0, 0).text = "nested"
    document.add_comment(document.add_paragraph("Signed").runs, "too high", author="Ben")
    section = document.sections[0]
    section.different_first_page_header_footer = True
    section.first_page_header.paragraphs[0].text = "letterhead"
    section.header.paragraphs[0].text = "on top"
    section.footer.add_table(1, 1, 100_000).cell(0, 0).text = "below"
    return saved(document.save)


def strict(content):
    """As Office's "Strict Open XML" choice saves it."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for name in (
        b"officeDocument/2006/relationships",
        b"officeDocument/2006/math",
        b"spreadsheetml/2006/main",
        b"wordprocessingml/2006/main",
        b"presentationml/2006/main",
        b"drawingml/2006/main",
    ):
        new = b"http://purl.oclc.org/ooxml/" + name.replace(b"/2006", b"")
        old = b"http://schemas.openxmlformats.org/" + name
        parts = {part: data.replace(old, new) for part, data in parts.items()}
    return zipped(parts)


def open_document(kind, body, header=""):
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    return zipped(
        {
            "mimetype": media_type,
            "META-INF/manifest.xml": '<manifest xmlns="urn:oasis:names:tc:opendocument:xmlns:manifest:1.0"/>',
            "content.xml": f"<office:document-content {OPEN_DOCUMENT}><office:body><office:{kind}>{body}"
            f"</office:{kind}></office:body></office:document-content>",
            "styles.xml": f"<office:document-styles {OPEN_DOCUMENT}><office:master-styles><style:master-page>"
            f"<style:header><text:p>{header}</text:p></style:header>"
            "</style:master-page></office:master-styles></office:document-styles>",
        }
    )


def book(text):
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
            '<rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
            "book.opf": '<package xmlns="http://www.idpf.org/2007/opf"><manifest><item id="a" href="a.xhtml" '
            'media-type="application/xhtml+xml"/></manifest><spine><itemref idref="a"/></spine></package>',
            "a.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml"><body><p>{text}</p></body></html>',
        }
    )


def entries(**values):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})


def pdf(*pages):
    """A writer. Each page is its text, or None for a scan."""
    writer = pypdf.PdfWriter()
    for text in pages:
        if text is None:
            writer.append(io.BytesIO(saved(Image.new("RGB", (600, 800), "teal").save, "PDF")))
            continue
        page = writer.add_blank_page(600, 800)
        font = entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = entries(Font=entries(F=font))
        (content := StreamObject()).set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    return writer
