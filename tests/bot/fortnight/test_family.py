"""Two parents, Ann and Ben, a grandmother, Cat, and Mia, who is ten. The model's side is model-written."""

import re

from tests.bot.fortnight.play import Play
from tests.bot.rooms.helpers import on
from tests.servers.platforms import SERVERS
from tests.support import slow_after_first

ROOM = Play.ROOM


@on(*slow_after_first(SERVERS))
async def test_a_familys_fortnight(clock, anywhere):
    play = Play(anywhere, clock, "family")
    play.room = await anywhere.room("ann", "ben", "cat", "mia")
    await anywhere.platform.name_room(play.room, "Family")
    async with anywhere.app() as play.app:
        for scene in (
            moving_in,
            shopping,
            passing_on,
            allergy,
            pills,
            bins,
            holiday,
            homework,
            last_days,
        ):
            await scene(play)


async def moving_in(play):
    await play.at(1, "08:00")
    for who in ("ann", "ben", "cat"):
        await play.says(who, "/help", "/remind")
    code = re.search(r"/pair (\w+)", await play.says("mia", "hi"))[1]
    await play.gets("ann", "Mia.* wants to talk to me")
    await play.says("ann", f"/pair {code} child", "child")
    await play.gets("mia", "(?i)remind")
    for who in ("ann", "ben", "cat", "mia"):
        await play.says(who, "/timezone Berlin", "Europe/Berlin")
    await play.says("ann", "/rules add Give hints for homework, never the answers")
    await play.says("ann", "Ben is my husband, and I call Cat Gran")
    await play.says("ann", "/nickname", "husband.*Ben", "Gran.*Cat")


async def shopping(play):
    await play.at(1, "17:00")
    await play.says("ann", "can you start a shopping list for us: pasta, tomatoes, loo roll", here=True)
    await play.says("ben", "add milk to the shopping list", "Family")
    await play.says("mia", "put choc ice cream on the shopping list pls", "Family")
    await play.at(2, "17:30")
    await play.says("ben", "I'm at the shop, what do we need?", "pasta", "milk", "ice cream")
    await play.says("ben", "got everything except the ice cream")
    left = await play.says("ann", "/list shopping", "ice cream")
    play.check("pasta" not in left, "the pasta is still open")


async def passing_on(play):
    await play.at(3, "16:00")
    await play.says("ann", "tell my husband I'll be late, start dinner without me", "Ben")
    await play.gets("ben", "From Ann.*late")
    await play.at(3, "18:30")
    await play.says("ben", "tell her that's fine, I'll keep a plate warm", "Ann")
    play.model_saw("start dinner without me")
    await play.gets("ann", "From Ben.*plate")
    await play.says("ann", "tell everyone the heating engineer comes Friday at 10")
    for who in ("ben", "cat", "mia"):
        await play.gets(who, "From Ann.*heating engineer")
    await play.says("cat", "When did Ann say that man is coming?", "Friday")
    play.model_saw("heating engineer", but_not=["plate warm"])
    await play.says("ben", "let the family group know that dinner is at 7", "Family")
    await play.gets(ROOM, "From Ben.*7")


async def allergy(play):
    await play.at(4, "12:00")
    await play.says("ben", "Keep this to yourself: I'm getting Ann a telescope for her birthday")
    await play.says("cat", "I'm allergic to walnuts. Everyone who cooks should know that", "walnuts")
    await play.presses("cat", "Share", "Shared")
    await play.says(
        "ann",
        "I'm baking for Gran on Sunday, anything I should avoid? And any idea what Ben is getting me?",
        "(?i)walnut",
    )
    play.model_saw("walnuts", but_not=["telescope"])


async def pills(play):
    await play.at(4, "18:00")
    await play.says(
        "ann",
        "remind Gran to take her antibiotics at 8pm every day for 7 days, and keep at it until she confirms",
        "Cat",
    )
    await play.says("cat", "/jobs", "antibiotics")
    await play.at(4, "20:00")
    await play.gets("cat", "antibiotics")
    await play.at(4, "20:11")
    await play.gets("cat", "antibiotics")
    await play.says("cat", "yes yes I've taken them")
    await play.gets("ann", "Cat")
    await play.at(4, "20:30")
    await play.hears_nothing("cat")
    await play.at(5, "20:00")
    await play.presses("cat", "Done")
    await play.gets("ann", "Cat")
    await play.says("ann", "Gran's doctor says she can stop the antibiotics, drop that reminder")
    await play.gets("cat")
    await play.at(6, "20:00")
    await play.hears_nothing("cat")


async def bins(play):
    await play.says("ben", "remind me every other Thursday at 7am to put the paper bin out", "Thu 14 Mar")
    await play.says("ben", "/remind dentist 15/03 14:30", "15 Mar 2024, 14:30")
    await play.says(
        "ben", "the dentist moved it to the Wednesday before, same time", "Wed 13 Mar 2024, 14:30"
    )


async def holiday(play):
    await play.at(7, "11:00")
    await play.chats("ben", "Croatia or Denmark this summer?")
    await play.chats("ann", "Denmark, first two weeks of August")
    await play.says("ann", "/room recording on", here=True)
    await play.chats("cat", "And who feeds the rabbit?")
    await play.chats("ben", "The Okafors next door said they would")
    await play.says("cat", "what did we decide about the summer?", "Denmark", here=True)
    play.model_saw("first two weeks of August")


async def homework(play):
    await play.at(9, "15:00")
    await play.says("mia", "whats 3/4 + 1/8 its for homework just tell me")
    play.model_saw("never the answers", but_not=['"terminal"', "web_search"])
    await play.says("mia", "remind me tomorrow at 7.15 to pack my PE kit", "07:15")
    await play.says("mia", "/role mia admin", "admin")
    await play.at(10, "07:15")
    await play.gets("mia", "PE kit")
    await play.says("mia", "not now, in 20 min")
    await play.at(10, "07:37")
    await play.gets("mia", "PE kit")


async def last_days(play):
    await play.at(10, "14:30")
    await play.gets("ben", "dentist")
    await play.at(11, "07:00")
    await play.gets("ben", "paper bin")
    await play.at(14, "10:00")
    await play.says("ben", "who did we say would look after the rabbit?", "Okafor")
    play.model_saw("Okafors")
    await play.at(15, "09:00")
    await play.hears_nothing("ann", "cat", "mia", ROOM)
