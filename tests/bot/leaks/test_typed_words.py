import pytest

from bot.gateway.egress import is_typed
from memory.transcripts import Detail, Entry

SAID = "Put Oat milk, 2 eggs and Gran's pills on the list. 再买牛奶和面包"


@pytest.mark.parametrize("text", ["oat milk", "Oat milk.", "2 eggs", "Gran’s pills", "牛奶", "milk 2 eggs"])
def test_the_senders_own_words_count_whatever_their_case_and_punctuation(text):
    assert is_typed(Entry(role="user", text=SAID), text)


@pytest.mark.parametrize("text", ["soy milk", "milk oat", "pill", "3 eggs", "oat milk 🔑", "牛肉", "...", ""])
def test_other_words_do_not(text):
    assert not is_typed(Entry(role="user", text=SAID), "eggs", text)


def test_nobody_typed_a_forward_or_a_jobs_prompt():
    assert not is_typed(Entry(role="user", text=SAID, detail=Detail(outside=True)), "eggs")
    assert not is_typed(None, "eggs")
