"""A made-up household with something on every page. `mark` is added to each text that people write."""

import random
import time
from itertools import count

from sqlalchemy import insert

from bot.features.jobs.built_in import BUILT_IN
from memory import outbox, people, rooms, sessions, transcripts
from memory.chats.questions import questions
from memory.identity import pairing, tokens
from memory.inbox import inbox
from memory.knowledge import facts, reflections, skills
from memory.models import usage
from memory.provenance import Source
from memory.scopes import SHARED
from memory.transcripts import Detail, Entry, ToolCall
from memory.work import board, checks
from memory.work.jobs import add_run
from scheduler import jobs

DAY = 86_400


def fill(db, mark=""):
    """Returns the paths of the pages that show one thing each."""
    now, dice, numbers = time.time(), random.Random(4), count()

    def turn(scope, at, took, state="done", reason=""):
        origin = {"source": "telegram", "source_id": f"s{next(numbers)}", "kind": "message", "address": ""}
        ending = {"state": state, "reason": reason, "received": at, "finished": at + took}
        row = origin | ending | {"lane": f"telegram:{scope}", "scope": scope, "author": scope}
        return db.scalar(insert(inbox).returning(inbox.c.id), row)

    def call(scope, turn, at):
        size, day = dice.randint(2400, 9000), time.strftime("%Y-%m-%d", time.localtime(at))
        whose = {
            "scope": scope,
            "person": min(scope, cat),
            "room": None,
            "job": None,
            "turn": turn,
            "purpose": "chat",
        }
        used = {"input": size, "output": dice.randint(40, 400), "cached": int(size * dice.uniform(0.6, 0.9))}
        cost = size * dice.uniform(1e-6, 3e-6)
        usage.add_call(
            db, usage.CallRecord(time=at, day=day, model=f"sample-model{mark}", cost=cost, **whose, **used)
        )
        usage.add(db, day, usage.accounts(whose["person"]), usage.Amount(cost))

    def chat(scope, name, ago, asked, answer, *tools):
        at, session = now - ago, sessions.start(db, scope, f"telegram:{scope}", started=now - ago - 1).id
        this = turn(scope, at, 1.3 + 2.1 * len(tools))
        notes = Detail(notes=f"Is vegetarian{mark}")
        said = [Entry(role="user", text=asked + mark, sender=name + mark, time=at, turn=this, detail=notes)]
        for tool, arguments, result in tools:
            call(scope, this, at + 0.9)
            made = Detail(tool_calls=[ToolCall(tool, tool, arguments + mark)])
            said.append(Entry(role="assistant", text="", time=at + 0.9, turn=this, detail=made))
            if tool == "terminal":
                asking = {
                    "text": f"May I let this one command connect to any public host?{mark}",
                    "approver": "member",
                }
                where = {"scope": scope, "turn": this, "lane": "", "address": "", "key": "k", "options": []}
                answered = {"answer": f"Once{mark}", "answered_by": scope, "asked": at + 1, "expires": at + 9}
                db.execute(insert(questions), asking | where | answered)
            at += 2.1
            result = Entry(role="tool", text=result + mark, sender=tool + mark, time=at, turn=this)
            result.detail.tool_call_id, result.searchable = tool, False
            said.append(result)
        call(scope, this, at + 1.2)
        said.append(Entry(role="assistant", text=answer + mark, time=at + 1.2, turn=this))
        transcripts.append(db, scope, session, said)
        return skills.Task(scope, scope, session, this), said[0].id

    ann, ben, cat = (
        people.add(db, "telegram", f"90{n}{mark}", name + mark).scope
        for n, name in enumerate(["Ann", "Ben", "Cat"])
    )
    for scope, role in ((ann, "admin"), (ben, "member"), (cat, "guest")):
        people.change(db, scope, role=role, direct_chat=str(scope))
    room = rooms.change(
        db, rooms.add(db, "telegram", "-100", f"Sample family{mark}").scope, allowed=True
    ).scope
    pairing.offer(db, "telegram", "999", f"A stranger{mark}", "999")
    tokens.issue(db, ben, "api", f"Laptop{mark}")
    for day in range(13, -1, -1):
        for _ in range(dice.randint(18, 50)):
            at, scope = now - day * DAY - dice.uniform(0, 900), dice.choice([ann, ben, cat])
            call(scope, turn(scope, at, dice.lognormvariate(0.7, 0.45)), at)

    chat(cat, "Cat", 4 * DAY, "What is a prime number?", "A number that only 1 and itself divide.")
    old, _ = chat(ben, "Ben", 2 * DAY, "Plan five dinners for this week", "Here are five dinners.")
    chat(room, "Ann", 9000, "Who is fetching the bikes on Saturday?", "Ben said that he would, at ten.")
    task, source = chat(
        ben, "Ben", 600, "Plan next week's dinners, with no mushrooms, and check the market's hours",
        "The market is open **Saturday 8–13**. For dinner:\n\n- Monday: lentil soup\n- Tuesday: pea risotto",
        ("session_search", '{"query": "dinners"}', "Last week: curry, pasta, tacos"),
        ("terminal", '{"command": "python hours.py", "network": true}', "Saturday 8-13"),
    )  # fmt: skip

    def fact(scope, text, replaces=(), sources=(), **more):
        return facts.add(
            db,
            facts.Fact(scope=scope, text=text + mark, origin="captured", **more),
            replaces,
            [Source("messages", source) for source in sources],
        ).id

    fact(SHARED, "The recycling goes out on Tuesday evening", created=now - 9 * DAY)
    fact(ann, "Runs on Sunday mornings", target="user", created=now - 3 * DAY)
    near = [
        fact(ben, text, target="user", created=now - DAY)
        for text in ("Is vegetarian", "Cooks dinner on weekdays", "Likes spicy food")
    ]
    fact(ben, "Shops for dinner at the Saturday market", related=near[1:2])
    before = fact(ben, "Dislikes raw mushrooms", created=now - 6 * DAY)
    known = fact(
        ben, "Wants no mushrooms in any dinner", [before], sources=[source], related=near, target="user"
    )

    steps = "1. Ask who is at home.\n2. Pick five dinners.\n3. Write one shopping list."
    first = skills.Content(f"Plan a week of dinners{mark}", steps + mark)
    skills.save(
        db, ben, "weekly-dinners", first, "learned", made_by=[old], score=7, note=f"First draft{mark}"
    )
    better = skills.Content(
        first.description, steps.replace("dinners", "dinners that were not had last week") + mark
    )
    skills.save(
        db, ben, "weekly-dinners", better, "learned", made_by=[task], score=8.5, note="Avoids repeats"
    )
    [skill] = skills.listing(db, [ben])
    skills.record_task(db, skill.id, 1, "used", task)

    for scope, kind, text, when in [
        (ann, "message", "Put the recycling out", "0 19 * * 2"),
        (ben, "prompt", "List today's to-dos and the weather", "30 7 * * *"),
    ]:
        job = BUILT_IN[kind].job(scope=scope, author=scope, text=text + mark, schedule=when, zone="UTC")
        job.address = f"telegram:{scope}"
        jobs.add(db, job, now)
        for ago in range(6, 0, -1):
            failed = ago == 4 and kind == "prompt"
            add_run(
                db,
                job,
                now - ago * DAY,
                outcome="failed" if failed else "ok",
                detail=f"No answer{mark}" * failed,
            )
    found = [checks.Check("disk", "Disk space"), checks.Check("queue", f"The queues{mark}", mark)]
    checks.save(db, found, now - 200)

    for state, text, note in [
        ("open", "Compare three bike shops", ""),
        ("claimed", "Find a cottage for the holidays", "Two of five sites are read"),
        ("blocked", "Book the train", "Which day?"),
        ("done", "Total the grocery receipts", "212 in all"),
    ]:
        task_text = {"text": text + mark, "note": note + mark}
        board.add(db, board.Task(scope=ann, author=ann, address=f"telegram:{ann}", state=state, **task_text))

    turn(cat, now - 3 * DAY, 30, "failed", f"The model did not answer in time.{mark}")
    outbox.add(
        db, letter := outbox.OutboxMessage(address="telegram:902", text=f"Your reminder{mark}", scope=cat)
    )
    outbox.finish(db, letter, "undeliverable", f"The user has blocked the bot{mark}")
    whose = {"scope": ben, "author": ben, "time": now - DAY}
    failure = {
        "tool": "read_file",
        "arguments": f'{{"path": "list.txt"}}{mark}',
        "error": f"No such file{mark}",
    }
    reflections.add_failure(db, reflections.Failure(**whose, **failure))
    lesson = {
        "report": f"`read_file` failed three times.{mark}",
        "lesson": f"The list is in shopping.md{mark}",
    }
    reflections.add(db, reflections.Reflection(**whose, **lesson, needs_person=False))
    return {
        "conversation": f"/conversations/{task.session}",
        "fact": f"/memory/{known}",
        "skill": f"/skills/{skill.id}",
        "job": f"/jobs/{job.id}",
    }
