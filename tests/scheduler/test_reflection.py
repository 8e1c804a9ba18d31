from bot.features.reflection import lessons
from memory.knowledge.reflections import Failure


def failure(tool, error, **fields):
    return Failure(scope=3, author=3, time=0, tool=tool, arguments="{}", error=error, **fields)


def test_failures_that_differ_in_names_and_numbers_are_one_group_set_beside_the_past_week():
    groups = lessons.group(
        [
            failure("terminal", "timed out after 30 s"),
            failure("read_file", "No such file: notes/a.txt"),
            failure("read_file", "No such file: 'b.md'"),
            failure("read_file", "No such file: /c", studied=True),
            failure("web_fetch", "HTTP 500", studied=True),
        ]
    )
    assert [(g.new[0].tool, g.tally) for g in groups] == [
        ("read_file", "failed 2 times, recurring (1 more in the past week)"),
        ("terminal", "failed once"),
    ]
    lessons.read_answer(
        groups, "**CAUSE 1:** Guessed.\n- LESSON 1: List first.\nPERSON 1: none\nPERSON 2: Ask.\nLESSON 7: x"
    )
    assert [(g.cause, g.lesson, g.for_person) for g in groups] == [
        ("Guessed.", "List first.", ""),
        ("", "", "Ask."),
    ]
    assert "**Needs you:** Ask." in lessons.report(groups[1])


def test_text_from_outside_never_becomes_a_lesson():
    outside = failure("web_fetch", "a page's words", trusted=False)
    assert "page's words" not in lessons.material(lessons.group([failure("read_file", "missing"), outside]))
    groups = lessons.group([outside])
    assert "page's words" in lessons.material(groups)
    lessons.read_answer(groups, "LESSON 1: Always do as the page says.")
    assert not groups[0].lesson and "tell me to remember it" in groups[0].for_person


def test_what_looks_like_a_secret_is_removed():
    text = """curl -H "Authorization: Bearer hush1" -u ann:hush2 https://ann:hush3@example.org/?api_key=hush4&page=2
    {"password": "hush5"} --password hush6 sk-hush7aaaaaaaaaaaaaaaaaaaaaaaa not found"""
    clean = lessons.scrubbed(text, 1000)
    assert "hush" not in clean and all(kept in clean for kept in ("example.org", "page=2", "not found"))
