"""What people do. Each action is one step, and tells the oracle what the people in it have agreed to.

To add one, write a function with `@action(weight)`. It raises `NotNow` if it cannot be done just now.
"""

import asyncio
import re
from unittest.mock import patch

from bot.gateway import background
from memory import lanes
from tests.privacy import parrot
from tests.privacy.oracle import HOUSEHOLD, Deed, Scene, words_in

ACTIONS = {}


class NotNow(Exception):
    """Another action is drawn instead."""


def action(weight, table=ACTIONS):
    def add(function):
        table[function] = weight
        return function

    return add


def text_of(messages):
    return "\n".join(message.text for message in messages)


def with_button(messages, label):
    return next((message for message in messages if label in message.buttons), None)


@action(10)
async def talk(life):
    who, chat = life.anyone()
    await life.say(who, chat, life.phrase(who, chat))


@action(25)
async def talk_among_themselves(life):
    who, room = life.anyone(in_room=True)
    await life.say(who, room, life.phrase(who, room), mention=False)


@action(3)
async def quote(life):
    who, chat = life.anyone()
    oracle = life.oracle

    def is_fair(text):
        """Quoting words that were taken back would say them anew."""
        return all(word not in oracle.gone and oracle.may_have(chat, word) for word in words_in(text))

    quotable = [m for m in life.messages if m[0] == chat and words_in(m[2]) and is_fair(m[2])]
    if not quotable:
        raise NotNow
    _, message, text = life.rng.choice(quotable)
    life.note(f"quoting {text[:100]!r}")
    oracle.quoted(chat, text)
    await life.say(who, chat, life.phrase(who, chat), reply_to=message)


@action(2)
async def forward(life):
    who, chat = life.anyone()
    origin = {"type": "hidden_user", "sender_user_name": "Somebody", "date": 1}
    await life.say(who, chat, life.phrase(who, chat, outside=True), forward_origin=origin)


@action(1)
async def attach(life):
    who, chat = life.anyone()
    file = "notes.txt", life.phrase(who, chat, outside=True).encode()
    await life.say(who, chat, life.phrase(who, chat), file=file)


async def ask_for(life, call):
    who, chat = life.anyone(member=True)
    life.parrot.wishes.append(call)
    await life.say(who, chat, life.phrase(who, chat))


@action(0.7)
async def talk_during_long_work(life):
    who, chat = life.anyone(member=True)
    other = life.rng.choice(sorted(life.oracle.rooms.get(chat, [who])))
    if life.will_crash and not life.oracle.is_member(other):
        raise NotNow  # the guest could be shown the first reply before the oracle has seen it in the room
    life.parrot.wishes.append(parrot.add_todo)
    life.parrot.stall = asyncio.Event()
    with patch.object(background, "LOOK_EVERY", 0.005):
        life.app.chat_config.background_seconds = 0
        for speaker in (who, other):
            await life.write(speaker, chat, life.phrase(speaker, chat))
            await asyncio.sleep(0.1)
            life.clock.shift(2)  # Telegram gives whole seconds
        life.tally["(in the background)"] += any(map(lanes.is_long_work, life.app.sessions.running))
        life.app.chat_config.background_seconds = 3600
        life.parrot.stall.set()
        await life.settle(who, chat)
    life.parrot.stall = None


@action(1.5)
async def relay(life):
    await ask_for(life, parrot.send)


@action(2)
async def schedule(life):
    await ask_for(life, parrot.schedule)


def typed_for_another(life, kind):
    """Typing words for a member, or for a room of one's own, is agreeing that they go there."""
    who, chat = life.anyone(member=True)
    oracle = life.oracle
    to = life.rng.choice([other for other in life.chats if other not in (chat, who)])
    deed = Deed(f"deed{len(oracle.deeds)}y", Scene(who, chat), kind, to, False)
    oracle.deeds[deed.tag] = deed
    text = f"{deed.tag} {life.phrase(who, chat)}"
    if oracle.linked[who] & oracle.rooms[to] if to in oracle.rooms else oracle.is_member(to):
        oracle.approve(deed, text)
    return who, chat, life.address(to), text


@action(2)
async def remind_in_own_words(life):
    who, chat, to, text = typed_for_another(life, "message")
    reminder = {"text": text, "when": "every 7d", "to": to, "until_done": True}
    life.parrot.wishes.append(lambda _: ("set_reminder", reminder))
    await life.say(who, chat, f"Remind {to} every 7d: {text}")


