import json

import pytest

from memory import transcripts
from memory.knowledge import skills
from memory.knowledge.skills import Content, Task
from memory.transcripts import Entry
from tests.servers.model import last_text, messages_of, text_of


def record_tasks(house, count):
    """The operator's skill, with tasks of their own and one from another scope."""
    house.write_config()
    house.query("select 1")
    with house._store.writing() as db:
        skills.save(db, 2, "resize", Content("Resize photos", "Use convert."), "learned")
        (skill,) = skills.listing(db, [2])
        for turn, scope in enumerate([99, *[2] * count], 100):
            said = [("user", f"Resize photo-{turn}"), ("assistant", "Done, with mogrify.")]
            entries = [Entry(role=role, text=text, turn=turn, author=scope) for role, text in said]
            transcripts.append(db, scope, 1, entries)
            skills.record_task(db, skill.id, 1, "used", Task(scope, scope, 1, turn))


def evolving_model(reflections, helps):
    def respond(body):
        system, prompt = text_of(messages_of(body)[0]), last_text(body)
        if system.startswith("You improve"):
            reflections.append(prompt)
            return "```\nUse mogrify.\n```"
        if system.startswith("You grade"):
            plan = prompt.partition("</plan>")[0]
            score = 4 if "convert" in plan else 9 if helps(plan.split()[-1]) else 3
            return json.dumps({"score": score, "feedback": "mogrify worked"})
        return f"{system.splitlines()[-1]} {prompt}"

    return respond


async def test_evolve_proposes_only_what_is_better_on_tasks_that_it_has_not_seen(house):
    record_tasks(house, 6)
    reflections = []
    house.model.respond = evolving_model(reflections, helps=lambda photo: photo in str(reflections))
    overfitted = await house.cli("skills", "evolve", "resize", "--max-calls", 70)
    assert "Nothing is proposed" in overfitted.stdout and "3.0 against 4.0" in overfitted.stdout
    assert len(house.model.requests) <= 70 and "photo-100" not in str(house.model.requests)
    assert len(house.query("select 1 from usage where purpose = 'evolve'")) == len(house.model.requests)
    assert house.query("select number from skill_versions") == [(1,)]

    house.model.respond = evolving_model([], helps=lambda photo: True)
    better = await house.cli("skills", "evolve", "resize", "--max-calls", 50)
    assert "Version 2 is proposed: it scored 9.0 against 4.0" in better.stdout
    assert house.query("select body from skill_versions where proposed") == [("Use mogrify.",)]
    assert "waiting for approval" in (await house.cli("skills", "evolve", "resize")).stderr


@pytest.mark.slow
async def test_evolve_names_a_cap_that_is_too_low_and_stops_at_the_daily_budget(house):
    record_tasks(house, 4)
    assert "needs --max-calls 25" in (await house.cli("skills", "evolve", "resize", "--max-calls", 9)).stderr
    house.model.respond = evolving_model([], helps=lambda photo: True)
    house.config["budget"] = {"install_tokens": 1000}
    done = await house.cli("skills", "evolve", "resize")
    assert done.status == 1 and "spending cap" in done.stderr and len(done.stderr.splitlines()) == 1
    assert house.query("select number from skill_versions") == [(1,)]
