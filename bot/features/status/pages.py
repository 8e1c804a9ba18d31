"""Health, the turns under way, and two weeks of usage, cost and latency."""

import time
from bisect import bisect
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.features.status import charts
from bot.features.status.service import stop_turns
from bot.web.api.health import quantile
from bot.web.paging import Pager
from bot.web.templating import amount, dollars, duration
from bot.web.visits import Page, Visit
from memory import inbox
from memory.identity import pairing
from memory.models import usage
from memory.reports import dashboard, outcomes
from memory.reports.damage import DATABASE_ERRORS

DAYS = 14
SHOWN_TURNS = 30

page = Page("Overview", "/", "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z", position=10)


@page.get()
async def show(visit: Visit) -> web.Response:
    app = visit.app
    health = await _health(visit)
    try:
        figures = await app.store.read(_figures) | await _live(visit)
    except DATABASE_ERRORS:  # the page must still show the checks
        figures = {}
    about: dict[str, Any] = {"model": app.models.main.label, "uptime": time.time() - app.health.started}
    return await visit.render("overview.html", **health, **figures, **about, budget=app.models.budget)


@page.get("/checks")
async def checks(visit: Visit) -> web.Response:
    return await visit.render("health.html", **await _health(visit))


@page.get("/live")
async def live(visit: Visit) -> web.Response:
    return await visit.render("live.html", **await _live(visit))


@page.post("/turns/{id}/stop")
async def stop(visit: Visit) -> web.Response:
    turn = visit.number("id")
    stopped = await visit.perform(stop_turns, str(turn))
    return visit.done(f"Turn {turn} is stopped." if stopped else "That turn had already ended.")


async def _health(visit: Visit) -> dict[str, Any]:
    app = visit.app
    results = await app.health.results()
    custom_faults = [check for check in await app.health.custom_checks(results) if check.fault]
    health: dict[str, Any] = {"results": [*results, *custom_faults]}
    with suppress(*DATABASE_ERRORS):  # the checks say so
        health["unsent"] = (await app.store.read(outcomes.backlog)).unsent
        health["strangers"] = len(await app.store.read(pairing.pending))
    return health


async def _live(visit: Visit) -> dict[str, Any]:
    turns = await visit.app.store.read(inbox.unfinished)
    states = {
        run.turn.id: "asking" if run.asking else "running" for run in visit.app.sessions.running.values()
    }
    turns.sort(key=lambda turn: turn.id not in states)
    shown = Pager(visit, SHOWN_TURNS, "turns").cut([(turn, states.get(turn.id, "queued")) for turn in turns])
    return {"turns": shown, "delays": dict(visit.app.models.delays), "now": time.time()}


def _figures(db: Connection) -> dict[str, Any]:
    first = date.fromisoformat(usage.first_of_last(DAYS))
    days = [first + timedelta(n) for n in range(DAYS)]
    labels = [f"{day.day} {day:%b}" for day in days]
    by_day = {line.key: line for line in usage.report(db, "day", first.isoformat())}
    lines = [by_day.get(day.isoformat()) or usage.ReportRow(None, "", 0, 0, 0, 0, 0, 0) for day in days]
    costs = usage.cost_by_day(db, first.isoformat())
    midnights = [time.mktime(day.timetuple()) for day in days]
    took: list[list[float]] = [[] for _ in days]
    failed_today = 0
    for turn in dashboard.endings(db, midnights[0]):
        if turn.state == "done":
            took[bisect(midnights, turn.received) - 1].append(turn.took)
        elif turn.state != "stopped" and turn.received >= midnights[-1]:
            failed_today += 1
    for one_day in took:
        one_day.sort()
    latency = {
        name: [quantile(one_day, share) if one_day else 0 for one_day in took]
        for name, share in (("p95", 0.95), ("median", 0.5))
    }
    tokens = {"all": [line.input + line.output for line in lines], "cached": [line.cached for line in lines]}
    return {
        "charts": [
            charts.bars("Tokens", labels, tokens, amount),
            charts.bars("Cost", labels, {"cost": [costs.get(day.isoformat(), 0) for day in days]}, dollars),
            charts.bars("Time to reply", labels, latency, duration),
        ],
        "today": lines[-1],
        "answered": len(took[-1]),
        "failed": failed_today,
        "median": latency["median"][-1],
        "slow": latency["p95"][-1],
        "spent": usage.totals(db, usage.today(), [usage.INSTALL])[0],
    }
