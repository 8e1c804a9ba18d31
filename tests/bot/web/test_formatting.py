from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from bot.features.status import charts
from bot.web.templating import amount, duration, highlighted, markdown

PIECES = [
    "<img src=x>",
    "<",
    ">",
    '"',
    "[a](",
    "![a](",
    "javascript:x",
    "/people",
    "/limits",
    "https://a.test",
    ")",
    "`",
]
PIECES += ["```", "\n", "\n\n", "|a|b|\n|-:|:-:|\n", "# ", "> ", "- ", "**", "&lt;", " ", "word"]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@given(texts)
def test_markdown_loads_nothing_and_links_only_outwards(text):
    for tag, attributes in elements(markdown(text)):
        assert tag not in ("img", "script") and attributes.keys() <= {"href", "title", "class", "start"}
        assert (attributes.get("href") or "https://").startswith("https://")


def test_a_bare_address_is_a_link_and_a_files_name_is_not():
    shown = markdown("See https://a.test/b?c=1&d=2. Or notes.md, `https://code.test` and ftp://a.test.")
    assert [attributes for tag, attributes in elements(shown) if tag == "a"] == [
        {"href": "https://a.test/b?c=1&d=2"}
    ]


@given(texts, texts)
def test_highlighting_only_adds_marks(text, query):
    marked = highlighted(text, query)
    assert all(element == ("mark", {}) for element in elements(marked))
    assert marked.unescape().replace("<mark>", "").replace("</mark>", "") == text


@given(st.lists(st.floats(0, 1e12, allow_subnormal=False), min_size=1, max_size=14))
def test_bars_stay_inside_their_chart_and_use_half_of_it(values):
    chart = charts.bars("", ["day"] * len(values), {"all": values}, amount)
    tallest = max(column.heights[0] for column in chart.columns)
    assert 50 <= tallest <= 100 or chart.empty


def test_amounts_and_durations_read_well():
    assert [amount(n) for n in (0, 999, 1000, 999_999, 12_345_678)] == ["0", "999", "1k", "1M", "12.3M"]
    assert [duration(s) for s in (0, 0.25, 1.94, 45.2, 600, 9e5)] == [
        "0 s",
        "250 ms",
        "1.9 s",
        "45 s",
        "10 min",
        "10 days",
    ]
