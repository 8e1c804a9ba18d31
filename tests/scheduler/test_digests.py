import re

from hypothesis import given
from hypothesis import strategies as st

from agent.models.types import ContextOverflow
from bot.features.digests import writing
from memory.transcripts import Detail, Entry


def said(count, link="https://chat.example/{}"):
    return [
        Entry(
            id=n,
            role="user",
            sender="Ann",
            time=0,
            text=f"point{n} " + "слово " * 20,
            detail=Detail(link=link.format(n)),
        )
        for n in range(1, count + 1)
    ]


@given(st.lists(st.text(min_size=1).filter(lambda text: "\n" not in text)), st.integers(4, 60))
def test_pieces_fit_and_lose_nothing(lines, size):
    pieces = writing.pieces(lines, size)
    assert all(len(piece.encode()) <= size for piece in pieces)
    assert "".join(pieces).replace("\n", "") == "".join(lines)


async def test_a_busy_day_is_read_whole_in_pieces_that_shrink_until_they_fit():
    read = []

    async def complete(instructions, material, tokens):
        if len(material.encode()) > 3000:
            raise ContextOverflow("too long")
        read.extend(re.findall(r"point\d+", material))
        numbers = re.findall(r"\[\d+\]", material)
        return f"From {numbers[0]} to {numbers[-1]}" + "." * 300

    text = await writing.write(said(400), complete, 4096, "UTC")
    assert read == [f"point{n}" for n in range(1, 401)]
    assert text.startswith("**Digest** of 400 messages since [Thu 1 Jan, 00:00 UTC](https://chat.example/1)")
    assert "From [↗](https://chat.example/1) to [↗](https://chat.example/400)." in text


def test_a_citation_with_no_link_behind_it_is_dropped():
    assert writing.with_links("Pizza [1, 9]. [2](x)", said(2)) == "Pizza [↗](https://chat.example/1). [2](x)"
    assert writing.with_links("Pizza [1].", said(2, link="")) == "Pizza."
