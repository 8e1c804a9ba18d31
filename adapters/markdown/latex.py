"""A LaTeX formula as Unicode text, which every platform can show.

Only the names of symbols come from pylatexenc. Its own conversion drops what it does not know, and writes
`\\frac{a+1}{2}` as `a+1/2`.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\*?\}|\\[a-zA-Z]+|\\.|\s+|.", re.DOTALL)
_PLAIN = "0123456789+-=()"
_SCRIPTS = {
    "^": dict(zip(f"{_PLAIN}abcdeijkmntxyT∘°′ ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉⁱʲᵏᵐⁿᵗˣʸᵀ°°′ ", strict=True)),
    "_": dict(zip(f"{_PLAIN}aeijkmnoptx ", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑᵢⱼₖₘₙₒₚₜₓ ", strict=True)),
}
_ACCENTS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304", "vec": "\u20d7", "dot": "\u0307"}
_ALPHABETS = {"mathbb": "DOUBLE-STRUCK", "mathcal": "SCRIPT"}
_TEXT = re.compile(r"text(?:bf|it|rm|tt)?|mbox")
_FONT = re.compile(r"math(?:rm|bf|it|sf|tt)|boldsymbol|operatorname|boxed")
_SIZE = re.compile(r"left|right|[bB]igg?[lr]?|displaystyle|textstyle|(?:no)?limits|!")
_FUNCTION = re.compile(r"(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|l[ng]|log|exp|lim|min|max|sup|inf|det|gcd|mod")
_SYMBOLS = {"\\": "\n", "|": "‖", "cdot": "·", "implies": "⇒", "iff": "⇔", "bmod": " mod ", "dots": "…"}
_SYMBOLS |= {"ne": "≠", "neg": "¬", "land": "∧", "lor": "∨", "lt": "<", "gt": ">", "degree": "°"}
_SYMBOLS |= dict.fromkeys((",", ";", ":", " ", "\n", "quad", "qquad"), " ") | {
    sign: sign for sign in "{}%$&#_"
}
_SYMBOLS |= {"triangle": "△", "checkmark": "✓", "gets": "←"}
_LINES = re.compile(r"(?:align(?:ed)?|equation|gather(?:ed)?|split)\*?")
_GRIDS = {"cases": "{}", "matrix": "[]", "bmatrix": "[]", "pmatrix": "()", "vmatrix": "||"}
_ONE_TERM = re.compile(r"(?:[\d.]+|[∂d√]?[^\W\d_]|∞)[⁰¹²³⁴-⁹ⁿ₀-₉!]*|\([^()]*\)[²³]?")
_BINDS = re.compile(r"[\w)\]!√/÷]")  # what would seem to belong to a numerator


class _Unknown(Exception):
    pass


@lru_cache(256)  # a reply is parsed anew for each preview
def to_unicode(latex: str) -> str | None:
    """None if any part of it has no such form."""
    try:
        text = _Formula(latex).until("")
    except (_Unknown, IndexError, KeyError, RecursionError):
        return None
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n")))) or None


def script(mark: str, text: str) -> str:
    """Raised for `^`, lowered for `_`."""
    if all(character in _SCRIPTS[mark] for character in text):
        return "".join(_SCRIPTS[mark][character] for character in text if character != " ")
    return f"{mark}{text}" if len(text) == 1 else f"{mark}({text})"


def _term(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


@cache
def _known_symbols() -> Any:
    from pylatexenc.latex2text import get_default_latex_context_db

    return get_default_latex_context_db()  # type: ignore[no-untyped-call]


class _Formula:
    def __init__(self, latex: str) -> None:
        self.tokens = ["", *reversed(_TOKEN.findall(latex))]  # the next one is last
        self.column_gap = " "

    def until(self, closer: str) -> str:
        text = ""
        while self.tokens[-1] != closer:
            text += self.next(text.rstrip()[-1:])
        self.tokens.pop()
        return text

    def peek(self) -> str:
        if self.tokens[-1].isspace():
            return self.tokens[-2]
        return self.tokens[-1]

    def argument(self, trimmed: bool = True) -> str:
        if self.tokens[-1].isspace():
            self.tokens.pop()
        text = self.next("")
        return text.strip() if trimmed else text

    def is_factor_next(self) -> bool:
        after = self.peek()
        return after.isalnum() or after in ("(", "{", "^", "!", "/") or _is_operand(after)

    def next(self, before: str) -> str:
        token = self.tokens.pop()
        if token == "{":
            return self.until("}")
        if token == "}":
            raise _Unknown
        if token in _SCRIPTS:
            text = script(token, self.argument())
            return f"{text} " if text.startswith(token) and self.tokens[-1].isalnum() else text
        if token.startswith("\\begin{"):
            return self.environment(token[7:-1])
        if token.startswith("\\"):
            return self.command(token[1:], before)
        return self.column_gap if token == "&" else " " if token.isspace() or token == "~" else token

    def environment(self, name: str) -> str:
        if _LINES.fullmatch(name):
            return self.until(f"\\end{{{name}}}")
        opener, closer = _GRIDS[name][0], _GRIDS[name][1]
        outer, self.column_gap = self.column_gap, ", "
        rows = self.until(f"\\end{{{name}}}").strip().split("\n")
        self.column_gap = outer
        return opener + "; ".join(re.sub(r"[ ,]*, ", ", ", row.strip()) for row in rows) + closer

    def command(self, name: str, before: str) -> str:
        if name in ("frac", "dfrac", "tfrac"):
            text = f"{_term(self.argument())}/{_term(self.argument())}"
            return f"({text})" if self.is_factor_next() or _BINDS.match(before) else text
        if name == "sqrt":
            degree = ""
            if self.tokens[-1] == "[":
                self.tokens.pop()
                degree = self.until("]")
            text = {"": "√", "3": "∛", "4": "∜"}.get(degree) or f" {script('^', degree)}√"
            inside = self.argument()
            return text + (f"({inside})" if self.is_factor_next() else _term(inside))
        if name == "binom":
            return f"C({self.argument()}, {self.argument()})"
        if name == "pmod":
            return f" (mod {self.argument()})"
        if name in _ACCENTS or name == "overline":
            return "".join(letter + _ACCENTS.get(name, "\u0305") for letter in self.argument())
        if name in _ALPHABETS:
            return "".join(_letter(_ALPHABETS[name], letter) for letter in self.argument())
        if _TEXT.fullmatch(name) or _FONT.fullmatch(name):
            return self.argument(trimmed=False)
        if _SIZE.fullmatch(name):
            if name in ("left", "right") and self.tokens[-1] == ".":
                self.tokens.pop()
            return ""
        if _FUNCTION.fullmatch(name):
            return " " * before.isalnum() + name + " " * (self.peek() not in ("(", "^", "_", "\\left"))
        if name in _SYMBOLS:
            return _SYMBOLS[name]
        symbol = getattr(_known_symbols().get_macro_spec(name), "simplify_repl", None)
        if not isinstance(symbol, str) or len(symbol) != 1:
            raise _Unknown
        return symbol


def _is_operand(token: str) -> bool:
    """Whether a command starts a factor, as `\\pi` does and `\\le` does not."""
    if not token.startswith("\\") or _SIZE.fullmatch(token[1:]):
        return token == "\\left"
    symbol = _SYMBOLS.get(token[1:]) or getattr(
        _known_symbols().get_macro_spec(token[1:]), "simplify_repl", ""
    )
    if _TEXT.fullmatch(token[1:]) or token.startswith("\\end{"):
        return False
    return not isinstance(symbol, str) or len(symbol) != 1 or symbol.isalpha()


def _letter(alphabet: str, letter: str) -> str:
    if not letter.isupper():
        raise _Unknown
    try:
        return unicodedata.lookup(f"MATHEMATICAL {alphabet} CAPITAL {letter}")
    except KeyError:  # the commonest ones are older, and lie in another block
        return unicodedata.lookup(f"{alphabet} CAPITAL {letter}")
