"""Feishu's frames, cards and settings."""

import random
from contextlib import suppress

import msgspec
import pytest

from adapters.channel import Button
from adapters.envelope import Address
from adapters.feishu import cards, frames
from adapters.feishu.config import FeishuConfig
from adapters.feishu.frames import Frame
from adapters.markdown import paginate, parse
from adapters.page import Page, Span
from tests.servers.feishu_cards import read_card

ADDRESS = Address("feishu", f"oc_{'a' * 32}", f"om_{'b' * 32}")
PIECES = [*"*_`~|[]()<>!#&\\:$-+=.， \n", "\n", "a", "你", "1", "🦜", "<at id=all></at>", "&amp;", "    "]
PIECES += ["https://example.org/a_b?c=1&copy;", "|a|b|\n|-|-|\n", ":OK:", "1. ", "![x](y)", "\n---\n"]


def shown(page):
    return read_card(cards.card(ADDRESS, page))


def test_a_frame_comes_back_as_it_was_and_a_damaged_one_is_only_refused():
    chance = random.Random(1)
    for _ in range(300):
        frame = Frame(
            seq_id=chance.getrandbits(chance.randint(1, 64)),
            service=chance.getrandbits(31),
            method=chance.randint(0, 1),
            headers={f"键{n}": "x" * chance.randrange(200) for n in range(chance.randrange(4))},
            payload=chance.randbytes(chance.randrange(300)),
        )
        data = frames.encode(frame)
        assert frames.decode(data) == frames.decode(data + b"\x50\x01\x5d1234\x62\x01x") == frame
        cut = chance.randrange(len(data))
        with suppress(ValueError):
            frames.decode(data[:cut] + chance.randbytes(3) + data[cut + 3 :])


def test_text_stays_text_in_a_card():
    chance = random.Random(2)
    for _ in range(1000):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 12)))
        card = shown(Page(text))
        assert card.text.split() == text.split(), text
        assert card.styles <= {"link"} and not card.pings_everyone, text


@pytest.mark.parametrize("style", ["bold", "italic", "strike", "code", "link"])
def test_a_style_holds_between_any_neighbours(style):
    chance = random.Random(style)
    inline = [piece for piece in PIECES if "\n" not in piece and piece.strip()]
    for _ in range(300):
        before, inside, after = ("".join(chance.choices(inline, k=chance.randint(1, 3))) for _ in range(3))
        span = Span(style, len(before), len(before + inside), "https://example.org/(x)")
        card = shown(Page(before + inside + after, (span,)))
        assert card.text.split() == (before + inside + after).split(), (before, inside, after)
        assert style in card.styles and not card.pings_everyone, (before, inside, after)


@pytest.mark.parametrize(
    ("markdown", "text", "styles"),
    [
        ("**注意：**明天下雨", "注意：明天下雨", {"bold"}),
        ("# The **big** day", "The big day", {"bold"}),
        ("3. three\n\nthen\n\n1. one", "3. three\n\nthen\n\n1. one", set()),
        ("[Ann](mailto:ann@example.org)", "Ann (ann@example.org)", set()),
        ("见https://example.org/a。", "见https://example.org/a。", {"link"}),
        ("- > quoted\n- not", "•\n\n\N{EM SPACE}quoted\n\n• not", {"quote"}),
        ("| a | b |\n|-|-|\n| 1 | 2 |\n\n" * 6, "\n\n".join(["a: b\n1: 2"] * 6), {"bold"}),
    ],
)
def test_what_models_write_is_shown_as_it_was_meant(markdown, text, styles):
    card = shown(parse(markdown))
    assert (card.text, card.styles) == (text, styles)


@pytest.mark.parametrize("piece", ["你", '"', "\\<", "x\n"])
def test_a_full_page_with_its_note_and_all_its_buttons_fits_a_request(piece):
    page = paginate(piece * 9000, cards.fits)[0].noted("🦜" * 40)
    card = cards.card(ADDRESS, page, [Button("选" * 100, "/" + "x" * 63)] * 25)
    assert 20_000 < len(msgspec.json.encode({"content": msgspec.json.encode(card).decode()})) < 29_500


def settings(**changes):
    return msgspec.convert({"app_id": " cli_a1 ", "app_secret": "abc\n"} | changes, FeishuConfig)


def test_a_domain_is_named_as_people_name_it():
    names = ["feishu", "飞书", " Lark ", "https://open.example.org/"]
    assert [settings(domain=name).domain for name in names] == [
        "https://open.feishu.cn",
        "https://open.feishu.cn",
        "https://open.larksuite.com",
        "https://open.example.org",
    ]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"app_id": "abc"}, "must start with cli_"),
        ({"app_secret": "********"}, "app_secret is not one"),
        ({"domain": "larksuite"}, '"feishu", "lark"'),
        ({"admins": ["ann@example.org"]}, "not a user's open_id"),
        ({"allow": "workspace"}, "is for Slack"),
        ({"rooms": ["家庭群"]}, "not a group id"),
    ],
)
def test_a_mistyped_setting_is_named(change, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint):
        settings(**change)
