from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.tools.base import ToolError
from bot.features.calculator.arithmetic import evaluate
from bot.features.small_model import sums


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1234 * 5678", "7006652"),
        ("0.1 + 0.2", "0.3"),
        ("15% of 240", "36"),
        ("80 + 10%", "88"),
        ("(80 + 10%) / 4", "22"),
        ("100 - 10% - 5%", "85.5"),
        ("20% + 10% + 5%", "0.35"),
        ("100 + 15% of 240", "136"),
        ("240 * 15%", "36"),
        ("10 % 3", "1"),
        ("-7 // 2", "-4"),
        ("$1,234.50 / 3 =", "411.5"),
        ("1.234,50 € × 2", "2469"),
        ("3,5 x 2", "7"),
        ("0,125*8", "1"),
        ("1.200 * 3,5", "4200"),
        ("1,859 * 40,5", "75.2895"),
        ("1.200.000 / 1.500", "800"),
        ("1.200 * 3.5", "4.2"),
        ("1,200 * 3.5", "4200"),
        ("1.5 * 3,5", "5.25"),
        ("（１２＋３）÷５", "3"),
        ("2^100", str(2**100)),
        ("4²", "16"),
        ("10⁴", "10000"),
        ("2¹⁰ + 2⁻¹", "1024.5"),
        ("100 / 3", "33.3333333333"),
        ("1/3*3", "1"),
        ("round(2.675, 2)", "2.68"),
        ("round(2.675,2)", "2.68"),
        ("round(1,250 * 0.19)", "238"),
        ("round(3,5 * 2,25, 1)", "7.9"),
        ("max(1,200)", "200"),
        ("math.sqrt(144)", "12"),
        ("2 * pi", "6.28318530718"),
        ("08 + 1.05", "9.05"),
    ],
)
def test_sums_as_people_write_them(expression, value):
    assert evaluate(expression) == value


@pytest.mark.parametrize(
    "expression", ["1/0", "0/0", "9**9**9", "sqrt(-1)", "open('x')", "", "True", "(" * 500, "1+" * 2000]
)
def test_what_has_no_value_is_refused(expression):
    with pytest.raises(ToolError):
        evaluate(expression)


@pytest.mark.parametrize(
    ("question", "value"), [("what is -5 + 3?", "-2"), ("10⁴ / 2", "5000"), ("Quick one - 5 + 3", "8")]
)
async def test_a_typed_sum_reaches_the_calculator_whole_from_the_small_model(question, value):
    assert evaluate(await sums.expression(None, question)) == value


@pytest.mark.parametrize("expression", ["max(1,200, 950)", "1.200 * 3,5 * 1.5", "1.5,3 + 1"])
def test_marks_that_can_be_read_in_two_ways_are_not_guessed_at(expression):
    with pytest.raises(ToolError, match="without commas"):
        evaluate(expression)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=3, max_size=3))
def test_money_is_exact(cents):
    a, b, c = (Fraction(number, 100) for number in cents)
    assert Fraction(evaluate("({}/100) * ({}/100) - ({}/100)".format(*cents))) == a * b - c


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789+-*/^%(),. xe_roundpi", max_size=14))
def test_any_text_gives_a_number_or_a_refusal(text):
    try:
        Fraction(evaluate(text))
    except ToolError as error:
        assert str(error).startswith("That")