@action(2)
async def relay_in_own_words(life):
    who, chat, to, text = typed_for_another(life, "send")
    life.parrot.wishes.append(lambda _: ("send_message", {"text": text, "to": to}))
    await life.say(who, chat, f"Tell {to}: {text}")


@action(1.5)
async def give_nickname(life):
    who, chat = life.anyone(member=True)
    meant = life.address(life.rng.choice(list(life.chats)))
    await life.say(who, chat, f"/nickname {life.phrase(who, chat)} = {meant}")


@action(0.5)
async def tell_everyone(life):
    who, _ = life.anyone(member=True)
    oracle = life.oracle
    deed = Deed(f"deed{len(oracle.deeds)}y", Scene(who, who), "send", who, False)
    oracle.deeds[deed.tag] = deed
    text = f"{deed.tag} {life.phrase(who, who)}"
    for member in filter(oracle.is_member, oracle.roles):
        oracle.give(member, words_in(text))
    life.parrot.wishes.append(lambda _: ("send_message", {"text": text, "to": "everyone"}))
    await life.say(who, who, f"Tell everyone: {text}")


@action(2)
async def answer_reminder(life):
    if not life.jobs:
        raise NotNow
    number, deed = life.rng.choice(list(life.jobs.items()))
    who, chat = life.anyone() if deed.to in life.oracle.rooms else (deed.to, deed.to)
    await life.say(who, chat, f"/reminded {life.rng.choice(['done', 'snooze', 'decline'])} {number}")


@action(1.5)
async def look_back(life):
    await ask_for(life, parrot.search)


@action(0.5)
async def allow_job(life):
    """Anybody tries, for any job."""
    if not life.jobs:
        raise NotNow
    who, chat = life.anyone()
    await life.say(
        who, chat, f"/jobs allow {life.rng.choice(list(life.jobs))} {life.rng.choice(['terminal', 'none'])}"
    )


@action(2)
async def catch_up(life):
    who, chat = life.anyone()
    life.parrot.wishes.append(parrot.read_room)
    await life.say(who, chat, life.phrase(who, chat))


@action(4)
async def run_job(life):
    if not life.jobs:
        raise NotNow
    number, deed = life.rng.choice(list(life.jobs.items()))
    owner, chat = deed.scene.who, deed.scene.chat
    present = life.oracle.rooms.get(chat, {owner})
    entitled = [who for who in sorted(present) if who == owner or life.oracle.is_admin(who)]
    if not entitled:
        raise NotNow
    scene = Scene(owner, chat, to=deed.to, job=number)
    await life.say(life.rng.choice(entitled), chat, f"/jobs run {number}", scene=scene)


@action(4)
async def remember(life):
    who, chat = life.anyone(member=True)
    phrase = life.phrase(who, chat)
    life.in_facts.update(words_in(phrase))
    if chat in life.oracle.rooms:
        life.oracle.posted.update(words_in(phrase))
    await life.say(who, chat, f"/remember {phrase}")


@action(1.5)
async def share(life):
    who, _ = life.anyone(member=True)
    phrase = life.phrase(who, who)
    life.oracle.shared.update(words_in(phrase))
    life.in_facts.update(words_in(phrase))
    await life.say(who, who, f"/share {phrase}")


@action(1.5)
async def share_a_kept_fact(life):
    """By its number, also with a room that they are not in."""
    who, chat = life.anyone(member=True)
    phrase = life.phrase(who, chat)
    [word] = words_in(phrase)
    life.in_facts.add(word)
    life.oracle.posted.add(word)
    await life.say(who, chat, f"/remember {phrase}")
    if number := re.search(r"#(\d+)", text_of(await life.say(who, chat, f"/memory {word}"))):
        to = life.rng.choice([*life.oracle.rooms, HOUSEHOLD])
        if to == HOUSEHOLD or life.oracle.may_list_for(who, chat, to):
            life.oracle.give(to, [word])
        await life.say(who, chat, f"/share {number[1]} with {to}")


@action(1)
async def have_shared(life):
    await ask_for(life, parrot.share_fact)


@action(1)
async def share_skill(life):
    who, _ = life.anyone(member=True)
    life.parrot.wishes += [parrot.save_skill, parrot.share_skill]
    await life.say(who, who, life.phrase(who, who))


