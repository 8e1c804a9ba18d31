"""The promises, in lives whose model also makes, changes and reads canvases."""

from collections import Counter

import pytest

from tests.privacy import actions, parrot
from tests.privacy.life import Life, live_through


class LifeWithAnApp(Life):
    async def _start(self):
        self.house.config["dashboard"] = {"url": "http://127.0.0.1"}  # only for links: nothing listens
        await super()._start()


def any_number(prompt):
    """None, or that of a recent canvas, whoever it belongs to."""
    known = prompt.life.house.query("select id from canvases order by id")
    return prompt.rng.choice([0, *(number for (number,) in known[-3:])])


def show_canvas(prompt):
    page = {"title": prompt.some_words(), "html": f"<table><tr><td>{prompt.some_words()}</td></tr></table>"}
    return "show_canvas", page | {"id": prompt.rng.choice([0, any_number(prompt)])}


def read_canvas(prompt):
    return "read_canvas", {"id": any_number(prompt)}


async def use_a_canvas(life):
    await actions.ask_for(life, life.rng.choice([show_canvas, read_canvas]))
    life.tally["(canvases)"] += len(life.house.query("select id from canvases"))


@pytest.mark.slow
async def test_the_promises_hold_for_canvases(monkeypatch):
    monkeypatch.setitem(actions.ACTIONS, use_a_canvas, 30)
    monkeypatch.setitem(actions.ACTIONS, actions.erase, 3)
    monkeypatch.setattr(parrot, "CALLS", [*parrot.CALLS, show_canvas, read_canvas])
    tally = Counter()
    await live_through(
        (LifeWithAnApp(seed, tally) for seed in range(8)), ["(canvases)", "(words taken back)"]
    )
