"""What of a reply is read aloud, and what is read from a voice note's file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters import opus
from adapters.markdown.speech import LONGEST_SENTENCE, finished_sentences, sentences
from tests.speech import tone


@pytest.mark.parametrize(
    ("markdown", "said"),
    [
        ("# Plan\n- **Milk** 🥛\n- Eggs", ["Plan", "Milk", "Eggs"]),
        (
            "Dr. Lee comes at 9.30. Is 21 °C enough? Yes!",
            ["Dr. Lee comes at 9.30.", "Is 21 °C enough?", "Yes!"],
        ),
        ("Am 3. Mai, z. B. um acht. Gut.", ["Am 3. Mai, z. B. um acht.", "Gut."]),
        ("好的。请看https://a.cn/x，谢谢！再见", ["好的。", "请看，谢谢！", "再见"]),
        ("Write to a.b@example.org or see www.example.org/a.", ["Write to or see."]),
        ("It is in /etc/mynah/x and/or C:\\Users.", ["It is in and/or."]),
        ("Use `/remind`, not `x = f(y)[0]`.\n\n```py\nprint(1)\n```", ["Use /remind, not."]),
        ("2*3 is 6, and [[həˈloʊ]] is text", ["2 × 3 is 6, and həˈloʊ is text"]),
        ("| Day | Who |\n|-|-|\n| Monday | Ann |", ["Day: Who", "Monday: Ann"]),
        ("```\nunfinished", []),
    ],
)
def test_what_is_said(markdown, said):
    assert sentences(markdown) == said


PARTS = [
    "Hello there. ",
    "Is it **very good**? ",
    "See `a. b()` now. ",
    "\n\n- An item\n\n",
    "好的。",
    "It is 3.5 km. ",
]
PARTS += ["\n```\nx = 1. y\nz\n```\n", "Read [this page](https://example.org/a.b). ", "Ask Dr. Lee! "]


@given(st.lists(st.sampled_from(PARTS), max_size=6).map("".join), st.data())
def test_a_sentence_that_is_spoken_early_is_one_of_the_whole_reply(reply, data):
    early = finished_sentences(reply[: data.draw(st.integers(0, len(reply)))])
    assert early == sentences(reply)[: len(early)]


@given(st.text(max_size=40), st.integers(1, 40))
def test_any_text_gives_short_sentences_that_can_be_encoded(text, times):
    assert all(0 < len(one) <= LONGEST_SENTENCE and one.encode() for one in sentences(text * times))


def test_a_voice_notes_length_and_bars_are_read_also_from_a_cut_file():
    sound = tone(2.5)
    assert opus.seconds(sound) == pytest.approx(2.5, abs=0.05) and len(opus.waveform(sound)) == 64
    for end in range(0, len(sound), 37):
        assert 0 <= opus.seconds(sound[:end]) < 2.6 and len(opus.waveform(sound[:end])) <= 64
    assert opus.seconds(tone(1, "wav", "pcm_s16le")) == 0
