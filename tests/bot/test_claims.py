"""A reply that tells of an action which did not happen is corrected. The sentences are model-written."""

import pytest

from bot.features.claims.service import find
from tests.servers.model import Reply
from tests.support import until


@pytest.mark.parametrize(
    ("reply", "topic"),
    [
        ("I'll get that reminder moved to tomorrow at 3pm.", "reminder"),
        ("Sure! I've added milk to your **shopping list**.", "list"),
        ("Got it, I’ll remember that.", "fact"),
        ("I've let Ben know.", "message"),
        ("好的，我会在明天八点提醒你。", "reminder"),
        ("買い物リストに追加しました。", "list"),
        ("Ich habe Milch zur Liste hinzugefügt.", "list"),
        ("He enviado el mensaje.", "message"),
        ("J'ai programmé un rappel pour demain.", "reminder"),
        ("Adicionei o leite à lista.", "list"),
        ("Хорошо, напомню завтра.", "reminder"),
        ("✅ Hatırlatıcı: yarın 08:00", "reminder"),
    ],
)
def test_a_claim_is_found_with_its_topic(reply, topic):
    assert [claim.topics for claim in find(reply)] == [{topic}]


@pytest.mark.parametrize(
    "reply",
    [
        "Shall I add it to the list?",
        "I haven't set a reminder.",
        "If you tell me the time, I'll remind you.",
        'You could write: "I have sent the invoice."',
        "I'll tell you a story.",
        "我无法设置提醒。",
    ],
)
def test_a_question_a_denial_a_condition_and_a_quote_are_no_claims(reply):
    assert find(reply) == []


async def test_one_action_does_not_bear_out_the_claim_of_another(house):
    house.model.script(
        Reply(calls=[("show_list", {})]), Reply("我已经把牛奶加入购物清单。"), Reply("Nice weather today.")
    )
    async with house.app():
        await house.ask("ben", "加牛奶")
        await until(lambda: len(house.query("select 1 from outbox where state = 'sent'")) == 2)
        await house.ask("ben", "Hello")
    notes = [text for text in await house.texts("ben") if text.startswith("Note:")]
    assert notes == ["Note: that reply changed no list. /list shows and changes them."]
