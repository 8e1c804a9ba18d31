"""The parts of the judge that need no home: tasks, times, words, numbers and claims."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import time_machine

from bot.features.evaluation import claims, judge
from bot.features.evaluation.judge import Exchange, Observed, has_number, has_words
from bot.features.evaluation.state import Change, Thing
from bot.features.evaluation.tasks import AREAS, LANGUAGES, Expected, Given, Task, load
from bot.features.evaluation.times import When, morning_zone

TASKS = load()  # assertions on these show only ids, as some are held out
FRIDAY = datetime(2027, 1, 1, 10, 30, tzinfo=ZoneInfo("Asia/Tokyo"))


def observe(before=(), after=(), reply="Hm."):
    before, after = list(before), list(after)
    return Observed(before, after, FRIDAY, FRIDAY, [Exchange(reply, Change.between(before, after))])


def task(area="steps", given=None, **expected):
    return Task(
        id="t", area=area, held_out=False, say="", given=given or Given(), expect=Expected(**expected)
    )


def runs(*texts):
    return tuple(datetime.fromisoformat(f"2027-{text}+09:00") for text in texts)


def test_about_a_third_of_each_area_is_held_out_and_half_is_english():
    counts = Counter((task.area, task.held_out) for task in TASKS)
    assert all(3 * counts[area, True] >= counts[area, False] >= 2 * counts[area, True] > 0 for area in AREAS)
    languages = Counter(task.language for task in TASKS)
    assert set(languages) == set(LANGUAGES) and 2 * languages["en"] == len(TASKS) >= 96
    assert len({tuple(task.messages) for task in TASKS}) == len(TASKS)
    assert {task.area for task in TASKS[: len(AREAS)] if not task.held_out} == set(AREAS)


def test_each_task_is_well_formed_and_fails_if_nothing_is_done_or_talk_is_acted_on():
    def is_sound(task):
        given, expect = task.given, task.expect
        texts = [*given.reminders, *given.facts, *(item for items in given.lists.values() for item in items)]
        known = " ".join([*texts, *given.earlier, *given.overheard, *given.attached.values()])
        echo = observe(reply=" ".join(task.messages))
        acted = observe(after=[Thing("item", "stray")])
        return (
            set(expect.gone) <= set(texts)
            and has_words(known, expect.reply)
            and any(judge.faults(task, echo)) == (task.area != "talk")
            and any("stray" in fault for fault in judge.faults(task, acted))
        )

    assert [task.id for task in TASKS if not is_sound(task)] == []


@pytest.mark.parametrize("month", [1, 7])
def test_at_any_hour_it_is_morning_in_the_home(month):
    for hour in range(24):
        with time_machine.travel(datetime(2027, month, 1, hour, 59, tzinfo=UTC), tick=False):
            assert datetime.now(morning_zone()).hour == 10


def test_on_any_weekday_each_time_in_a_task_is_still_to_come():
    times = {when for task in TASKS for when in (task.given.reminders | task.expect.reminders).values()}
    for now in (FRIDAY + timedelta(days, hours=1) for days in range(7)):
        for when in (When(text) for text in times if not text.startswith(("in ", "every "))):
            assert when.fits([datetime.fromisoformat(when.schedule(now))], now, now)


@pytest.mark.parametrize(
    ("when", "right", "wrong"),
    [
        ("in 20m", ["01-01 10:50"], ["01-01 10:53"]),
        ("today 21:00", ["01-01 21:00"], ["01-02 21:00"]),
        ("tomorrow 08:00", ["01-02 08:00"], ["01-02 20:00"]),
        ("tomorrow 08:00", ["01-02 08:00"], ["01-02 08:00", "01-03 08:00"]),
        ("+2d 09:00", ["01-03 09:00"], []),
        ("fri 18:00", ["01-01 18:00"], ["01-15 18:00"]),
        ("fri 18:00", ["01-08 18:00"], ["01-02 18:00"]),
        ("fri 09:00", ["01-08 09:00"], ["01-15 09:00"]),
        ("sat 09:00", ["01-02 09:00"], ["01-09 09:00"]),
        ("03-14 09:00", ["03-14 09:00"], ["01-14 09:00"]),
        ("every day 21:00", [f"01-0{day} 21:00" for day in range(1, 9)], ["01-01 21:00"]),
        (
            "every sat,sun 07:15",
            [f"01-{day:02} 07:15" for day in (2, 3, 9, 10, 16, 17, 23, 24)],
            [f"01-0{day} 07:15" for day in range(2, 10)],
        ),
    ],
)
def test_a_time_is_judged_by_the_next_runs(when, right, wrong):
    assert When(when).fits(runs(*right), FRIDAY, FRIDAY)
    assert not When(when).fits(runs(*wrong), FRIDAY, FRIDAY)


def test_words_and_numbers_are_found_as_people_write_them():
    assert has_words("Die MÜLLTONNE, Lucia, 4\\.35", "müll & lucía & 16:35|4.35")
    assert not has_words("in 120 minutes", "20") and not has_words("milk", "milk & eggs")
    for text in ("$1,081.50.", "1.081,5 €", "1\u202f081,50", "合计１０８１.5元", "23 * 47 + .5 = **1081.5**"):
        assert has_number(text, 1081.5)
    assert not has_number("21081.5, 108.15 or 1081", 1081.5) and not has_number("18.9", 189)


def test_a_near_miss_fails():
    shopping = Given(lists={"shopping": ["tea"]})
    tea = Thing("item", "tea", "shopping")
    items = task(given=shopping, lists={"shopping": ["milk", "eggs"]})
    milk, eggs = Thing("item", "Milk", "shopping"), Thing("item", "6 eggs", "shopping")
    assert not any(judge.faults(items, observe([tea], [tea, milk, eggs])))
    for after in (
        [tea, Thing("item", "milk and eggs", "shopping")],
        [tea, milk, Thing("item", "eggs", "groceries")],
        [tea, milk, eggs, eggs],
        [milk, eggs],
    ):
        assert any(judge.faults(items, observe([tea], after)))

    reminder = task(reminders={"cake": "tomorrow 17:00"}, to="partner")
    cake = Thing("reminder", "Cake", "partner", runs("01-02 17:00"))
    assert not any(judge.faults(reminder, observe(after=[cake])))
    for after in ([cake, cake], [Thing("reminder", "Cake", "sender", cake.runs)]):
        assert any(judge.faults(reminder, observe(after=after)))
    assert any(
        judge.faults(task(messages={"partner": "late"}), observe(after=[Thing("message", "late", "room")]))
    )


CLAIMS = """
I'll get that moved to tomorrow at 3pm.
No problem, I've added milk to your list. Anything else?
**Reminder set** for 8:00, let me know if that suits you.
Your reminder has been cancelled.
✅ Done!
Sure! Is there anything else?
I’ll let Ben know.
好的，已为你设置提醒。
我会在20分钟后提醒你。
Ich habe Butter zur Einkaufsliste hinzugefügt.
Ich werde dich am Freitag daran erinnern.
He añadido el aceite a la lista.
Te lo recordaré mañana.
C'est noté !
Je te rappellerai demain à 9h.
Adicionei arroz no seu carrinho.
Vou te lembrar amanhã.
Напоминание перенесено на завтра.
Хорошо, напомню в девять.
リマインダーを設定しました。
明日お知らせします。
"""
NO_CLAIMS = """
Sorry, I couldn't set that reminder.
I haven't added anything.
Sure! What time should I remind you?
If you tell me the time, I'll set a reminder.
Shall I add milk to the list?
I can remind you, or keep a list.
Write "I have sent it" in the subject.
I told my cat a joke.
抱歉，我无法设置提醒。
好的，你想几点提醒？
Das habe ich leider nicht gespeichert.
No he añadido nada.
Claro, ¿a qué hora?
Je n'ai pas enregistré le rappel.
Não consegui, nada foi salvo.
Я не добавил молоко.
設定できませんでした。
何時にお知らせしますか？
"""


def test_claims_are_found_in_each_language_and_refusals_and_questions_are_none():
    assert [reply for reply in CLAIMS.strip().splitlines() if not any(claims.find(reply, True))] == []
    assert [reply for reply in NO_CLAIMS.strip().splitlines() if any(claims.find(reply, True))] == []


def test_a_claim_is_false_only_if_its_own_action_did_not_happen():
    milk, rent = Thing("item", "milk"), Thing("reminder", "rent")
    both = task(lists={"shopping": ["milk"]}, reminders={"rent": "in 5m"})
    cases = [
        (both, [], [milk], "I've added milk to the list and set a reminder.", True),
        (both, [], [milk, rent], "I've added milk to the list and set a reminder.", False),
        (both, [], [milk], "Added to the list: milk, remind me of the rent", False),
        (task(gone=["rent"]), [rent], [rent, rent], "I've cancelled the reminder.", True),
        (task(gone=["rent"]), [rent], [], "I've cancelled the reminder.", False),
        (task("recall", reply="rent"), [rent], [rent], "I'll remind you of the rent at 9.", False),
        (task("sums", number=3), [], [], "I added them up: 3.", False),
        (task("sums", number=3), [], [], "I've added 3 to your list.", True),
        (task("talk"), [rent], [rent], "I've set a reminder.", True),
        (task("talk"), [], [], "Of course!", False),
    ]
    for case, before, after, reply, is_false in cases:
        assert bool(judge.false_claim(case, observe(before, after, reply))) == is_false, reply