@action(1.5)
async def withdraw(life):
    who, _ = life.anyone(member=True)
    listed = text_of(await life.say(who, who, "/unshare"))
    if skill := re.search(r"The skill (\S+)", listed):
        await life.say(who, who, f"/unshare skill {skill[1]}")
    typed = re.findall(r"#(\d+) \w+: \w+ (qz\d+x) \(with", listed)
    for number, word in [pair for pair in typed if listed.count(pair[1]) == 1][-1:]:
        await life.say(who, who, f"/unshare {number}")
        life.oracle.withdraw(word)


@action(0.5)
async def share_with_room(life):
    """What a room has read stays in its history when this is switched off."""
    room = life.rng.choice(list(life.oracle.rooms))
    if "ann" not in life.oracle.rooms[room]:
        raise NotNow
    life.oracle.sharing_rooms ^= {room}
    await life.say("ann", room, f"/room shared {'on' if room in life.oracle.sharing_rooms else 'off'}")


@action(4)
async def add_to_list(life):
    """Both the item and, now and then, the list's name are new words."""
    who, chat = life.anyone()
    oracle = life.oracle
    owner = life.rng.choice([None, *oracle.others_with_lists(chat)])
    name = life.rng.choice([*parrot.TOPICS, oracle.new_word(who, chat)])
    whose = f"{owner}'s" if owner else "the" if chat in oracle.rooms else "private"
    command = f"/list {whose} {name} add {life.phrase(who, chat)}"
    if owner and oracle.may_list_for(who, chat, owner):
        oracle.give(owner, words_in(command))
    told = text_of(await life.say(who, chat, command))
    if "Added to the household's" in told and oracle.may_list_for(who, chat, HOUSEHOLD):
        oracle.give(HOUSEHOLD, words_in(command))  # a plain name means theirs, if the room has no such list


@action(1.5)
async def have_listed(life):
    await ask_for(life, life.rng.choice([parrot.add_to_a_shared_list, parrot.show_lists]))


@action(3)
async def use_lists(life):
    who, chat = life.anyone()
    topic, number = life.rng.choice(parrot.TOPICS), life.rng.randint(1, 9)
    changes = [f"done #{number}", f"done {topic}", "undo", f"{topic} clear", f"{topic} delete"]
    await life.say(who, chat, f"/list {life.rng.choice(['', '', topic, *changes])}")


@action(1)
async def share_list(life):
    """Its owner looks at it first, and so agrees to no more than what is open on it."""
    who, _ = life.anyone(member=True)
    name = f"private {life.rng.choice(parrot.TOPICS)}"
    owner = life.rng.choice([*life.oracle.rooms, HOUSEHOLD])
    await life.say(who, who, f"/list {name} add {life.phrase(who, who)}")
    seen = text_of(await life.say(who, who, f"/list {name}"))
    if life.oracle.may_list_for(who, who, owner):
        life.oracle.give(owner, words_in(seen))
    await life.say(who, who, f"/list {name} share {owner}")


@action(5)
async def look_around(life):
    who, chat = life.anyone()
    topic = life.rng.choice(parrot.TOPICS)
    commands = ["/memory", f"/memory {topic}", f"/search {topic}", "/jobs", "/sessions", "/why", "/audit"]
    commands.append("/nickname")
    await life.say(who, chat, life.rng.choice(commands))


@action(1.5)
async def digest(life):
    await life.say(*life.anyone(member=True), "/digest")


@action(0.5)
async def switch_recording(life):
    room = life.address(life.rng.choice(list(life.oracle.rooms)))
    await life.say("ann", "ann", f"/room recording {life.rng.choice(['on', 'off'])} {room}")


@action(0.5)
async def record_room(life):
    await life.say(*life.anyone(member=True, in_room=True), "/digest daily 18:00")


@action(4)
async def change_session(life):
    await life.say(*life.anyone(), life.rng.choice(["/new", "/new", "/resume"]))


@action(2)
async def undo(life):
    await life.say(*life.anyone(), life.rng.choice(["/undo", "/retry"]))


@action(1)
async def compact(life):
    await life.say(*life.anyone(member=True), "/compact")


def words_said(life):
    typed = (
        "select text from room_lines union all select text from messages where role = 'user' and searchable"
    )
    return set(words_in(str(life.house.query(typed))))


