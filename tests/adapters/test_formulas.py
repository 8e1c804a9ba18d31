"""Formulas, and HTML in tables."""

import re
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from adapters import terminal
from adapters.markdown import escape_markdown, parse, to_html
from adapters.markdown.latex import to_unicode
from bot.web import templating


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (r"Wash $\rightarrow$ dry, at $\le 40$ degrees", "Wash → dry, at ≤ 40 degrees"),
        (
            "So:\n\n\\[\nx^2 + 2x\n=\n8\n\\]\n\nwhere \\(x \\in \\{2, -4\\}\\).",
            "So:\n\nx² + 2x = 8\n\nwhere x ∈ {2, -4}.",
        ),
        ("So\n$$\na\n+ b_1\n> c\n$$\nends", "So\n\na + b₁ > c\n\nends"),
        ("1. Add:\n   \\[\n   a\n   - b = 1\n   \\]\n2. End", "1. Add:\n\u2003a - b = 1\n2. End"),
        (r"$v_\text{max} = \sqrt{2}\pi$", "vₘₐₓ = √(2)π"),
        ("2 + 2\n=\n4", "2 + 2\n=\n4"),
        (r"$$x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}$$", "x = (-b ± √(b² - 4ac))/(2a)"),
        (r"\(\frac{1}{2}mv^2\) and \(2\frac12\)", "(1/2)mv² and 2(1/2)"),
        (r"$\sum_{i=1}^{n} a_i * b_i * c$", "∑ᵢ₌₁ⁿ aᵢ * bᵢ * c"),
        (r"$e^{i\pi}$, $90^\circ$, $x \in \mathbb{R}$", "e^(iπ), 90°, x ∈ ℝ"),
        (r"\[ \boxed{15\% \times \$80 = 12 \text{ a day}} \]", "15% × $80 = 12 a day"),
        (r"$\lim_{x \to 0} \frac{\sin x}{x}$", "lim_(x → 0) ((sin x)/x)"),
        ("\\begin{align}\na &= 1 \\\\\nb &= 2\n\\end{align}", "a = 1\nb = 2"),
        (r"$\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}$", "(1, 2; 3, 4)"),
        ("设$x$为$n + 1$，则$ y = 2 $", "设x为n + 1，则y = 2"),
    ],
)
def test_a_formula_becomes_readable(written, shown):
    assert parse(written).text == shown


@pytest.mark.parametrize("formula", [r"$\cancel{a_1} * b_2 *$", r"\(\frac{1}\)", r"$x^{2$", r"\(a \not= b\)"])
def test_a_formula_that_has_no_plain_form_is_shown_as_written(formula):
    assert to_html(parse(formula)) == f"<code>{formula}</code>"


@pytest.mark.parametrize(
    "text",
    [
        "It is $5, or $10 with tax; $5-$10; 5$ or 10$; US$ 5 and R$ 20.",
        "Cheap ($), fair ($$) or dear ($$$)",
        "From $$ to $$, as $HOME/$USER says",
        "$5 or 10$, $5-10$",
        "$5，约合35元，或$6",
        "$100 at 1.05^2 makes $ 110",
        "https://a.test/?q=$x$",
    ],
)
def test_money_is_no_formula(text):
    assert parse(text).text == text


PIECES = [
    "$",
    "$$",
    "[",
    "]",
    "\\",
    "(",
    ")",
    "x",
    "2",
    "^",
    "=",
    "_",
    "{",
    "}",
    r"\pi",
    " x",
    "\nx",
    "http://a/",
]


@settings(derandomize=True, max_examples=1000)
@given(st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(["x", *pieces]).strip()))
def test_escaped_text_is_never_a_formula(text):
    assert parse(escape_markdown(text)).text == text


def _combined(parts):
    (left, a), (right, b) = parts
    return st.sampled_from(
        [
            (rf"\frac{{{left}}}{{{right}}}", a / b),
            (f"{left} + {right}", a + b),
            (rf"\left({left}\right) \div \frac{{1}}{{{right}}}", a * b),
            (rf"\frac{{{left}}}{{{right}}}^2", (a / b) ** 2),
        ]
    )


NUMBERS = st.integers(1, 12).map(lambda number: (str(number), Fraction(number)))


@settings(derandomize=True)
@given(st.recursive(NUMBERS, lambda inner: st.tuples(inner, inner).flatmap(_combined), max_leaves=6))
def test_a_formula_keeps_its_value(sum_):
    latex, value = sum_
    python = re.sub(r"\d+", r"Fraction(\g<0>)", to_unicode(latex)).replace("÷", "/").replace("²", "**2")
    assert eval(python) == value


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("one<br>two<BR />three", "one<br>two<br>three"),
        ("<b>Due</b> in m<sup>2</sup> of CO<sub>2</sub>", "<strong>Due</strong> in m² of CO₂"),
        ("<ul><li>tea</li> <li>**jam**</li></ul>", "• tea<br>• <strong>jam</strong>"),
        ("<ol><li>tea</li><li>jam</li></ol>", "1. tea<br>2. jam"),
        ("$|x| + 1$", "|x| + 1"),
        ("<br>", "&lt;br&gt;"),
        (r"a `<br>` \<br> <b> <script>", "a <code>&lt;br&gt;</code> &lt;br&gt; &lt;b&gt; &lt;script&gt;"),
    ],
)
def test_a_cell_shows_what_its_html_means(cell, shown):
    assert to_html(parse(f"| A | B |\n|---|---|\n| {cell} | end |")).endswith(f"<br>{shown}: end")


@settings(derandomize=True, max_examples=300)
@given(
    st.lists(
        st.sampled_from(["<b>", "</b>", "<li>", "</li>", "<br>", "**", "*", " ", "z", "[", "](http://a)"])
    )
)
def test_no_mix_of_tags_and_marks_loses_a_word(pieces):
    assert parse(f"| A |\n|---|\n| {''.join(pieces)} |").text.count("z") == pieces.count("z")


def test_the_terminal_and_the_dashboard_show_the_same():
    reply = "\\[\nx^2\n=\n8\n\\]\n\n| A |\n|---|\n| one<br>two $a<b$ |"
    page = templating.markdown(reply)
    assert "x² = 8" in page and "one<br>\ntwo a&lt;b" in page
    with (console := Console()).capture() as screen:
        console.print(terminal._formatted(reply))
    assert "x² = 8" in screen.get() and "<br>" not in screen.get() and "two a<b" in screen.get()
