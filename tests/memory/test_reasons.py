"""Stored reasons are read back, those of the first release included."""

import pytest

from memory.reasons import Reason


@pytest.mark.parametrize("subject", ["1001", "@ann:example.org", "!a.b\\1{}:c"])
def test_a_reason_is_read_back_as_itself_and_as_no_other(subject):
    for reason in Reason:
        stored = reason.text(subject)
        assert [other for other in Reason if other.subject_in(stored) is not None] == [reason]
        assert reason.subject_in(stored) == (subject if subject in stored else "")


def test_what_the_first_release_stored_is_still_understood():
    assert "add 1001 to `allow`" in Reason.advice_for("user 1001 is not allowed")
    assert "add -5 to `rooms`" in Reason.advice_for("room -5 is not allowed")
    assert "/unblock" in Reason.advice_for("user 1001 is blocked")
    assert "mention off" in Reason.advice_for("Mynah was not mentioned")
    assert "message_chars" in Reason.advice_for("it is too long")
    assert Reason.JOINED.subject_in("part of turn 12") == "12"
    assert Reason.INTERNAL_ERROR.subject_in("internal error: KeyError") == "KeyError"
    assert Reason.advice_for("a plugin's own reason") == ""
