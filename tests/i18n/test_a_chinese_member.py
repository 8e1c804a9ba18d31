"""Somebody who reads only Chinese, in an English home."""

import re

from tests.bot.lists.helpers import press
from tests.bot.scheduled.helpers import fall_due
from tests.servers.model import Reply

NOT_PROSE = re.compile(r"/[a-z]+( [a-z]+)?|Asia/Shanghai")  # commands keep their names
TWO_ENGLISH_WORDS = re.compile(r"[A-Za-z]*[a-z]{2} [A-Za-z]{2,}")


async def test_from_the_pairing_code_to_erasure_no_sentence_is_english(house):
    platform = house.platform
    await platform.user("mei")
    platform._users["mei"] |= {"language_code": "zh-hans", "first_name": "小梅"}

    def calls(tool, **arguments):
        house.model.script(Reply(calls=[(tool, arguments)]))

    house.model.respond = lambda body: Reply("好的。")
    async with house.app() as app:
        await house.ask("ben", "/help")
        code = re.search(r"/pair (\w+)", await house.ask("mei", "你好"))[1]
        assert "member role" in await house.ask("ann", f"/pair {code}")
        await house.ask("mei", "／help")
        assert "Asia/Shanghai" in await house.ask("mei", "/timezone 北京")

        assert "✅" in await house.ask("mei", "/remind 每周一三五晚上7点 浇花")
        calls("set_reminder", when="明天早上八点", text="吃药")
        assert "08:00" in await house.ask("mei", "明天早上八点提醒我吃药")
        await house.ask("mei", "/jobs")
        await fall_due(app, 1)
        await press(house, "mei", "完成")
        await house.ask("mei", "/jobs delete 99")

        calls("add_to_list", list="购物清单", items=["牛奶", "鸡蛋"])
        assert "牛奶" in await house.ask("mei", "把牛奶和鸡蛋加到购物清单")
        await house.ask("mei", "/list 购物清单 done 牛奶")
        assert "鸡蛋" in await house.ask("mei", "/list")

        calls("send_message", to="Ben", text="小梅今晚会晚一点到。")
        assert "小梅今晚会晚一点到" in await house.ask("mei", "跟Ben说我要迟到了")
        assert not any("小梅" in text for text in await house.texts("ben"))
        await house.ask("mei", "好的。")
        assert (await house.texts("ben"))[-1].startswith("From 小梅")

        for command in (
            "/remember 我对花生过敏",
            "/memory",
            "/search 花生",
            "/whoami",
            "/usage",
            "/nonsense",
        ):
            await house.ask("mei", command)
        house.model.script(Reply(status=401))
        assert "test-model" in await house.ask("mei", "你好吗？")
        await house.ask("mei", "/erase")
        chat = await platform.direct_chat("mei")
        await press(house, "mei", (await platform.shown(chat))[-1].buttons[0])
        assert not house.query("select 1 from facts union all select 1 from todos")

    shown = await platform.shown(chat)
    lines = [line for one in shown for line in (*one.text.splitlines(), *one.buttons)]
    assert len(shown) > 20
    assert [line for line in lines if TWO_ENGLISH_WORDS.search(NOT_PROSE.sub("", line))] == []
