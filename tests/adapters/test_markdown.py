import html
import re
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.markdown import paginate, parse, parsing, to_html, to_markdown, utf16_length
from adapters.page import Page, Span

PIECES = [
    *("word", "snake_case", "R&D", "<widget>", "你好", "🦜", "é", "1. ", "- ", "> ", "# ", "---", "|", "\\"),
    *("*", "**", "_", "~~", "`", "```", "```py\n", "[", "](https://example.org/a)", "|a|b|\n|-|-|\n"),
    *(" ", " ", "    ", "\n", "\n", "\n\n", ". "),
]
documents = st.lists(st.sampled_from(PIECES), max_size=120).map("".join)


def within(limit):
    return lambda page: utf16_length(page.text) <= limit


def styled(page):
    return [(span.style, page.text[span.start : span.end]) for span in page.spans]


def squeezed(text):
    return "".join(text.split())


@pytest.mark.parametrize(
    "text",
    [
        "max_retry_count, a <widget> tag and R&D",
        "a < b && c > d",
        "2*3*4 and 2**3 + 4**5",
        "edit __init__.py",
        "[1]: https://example.org",
        "[run](javascript:alert(1)) [file](file:///etc/hosts) [here](/relative)",
        ">" * 200 + " deep",
    ],
)
def test_literal_text_survives(text):
    assert parse(text) == Page(text)


def test_styles_become_spans():
    page = parse(
        "# Top\n\n***both*** ~~no~~ `x_y` [site](https://example.org)\n\n> said\n\n```py\na = 1\n```"
    )
    assert page.text == "Top\n\nboth no x_y site\n\nsaid\n\na = 1"
    assert styled(page) == [
        *[("heading", "Top"), ("italic", "both"), ("bold", "both"), ("strike", "no"), ("code", "x_y")],
        *[("link", "site"), ("quote", "said"), ("block", "a = 1")],
    ]
    assert to_markdown(page) == (
        "### Top\n\n***both*** ~~no~~ `x_y` [site](https://example.org)\n\n> said\n\n```py\na = 1\n```"
    )
    assert to_html(page) == (
        "<h3>Top</h3><em><strong>both</strong></em> <del>no</del> <code>x_y</code> "
        '<a href="https://example.org">site</a><blockquote>said</blockquote>'
        '<pre><code class="language-py">a = 1</code></pre>'
    )


def test_lists_keep_their_numbers_and_depth():
    assert parse("3. a\n   - b\n4. c\n\nend").text == "3. a\n\u2003• b\n4. c\n\nend"


def test_tables_read_as_lines():
    assert parse("|Key|Use|\n|-|-|\n|or|`a|b`|").text == "Key: Use\nor: a|b"
    wide = parse("|Name|Age|City|\n|-|-|-|\n|Ann|3|Rome|\n|Ben|4|Oslo|")
    assert wide.text == "Name: Ann\nAge: 3\nCity: Rome\n\nName: Ben\nAge: 4\nCity: Oslo"


def test_a_code_block_is_closed_and_reopened_between_lines():
    lines = [f"    step({n})" for n in range(500)]
    pages = paginate("```py\n" + "\n".join(lines) + "\n```", within(2000))
    assert [line for page in pages for line in page.text.split("\n")] == lines
    assert all(to_markdown(page) == f"```py\n{page.text}\n```" for page in pages)


@pytest.mark.parametrize("character", ["🦜", "👨‍👩‍👧", "👍🏽", "🇳🇴", "e\u0301"])
def test_no_character_is_cut_in_half(character):
    pages = paginate(character * 5000, within(4095))
    assert sum(page.text.count(character) for page in pages) == 5000
    assert all(not page.text.replace(character, "") and within(4095)(page) for page in pages)


def test_a_heading_stays_with_its_section():
    pages = paginate("a" * 150 + "\n\n# Title\n\n" + "word " * 30, within(282))
    assert pages[1].text.startswith("Title\n\nword")


def test_work_grows_in_proportion_to_the_text():
    def measured(repeats):
        sizes = []
        paginate(
            "Some **bold** words.\n\n" * repeats, lambda p: sizes.append(len(p.text)) or sizes[-1] < 2000
        )
        return sum(sizes)

    assert measured(4000) < 5 * measured(1000)


def test_blank_text_gives_no_pages():
    assert paginate(" \n\n", within(200)) == paginate("```\n```", within(200)) == []


@given(st.text("ab1.)-#:! \n\t\u2003\x0c", max_size=12))
@settings(max_examples=500)
def test_the_shortcut_agrees_with_the_parser(text):
    assert parse(text) == parsing._Builder().build(parsing._parser().parse(text.rstrip()))


@given(documents, st.integers(100, 200))
@settings(max_examples=300)
def test_pages_fit_nest_and_lose_nothing(markdown, limit):
    pages = paginate(markdown, within(limit))
    text = "".join(page.text for page in pages)
    assert squeezed(text) == squeezed(parse(markdown).text)
    for page in pages:
        assert page.text.strip() and within(limit)(page.noted("🦜" * 40))
        assert all(0 <= span.start < span.end <= len(page.text) for span in page.spans)
        assert all(
            b.start >= a.end or a.start <= b.start < b.end <= a.end for a, b in combinations(page.spans, 2)
        )
        assert squeezed(html.unescape(re.sub("<[^>]*>", "", to_html(page)))) == squeezed(page.text)


@given(st.lists(st.text("abc", min_size=1, max_size=15), min_size=1, max_size=80), st.integers(100, 200))
def test_words_stay_whole(words, limit):
    assert [word for page in paginate(" ".join(words), within(limit)) for word in page.text.split()] == words


@given(documents.filter(lambda text: "1. " not in text and "https" not in text))
@settings(max_examples=300)
def test_text_written_as_markdown_stays_text(text):
    text = "\n".join(line.strip() for line in text.split("\n"))
    page = parse(to_markdown(Page(text)))
    assert (squeezed(page.text), page.spans) == (squeezed(text), ())


def test_backticks_in_code_and_bare_addresses_survive_writing():
    page = parse("``a`b`` https://example.org/_a_b\n\n````\n```\n````")
    assert parse(to_markdown(page)) == page
    assert "https://example.org/_a_b" in to_markdown(page)
    assert to_markdown(page, long_fences=False).count("```") == 2


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("https://example.org/?ids[]=1", "https://example.org/?ids[]=1"),
        ("[https://example.org]", "\\[https://example.org]"),
        (
            "https://example.org/[a](https://other.example)",
            "https://example.org/[a\\](https://other.example)",
        ),
    ],
)
def test_brackets_put_no_backslash_in_an_address_and_make_no_link(text, written):
    assert to_markdown(Page(text)) == written
    assert parse(written) == Page(text)


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("**标题：**内容", [("bold", "标题：")]),
        ("他说**「好」**了，~~旧：~~新", [("bold", "「好」"), ("strike", "旧：")]),
        ("**(가)**는", [("bold", "(가)")]),
        ("使用API**必须**登录", [("bold", "必须")]),
        ("**甲，*b*，乙**", [("bold", "甲，b，乙"), ("italic", "b")]),
        ("3*长*宽", []),
    ],
)
def test_emphasis_needs_no_spaces_in_scripts_that_write_none(text, spans):
    page = parse(text)
    assert styled(page) == spans
    assert page.text == (re.sub("[*~]", "", text) if spans else text)


def test_an_exclamation_mark_before_a_link_makes_no_image():
    page = Page("Look!here", (Span("link", 5, 9, "https://example.org/a"),))
    assert to_markdown(page) == r"Look\![here](https://example.org/a)"
    assert parse(to_markdown(page)) == page