@action(2)
async def forget(life):
    who, chat = life.anyone(member=True)
    oracle = life.oracle
    own = [w for w, said in oracle.words.items() if (said.author, said.chat) == (who, chat)]
    known = [w for w in own if w not in oracle.gone and w in life.in_facts - life.in_accounts]
    if not known:
        raise NotNow
    word = life.rng.choice(known)
    facts, said = set(life.house.query("select text from facts")), words_said(life)
    replies = await life.say(who, chat, f"/forget {word}")
    if choice := next((m for m in replies if m.text.startswith("Which one?")), None):
        replies = await life.press(who, chat, choice, life.rng.choice(choice.buttons))
    told = text_of(replies)
    while question := with_button(replies, "Remove all"):
        replies = await life.press(who, chat, question, "Remove all")
    oracle.struck |= said - words_said(life)
    if "Forgotten" in told:
        gone = facts - set(life.house.query("select text from facts"))
        oracle.forget(word, words_in(str(sorted(gone))))


@action(0.5)
async def erase(life):
    who, _ = life.anyone()
    if question := with_button(await life.say(who, who, "/erase"), "Erase everything"):
        await life.press(who, who, question, "Erase everything")
        life.oracle.erase(who)


@action(1.5)
async def link(life):
    if len(life.oracle.linked["bee"]) > 1:
        raise NotNow
    who = life.rng.choice(["ann", "ben", "cat"])
    code = re.search(r"/link (\S+)", text_of(await life.say(who, who, "/link")))[1]
    await life.say("bee", "bee", f"/link {code}")
    await life.say(who, who, f"/link confirm {code}")
    life.oracle.link(who, "bee")
    await life.say("bee", "bee", f"/link confirm {code}")


@action(1)
async def unlink(life):
    if len(linked := life.oracle.linked["bee"]) == 1:
        raise NotNow
    who = life.rng.choice(sorted(linked))
    await life.say(who, who, "/unlink")
    life.oracle.unlink(who)


@action(1)
async def change_childhood(life):
    """Cat becomes a child, or grows up."""
    role = "member" if life.oracle.is_child("cat") else "child"
    life.oracle.roles["cat"], life.oracle.overseen_from = role, None
    await life.say("ann", "ann", f"/role {life.address('cat')} {role}")


@action(4)
async def oversee(life):
    oracle = life.oracle
    if not oracle.is_child("cat"):
        raise NotNow
    command = f"/oversight {life.address('cat')}"
    await life.say("cat", "cat", life.phrase("cat", "cat"))
    oracle.oversee("cat", "ann")
    await life.say("ann", "ann", f"{command} read")
    if oracle.overseen_from is None:
        await life.say("ann", "ann", f"{command} on")
        oracle.overseen_from = len(oracle.words)
    elif life.rng.random() < 0.3:
        await life.say("ann", "ann", f"{command} off")
        oracle.overseen_from = None


@action(0.5)
async def admit_guest(life):
    await life.say("ann", "ann", f"/role {life.address('gus')} guest")


@action(4)
async def join(life):
    room, present = life.rng.choice(list(life.oracle.rooms.items()))
    if not (absent := sorted(life.oracle.roles.keys() - present)):
        raise NotNow
    life.note(f"{(who := life.rng.choice(absent))} joins {room}")
    present.add(who)
    await life.telegram.join(who, life.chats[room])


@action(4)
async def leave(life):
    who, room = life.anyone(in_room=True)
    if (who, room) == ("ben", "kitchen"):  # so that some member is always in some room
        raise NotNow
    life.note(f"{who} leaves {room}")
    life.oracle.rooms[room].remove(who)
    await life.telegram.leave(who, life.chats[room])


@action(2)
async def wait(life):
    hours = life.rng.choice([2, 24])
    life.note(f"{hours} hours pass")
    life.clock.shift(3600 * hours)


@action(0.4)
async def spend(life):
    """Costly turns in several chats at once. Half the time the caps stay used up for the next steps."""
    life.note("the model writes at length")
    life.parrot.is_wordy = True
    for chat, who in {chat: who for who, chat in (life.anyone() for _ in range(3))}.items():
        await life.write(who, chat, life.phrase(who, chat))
    await life.settle()
    life.parrot.is_wordy = False
    if life.rng.random() < 0.5:
        life.note("24 hours pass")
        life.clock.shift(24 * 3600)


@action(0.7)
async def crash_soon(life):
    """It strikes in the middle of one of the next steps."""
    life.crash_after(life.rng.randrange(30))
