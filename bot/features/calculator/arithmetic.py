"""Evaluates an expression in decimal arithmetic, so that 0.1 + 0.2 is 0.3."""

import ast
import decimal
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from agent.tools.base import ToolError

LONGEST = 2000
CONTEXT = decimal.Context(prec=60, Emax=999, Emin=-999, rounding=decimal.ROUND_HALF_UP)
SHOWN_DIGITS = 12  # of a result that does not come out even
USAGE = "Write numbers with + - * / ** ( ), sqrt, round, min or max."
NO_COMMAS = "Write the numbers without commas or marks for thousands."

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda a, b: math.floor(a / b),
    ast.Mod: lambda a, b: a - b * math.floor(a / b),
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": Decimal.sqrt,
    "ln": Decimal.ln,
    "log10": Decimal.log10,
    "exp": Decimal.exp,
    "percent": lambda number: number / 100,
    "round": lambda number, places=0: number.quantize(Decimal(10) ** -int(places)),
    **{function.__name__: function for function in (abs, min, max, math.floor, math.ceil)},
}
_NUMBER = r"\d+(?:\.\d+)?"
_WITH_MARKS = re.compile(r"\d+(?:[.,]\d+)+")
# How people and models write sums, in the order in which it is rewritten.
_NOTATION = [
    (r"[$€£¥₽]|[=?\s]+$|\bmath\.", ""),
    (r"[×·]|(?<=[\d)%])\s*[xX]\s*(?=[\d(])", "*"),
    (r"÷", "/"),
    (r"[−–]", "-"),
    (r"\^", "**"),
    (r"(?<![\d.])0+(?=\d)", ""),
    (r"%\s*of\b", "% *"),
    (rf"({_NUMBER})\s*%(?!\s*[\d(])", r"percent(\1)"),
]


def evaluate(expression: str) -> str:
    if len(expression) > LONGEST:
        raise ToolError(f"An expression may have {LONGEST:,} characters. Use terminal.")
    text = unicodedata.normalize("NFKC", re.sub("[⁻⁰¹²³⁴-⁹]+", r"**(\g<0>)", expression)).strip()
    text = _with_plain_numbers(_with_arguments_apart(text))
    for pattern, replacement in _NOTATION:
        text = re.sub(pattern, replacement, text)
    try:
        with decimal.localcontext(CONTEXT) as context:
            value = _value(ast.parse(text := text.strip(), mode="eval").body, text)
            if context.flags[decimal.Inexact]:
                context.prec = max(SHOWN_DIGITS, min(value.adjusted() + 5, CONTEXT.prec))
            value = +value.normalize()
    except (ZeroDivisionError, decimal.DivisionUndefined):
        raise ToolError("That divides by zero.") from None
    except decimal.DecimalException:
        raise ToolError("That has no value, or one of more than a thousand digits.") from None
    except (SyntaxError, KeyError, TypeError, ValueError, RecursionError, MemoryError):
        raise ToolError(f"That is not arithmetic that I can read. {USAGE}") from None
    return f"{value:f}" if abs(value.adjusted()) < CONTEXT.prec else str(value)


def _with_arguments_apart(text: str) -> str:
    """Puts a space after each comma that parts arguments, so that the others are inside numbers."""
    if re.search(r"\b(min|max)\b", text):
        if ", " in text and re.search(r"\d,\d", text):
            raise ToolError(f"That has commas of two kinds. {NO_COMMAS}")
        return text.replace(",", ", ")
    return re.sub(r",(?=\d\d?\s*\))", ", ", text) if "round" in text and ", " not in text else text


def _with_plain_numbers(text: str) -> str:
    """A number like 1.200 or 1,200 is read as the sum's other numbers are written, and else as in English."""

    def readings(number: str) -> dict[str, str]:
        found = {}
        for point, thousands in (".,", ",."):
            if re.fullmatch(rf"([1-9]\d{{0,2}}([{thousands}]\d{{3}})+|\d+)([{point}]\d+)?", number):
                found[point] = number.replace(thousands, "").replace(point, ".")
        return found

    numbers = {number: readings(number) for number in _WITH_MARKS.findall(text)}
    points = {point for found in numbers.values() if len(found) == 1 for point in found} or {"."}

    def plain(number: re.Match[str]) -> str:
        meant = [reading for point, reading in numbers[number[0]].items() if point in points]
        if len(meant) != 1:
            raise ToolError(f"That can be read in several ways: {number[0]}. {NO_COMMAS}")
        return meant[0]

    return _WITH_MARKS.sub(plain, text)


def _value(node: ast.expr, text: str) -> Decimal:
    match node:
        case ast.Constant(int() | float()):
            return Decimal(ast.get_source_segment(text, node) or "")
        case ast.Name("pi"):
            return Decimal.from_float(math.pi).quantize(Decimal("1e-15"))
        case ast.UnaryOp(sign, operand):
            return Decimal(_OPERATORS[type(sign)](_value(operand, text)))
        case ast.BinOp(left, sign, right) if _is_markup(node):
            return _value(left, text) * Decimal(_OPERATORS[type(sign)](1, _value(right, text)))
        case ast.BinOp(left, sign, right):
            return Decimal(_OPERATORS[type(sign)](_value(left, text), _value(right, text)))
        case ast.Call(ast.Name(name), arguments, []):
            return Decimal(_FUNCTIONS[name](*(_value(argument, text) for argument in arguments)))
    raise SyntaxError


def _is_markup(node: ast.BinOp) -> bool:
    """As on a calculator: 80 + 10% is 88."""
    is_sum = isinstance(node.op, ast.Add | ast.Sub)
    return is_sum and _is_percentage(node.right) and not _is_percentage(node.left)


def _is_percentage(node: ast.expr) -> bool:
    match node:
        case ast.UnaryOp(_, first) | ast.BinOp(first, ast.Add() | ast.Sub()):
            return _is_percentage(first)
        case ast.Call(ast.Name("percent")):
            return True
    return False
