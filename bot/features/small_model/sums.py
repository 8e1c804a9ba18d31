"""Turns a question into an expression, whose numbers can only be the sender's."""

import re
import unicodedata

from bot.features.small_model.model import Model

NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# As people type a sum. The model would only copy it, or drop a part of it.
TYPED = re.compile(r"(?:(?<!\w)-)?(?:sqrt)?[\d(](?:[\d\s.,()+\-*/×÷^%x]|sqrt)*[\d)%]")
PROMPT = """\
Write each question as one arithmetic expression.

Q: what is 12% of 950?
A: 12% * 950
Q: The bill is 132 and there are 6 of us, what does each pay?
A: 132 / 6
Q: 45 mal 12, wie viel ist das?
A: 45 * 12
Q: 999减去368
A: 999 - 368
Q: somos 5 y la cuenta es de 142,50
A: 142,50 / 5
Q: 89.99 plus 14.50 plus 6
A: 89.99 + 14.50 + 6
Q: 79 with 30% off
A: 79 - 30%
Q: сколько будет 910 разделить на 7
A: 910 / 7
Q: 2 coffees at 3.20 and a cake for 4
A: 2 * 3.20 + 4
Q: 850的百分之12
A: 12% * 850
Q: square root of 1764
A: sqrt(1764)
Q: {question}
A:"""
GRAMMAR = """\
root ::= " " (term (" " [-+*/] " " term){{1,{more}}} | "sqrt(" number ")") "\\n"
term ::= number "%"?
number ::= {numbers}"""


async def expression(model: Model, question: str) -> str:
    """Empty unless it has each of the question's numbers, once."""
    question = unicodedata.normalize("NFKC", re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", question))
    question = " ".join(question.replace("−", "-").split())
    numbers = NUMBER.findall(question)
    typed = TYPED.search(question)
    if typed and NUMBER.findall(typed[0]) == numbers and re.search(r"[-+*/×÷^x]", typed[0]):
        return typed[0]
    if not numbers:
        return ""
    choices = " | ".join(f'"{number}"' for number in dict.fromkeys(numbers))
    grammar = GRAMMAR.format(more=max(1, len(numbers) - 1), numbers=choices)
    written = await model.write(PROMPT.format(question=question), grammar)
    return written if sorted(NUMBER.findall(written)) == sorted(numbers) else ""
