"""For supervisors and monitors: /healthz, /readyz, and Prometheus's /metrics. None of them names a person."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from aiohttp import web
from sqlalchemy import Connection

from bot.app import App
from bot.web.api.requests import SHARED, ApiError, authenticate, json_response
from memory.models import usage
from memory.reports import dashboard, outcomes

routes = web.RouteTableDef()


def quantile(ordered: Sequence[float], share: float) -> float:
    return ordered[min(len(ordered) - 1, int(share * len(ordered)))]


@routes.get("/healthz")
async def alive(request: web.Request) -> web.Response:
    return json_response({"status": "ok"})


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    results = await request.app[SHARED].app.health.results()
    down = [result.key.removeprefix("channel:") for result in results if result.fault]
    return json_response({"status": "not ready" if down else "ok", "down": down}, 503 if down else 200)


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    caller = await authenticate(request, "metrics")
    if caller.token_kind == "api" and not caller.person.is_at_least("admin"):
        advice = "This needs an admin's token, or one from `mynah tokens add --metrics`."
        raise ApiError(403, "no_access", advice)
    app = caller.app
    text = "".join(_of_process(app)) + await app.store.read(lambda db: "".join(_of_store(db, app)))
    return web.Response(text=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


def _of_process(app: App) -> Iterator[str]:
    channels = {name: float(not runner.fault) for name, runner in app.channels.items()}
    yield _metric("process_start_time_seconds", "When the process started.", app.health.started)
    yield _metric("process_cpu_seconds_total", "CPU time used.", time.process_time())
    yield _metric("mynah_channel_up", "Whether a channel is receiving.", channels, "channel")
    yield _metric("mynah_turns_running", "Turns under way in this process.", len(app.sessions.running))


def _of_store(db: Connection, app: App) -> Iterator[str]:
    backlog = outcomes.backlog(db)
    yield _metric("mynah_turns_unfinished", "Turns running or waiting.", backlog.running + backlog.queued)
    yield _metric("mynah_messages_unsent", "Messages waiting in the outbox.", backlog.unsent)

    endings = dashboard.endings(db, time.time() - 3600)
    states = dict.fromkeys(dashboard.ENDINGS, 0) | Counter(turn.state for turn in endings)
    yield _metric("mynah_turns_last_hour", "Messages, by how their turns ended.", states, "state")
    took = sorted(turn.took for turn in endings if turn.state == "done")
    seconds = {"50": quantile(took, 0.5), "95": quantile(took, 0.95)} if took else {}
    yield _metric("mynah_reply_seconds_last_hour", "From arrival to the stored reply.", seconds, "percentile")

    lines = usage.report(db, "day", usage.today())
    [spent] = usage.totals(db, usage.today(), [usage.INSTALL])
    tokens = {kind: sum(getattr(line, kind) for line in lines) for kind in ("input", "cached", "output")}
    yield _metric("mynah_model_calls_today", "Model calls since midnight.", sum(line.calls for line in lines))
    yield _metric("mynah_tokens_today", "Tokens since midnight; input includes cached.", tokens, "kind")
    yield _metric("mynah_cost_today_dollars", "Spent since midnight.", spent.cost)
    yield _metric("mynah_budget_used_ratio", "The share of the day's cap.", app.models.budget.share(spent))


def _metric(name: str, meaning: str, value: float | Mapping[str, float], label: str = "") -> str:
    """Several values are told apart by their `label`."""
    text = f"# HELP {name} {meaning}\n# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}\n"
    if not isinstance(value, Mapping):
        return f"{text}{name} {value}\n"
    return text + "".join(f'{name}{{{label}="{key}"}} {each}\n' for key, each in value.items())
