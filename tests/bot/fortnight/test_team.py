"""Ann leads Ben and Cat, and Dan joins them. The model's side is model-written."""

from tests.bot.fortnight.play import Play
from tests.bot.rooms.helpers import on
from tests.servers.platforms import SERVERS
from tests.support import slow_after_first

ROOM = Play.ROOM
SALES = b"region,amount\nnorth,1200\nsouth,800\nnorth,450\n"


@on(*slow_after_first(SERVERS))
async def test_a_teams_fortnight(clock, anywhere):
    play = Play(anywhere, clock, "team")
    play.room = await anywhere.room("ann", "ben", "cat", "dan")
    await anywhere.platform.name_room(play.room, "launch")
    async with anywhere.app() as play.app:
        for scene in (first_day, stand_up, long_thread, tasks, a_skill, second_week, leaving):
            await scene(play)


async def first_day(play):
    await play.at(1, "09:00")
    for who in ("ann", "ben", "cat"):
        await play.says(who, "/help", "/remind")
    await play.says("dan", "Hello, I'm the new engineer")
    await play.presses("ann", "Admit as member", "member role")
    await play.gets("dan", "(?i)remind")
    for who in ("ann", "ben", "cat", "dan"):
        await play.says(who, "/timezone Berlin", "Europe/Berlin")
    await play.says(
        "ann",
        "from now on keep track of what's said here, so you can sum up our stand-ups",
        "recording on",
        here=True,
    )
    await play.says("ann", "/room recording on", here=True)
    await play.says("ben", "Total per region, please", "1,?650", here=True, file=("sales.csv", SALES))


async def stand_up(play):
    await play.at(2, "09:30")
    await play.chats("ben", "Yesterday the login page, today the payment form")
    await play.chats("cat", "Blocked on the staging certificate")
    await play.chats("dan", "Reading the codebase, setting up my laptop")
    await play.says(
        "ann", "sum up this morning's stand-up", "(?i)payment", "(?i)certificate", "Dan", here=True
    )
    play.model_saw("payment form", "staging certificate", "my laptop")


async def long_thread(play):
    await play.at(3, "11:00")
    thread = await play.platform.thread("ann", play.room)
    await play.chats("ann", "Decided: we launch on 2 April, with the blue logo", thread=thread)
    for number in range(35):
        await play.chats(("ben", "cat")[number % 2], f"Checked screen {number}, fine", thread=thread)
    await play.says("dan", "summarise this thread", "2 April|April 2", here=True, thread=thread)
    play.model_saw("blue logo")


async def tasks(play):
    await play.at(4, "10:00")
    await play.says(
        "ann", "put 'renew the certificate' on our launch list for Cat, due Friday", "Cat", here=True
    )
    await play.says("cat", "what's on my plate for the launch?", "certificate")
    await play.says("cat", "certificate's renewed, tick it off")
    await play.says(
        "ann", "remind Dan on the last day of each month at 4pm to file his expenses", "Dan", "31 Mar"
    )
    await play.says("dan", "I don't have any expenses, I don't want that reminder from Ann")
    await play.gets("ann", "Dan")


async def a_skill(play):
    await play.at(5, "14:00")
    await play.says(
        "cat",
        "Save this as a skill called release-notes: group the changes under Added, Fixed and Removed, "
        "one line each, no ticket numbers",
    )
    await play.says("cat", "share that skill with the whole team", "(?i)ticket numbers")
    await play.presses("cat", "Share")
    await play.says(
        "ben", "write release notes for: #41 dark mode, #42 crash on save mended", "Added", "Fixed"
    )
    play.model_saw("Added, Fixed and Removed")


async def second_week(play):
    await play.at(9, "09:00")
    await play.says(
        "ben",
        "remind us here on the second Tuesday of every month at 3pm about the retro",
        "✅.*15:00",
        here=True,
    )
    await play.at(9, "15:00")
    await play.gets(ROOM, "Retro")
    await play.says("ann", "every weekday at 8, send me what's still open on the launch list", "✅")
    await play.at(10, "08:00")
    told = await play.gets("ann", "(?i)launch")
    play.check("May I" not in told, "a job asked")


async def leaving(play):
    await play.at(10, "16:00")
    await play.says("ann", "/list launch add call the printers", here=True)
    await play.says("dan", "/list", "printers")
    await play.platform.leave("dan", play.room)
    await play.at(10, "17:00")
    await play.says("dan", "when is the launch, and what's left on the list?")
    play.model_saw(but_not=["blue logo"])
    play.check("printers" not in await play.says("dan", "/list"), "he still reads the room's list")
