import io
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.documents.formats import read
from bot.config import files
from memory import text_files
from memory.chats import imports
from tests.servers.model import messages_of, text_of

SAVED = [
    ("utf-8", "Zoë 买菜 🦜"),
    ("utf-16-le", "Zoë 买菜 🦜"),
    ("utf-16-be", "Zoë 买菜 🦜"),
    ("utf-32-le", "Zoë 买菜 🦜"),
    ("gbk", "王小雨明天去深圳买菜"),
    ("big5", "王小雨明天去台北買菜"),
    ("cp932", "山田さんは明日買い物に行きます"),
    ("cp949", "김철수는 내일 시장에 갑니다"),
    ("cp1251", "Иван завтра пойдёт в магазин"),
    ("cp1252", "Müller kauft Käse für 5 €"),
]


def saved(text, encoding):
    """As Windows saves it."""
    mark = "\ufeff" if encoding.startswith("utf") else ""
    return (mark + text.replace("\n", "\r\n")).encode(encoding)


@pytest.mark.parametrize(("encoding", "line"), SAVED)
def test_settings_and_imports_are_read_in_any_encoding(tmp_path, encoding, line):
    path = tmp_path / "file"
    path.write_bytes(saved(f'name = "{line}"\n', encoding))
    assert files.parse_toml(files.read_text(path), path) == {"name": line}
    message = {"id": "a", "sender": "Z", "time": 1, "text": line}
    path.write_bytes(saved(json.dumps(message, ensure_ascii=False) + "\n", encoding))
    assert [one.text for one in imports.read_json_lines(path)] == [line]


async def test_a_soul_in_gbk_reaches_the_model(house):
    (house.home / "SOUL.md").write_bytes(saved("你是一位耐心的家庭助手。", "gbk"))
    async with house.app():
        await house.ask("ann", "Hello")
    assert "你是一位耐心的家庭助手。" in text_of(messages_of(house.model.requests[0])[0])


@pytest.mark.parametrize("before", [text_files.SAMPLE - 1, text_files.SAMPLE - 8, 3 * text_files.SAMPLE])
def test_utf8_after_a_long_start_in_ascii_is_read(before):
    text = "x" * before + "王小雨明天去深圳买菜，记得带上电脑"
    assert text_files.as_text(io.BytesIO(text.encode())).read() == text


@settings(derandomize=True)
@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\ufeff")))
def test_utf8_is_never_taken_for_anything_else(text):
    assert text_files.decode(text.encode()) == text


def test_a_log_in_colour_is_text():
    assert text_files.decode(b"\x1b[31mfailed\x1b[0m\n") == "\x1b[31mfailed\x1b[0m\n"


def test_utf8_settings_load_none_of_the_detectors_models():
    program = """
import tracemalloc, chardet
from memory import text_files
tracemalloc.start()
text_files.decode(b"a = 1"), text_files.decode("name = 'Zoë'".encode())
assert tracemalloc.get_traced_memory()[1] < 1_000_000
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(("encoding", "line"), SAVED)
def test_an_attachment_is_read_in_any_encoding(encoding, line):
    assert read("", "text/csv", None, saved(line, encoding)).text == line


@pytest.mark.parametrize(
    ("label", "meta", "encoding", "line"),
    [
        ("gb2312", "", "gbk", "王喆和李堃明天去深圳参加會議"),
        (None, '<meta charset="gb2312">', "gbk", "王喆和李堃明天去深圳参加會議"),
        ("iso-8859-1", "", "cp1252", "It’s “only” 5 €"),
        ("utf-8", '<meta charset="gbk">', "utf-8", "王喆和李堃"),
        ("iso-8859-1", "", "utf-8-sig", "王喆和李堃"),
        ("no-such-thing", "", "utf-8", "王喆和李堃"),
        (None, "", "cp1251", "Иван завтра пойдёт в магазин"),
    ],
)
def test_a_page_is_decoded_as_a_browser_does(label, meta, encoding, line):
    page = f"<html><head>{meta}</head><body><p>{line}</p></body></html>".encode(encoding)
    assert line in read("http://a.test/", "text/html", label, page).text


def test_binary_is_not_text():
    with pytest.raises(UnicodeError):
        text_files.decode(bytes(range(256)))
    assert text_files.readings(bytes(range(256))) == {}
