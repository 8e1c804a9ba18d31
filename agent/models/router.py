"""The one way to a model: budgets, retries and failover around every call."""

import asyncio
import logging
import random
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from agent.models import binding, bounds, failures, quirks
from agent.models.budget import Budget, CostEstimate
from agent.models.capabilities import ModelProfile
from agent.models.caps import Notify
from agent.models.chat import ChatCompletions
from agent.models.config import BudgetConfig, ModelChoice, ModelConfig
from agent.models.exchange import DEFAULT_OUTPUT, Exchange
from agent.models.failures import Failure, Incident
from agent.models.http import Http
from agent.models.lenient import find_json
from agent.models.local.chat import EmbeddedModel
from agent.models.local.children import ModelServer
from agent.models.providers import EMBEDDED, Endpoint, resolve
from agent.models.repairs import Repairs, lacking, second_try
from agent.models.tokens import most_request_tokens, request_tokens
from agent.models.types import (
    Capabilities,
    Choice,
    Completed,
    ContentFiltered,
    ContextOverflow,
    Message,
    ModelConfigError,
    ModelError,
    ModelEvent,
    ModelNotAllowed,
    ModelOutage,
    ModelRejected,
    OverBudget,
    Request,
    Restarted,
    Spender,
    TextDelta,
)
from i18n import english
from memory.lazy import lazy_imports
from memory.scopes import OPERATOR
from memory.store import Store

with lazy_imports():
    from agent.models.messages import Messages
    from agent.models.responses import Responses

log = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_PAUSE = 0.25  # seconds before the first retry; each later one waits twice as long
LONGEST_PAUSE = 30
PAUSE_WITH_FALLBACK = 2
LONGEST_COOL_DOWN = 3600
SHORTEST_PROMPT = 1500  # tokens of a turn's first request
CUT_SHORT = "(This was cut short, as a daily spending cap is nearly reached.)"
CUT_BY = {
    "length": "(This was cut short at the model's output limit. Ask me to go on for the rest.)",
    "refusal": "(This was cut short by the provider's content filter.)",
}


@dataclass(eq=False)
class Route:
    """A model in use."""

    endpoint: Endpoint
    embedded: EmbeddedModel | None = None
    profile: ModelProfile | None = None
    repairs: Repairs = field(default_factory=Repairs)
    cooldown_until: float = 0
    outage_charged: bool = False  # since its last answer

    @property
    def label(self) -> str:
        """The embedded model's is known only once it runs."""
        return (self.profile.endpoint if self.profile else self.endpoint).label

    def cool_down(self, failure: Failure) -> None:
        """Go to the end of the chain for a while."""
        if failure.kind.cool_down:
            seconds = min(max(failure.kind.cool_down, failure.wait or 0), LONGEST_COOL_DOWN)
            self.cooldown_until = time.monotonic() + seconds

    def must_pay(self, exchange: Exchange, failure: Failure | None) -> bool:
        """An unanswered request may still be billed, so one is charged for each outage."""
        if not exchange.sent:
            return False
        if not (failure and failure.is_outage):
            return True
        first = not self.outage_charged
        self.outage_charged = True
        return first


async def _only_the_operator(account: int) -> bool:
    return account == OPERATOR


class Models:
    def __init__(
        self,
        config: ModelConfig,
        budget: BudgetConfig,
        store: Store,
        env: Mapping[str, str],
        notify_admins: Notify | None,
        is_admin: Callable[[int], Awaitable[bool]] = _only_the_operator,
    ) -> None:
        self.config = config
        self.budget = Budget(budget, store, notify_admins)
        self.incidents: deque[Incident] = deque(maxlen=100)  # the latest failed calls, oldest first
        self.last_success = 0.0
        self.delays: dict[int | None, str] = {}  # by turn: why its call is waiting to be made again
        self._store = store
        self._env = env
        self._http = Http(env)
        self._protocols: dict[str, type[Exchange]] = {
            "chat": ChatCompletions,
            "responses": Responses,
            "anthropic": Messages,
        }
        self._routes: dict[str, Route] = {}
        self._is_admin = is_admin
        self._permitted: set[str] = set()

    def add_protocol(self, name: str, exchange: type[Exchange]) -> None:
        """Let the config say `protocol = name`."""
        self._protocols[name] = exchange

    @cached_property
    def main(self) -> Endpoint:
        return resolve(self.config, self._env)

    @cached_property
    def offered(self) -> dict[str, Endpoint]:
        """Every model that the config names, by label."""
        others = self._resolve([*self.config.fallbacks, *self.config.choices, *self.config.auxiliary])
        found = {self.main.label: self.main}
        for endpoint in others:
            found.setdefault(endpoint.label, endpoint)
        return found

    def named(self, model: str) -> Endpoint | None:
        """One of `offered`, by its label or its bare name."""
        alike = (e for e in self.offered.values() if model.lower() in (e.label.lower(), e.name.lower()))
        return self.offered.get(model) or next(alike, None)

    def endpoint(self, model: str = "") -> Endpoint:
        """The model of that name, or the main one. Raises `ModelConfigError` if it cannot be used."""
        return (self.named(model) or self._resolve([model])[0]) if model else self.main

    def permit(self, model: str) -> None:
        """Let anyone's work use a model that the operator names outside `[model]`, as in an agent's file."""
        self._permitted.add(model)

    async def allows(self, model: str, spender: Spender) -> bool:
        """A model outside the config needs someone who chose it, and who is an admin now."""
        if not model or model in self._permitted or self.named(model):
            return True
        choice = spender.choice
        chooser = choice.by if choice and choice.model == model else spender.person
        return chooser is not None and await self._is_admin(chooser)

    async def require_allowed(self, model: str, spender: Spender) -> None:
        if not await self.allows(model, spender):
            raise ModelNotAllowed(
                "Only an admin can pick a model that the config does not name. "
                f"It names {', '.join(self.offered)}."
            )

    async def chat_choice(self, settings: Mapping[str, Any], spender: Spender) -> Choice | None:
        """What `/model` set in a session, unless whoever set it may no longer pick that."""
        if not (model := settings.get("model")):
            return None
        choice = Choice(model, settings.get("model_by") or spender.person or spender.scope)
        return choice if await self.allows(model, replace(spender, choice=choice)) else None

    async def check_budget(self, spender: Spender) -> None:
        """Raise `OverBudget` if the caps leave no room for even a short turn with the main model."""
        if self.main.provider is not EMBEDDED:
            tariff = await (await self._profile(self._route(self.main))).tariff(self.config.prices)
            output = self.main.choice.max_output or DEFAULT_OUTPUT
            await self.budget.check(spender, CostEstimate.for_tokens("", tariff, SHORTEST_PROMPT, output))

    def check(self) -> None:
        """Raise `ModelConfigError` for a mistake in any model that the config names."""
        for endpoint in (*self.offered.values(), *self._fallbacks, *self._auxiliary):
            self._protocol(endpoint)

    async def prepare(self, progress: Callable[[str], None]) -> None:
        """Find mistakes in the config now, and start the embedded model if it is the one in use."""
        self.check()
        await self._profile(self._route(self.main), progress)

    async def capabilities(self, model: str = "", *, auxiliary: bool = False) -> Capabilities:
        endpoint = self._auxiliary[0] if auxiliary else self.endpoint(model)
        return await (await self._profile(self._route(endpoint))).capabilities()

    async def local_server(self, model: str = "") -> ModelServer:
        """The child that runs an embedded model."""
        route = self._route(self.endpoint(model))
        await self._profile(route)
        assert route.embedded and route.embedded.served
        return route.embedded.served

    def stream(self, request: Request, spender: Spender) -> AsyncGenerator[ModelEvent]:
        chain = [self.endpoint(request.model), *self._fallbacks]
        return self._stream(chain, self._with_effort(request), spender)

    async def probe(self, request: Request, spender: Spender) -> None:
        """Raise as `stream` would without fallbacks, but hang up at the first word."""
        chain = [self.endpoint(request.model)]
        async with aclosing(self._stream(chain, self._with_effort(request), spender)) as events:
            await anext(events)

    async def overflowed(self, request: Request) -> None:
        """Lower the window below a request that proved too long, although the error did not say so."""
        profile = await self._profile(self._route(self.endpoint(request.model)))
        await _learn_window(profile, 0, request)

    def nearest_effort(self, model: str, wanted: str) -> str:
        """What a turn with this model is sent for `wanted`, as far as is known; empty for its default."""
        route = self._route(self.endpoint(model))
        known = route.profile.quirks if route.profile else quirks.by_name(route.endpoint)
        return route.repairs.effort(wanted, known, with_tools=True)

    async def complete(
        self, system: str, prompt: str, spender: Spender, *, max_tokens: int | None = None
    ) -> str:
        """One answer from the auxiliary chain."""
        request = Request(system=system, messages=[Message("user", prompt)], max_tokens=max_tokens)
        text = ""
        async for event in self._stream(self._auxiliary, request, spender):
            if isinstance(event, Completed):
                if event.capped:  # nobody would see that a summary or a verdict is partial
                    raise OverBudget("A daily spending cap is reached; an admin can raise it with /budget.")
                text = event.message.text
        return text.strip()

    async def decide(self, system: str, prompt: str, spender: Spender, shape: type[T]) -> T | None:
        """The auxiliary model's JSON answer as `shape`, or `None` if it gave no such thing."""
        for value in find_json(await self.complete(system, prompt, spender)):
            try:
                return msgspec.convert(value, shape, strict=False)
            except msgspec.ValidationError:
                continue
        return None

    async def close(self) -> None:
        await self.budget.close()
        for route in self._routes.values():
            if route.profile:
                route.profile.lookup.cancel()
                await asyncio.wait([route.profile.lookup])
            if route.embedded:
                await route.embedded.close()
        self._routes.clear()
        await self._http.close()

    @cached_property
    def _fallbacks(self) -> list[Endpoint]:
        return self._resolve(self.config.fallbacks)

    @cached_property
    def _auxiliary(self) -> list[Endpoint]:
        return self._resolve(self.config.auxiliary) or [self.main, *self._fallbacks]

    def _with_effort(self, request: Request) -> Request:
        return replace(request, effort=request.effort or self.config.effort)

    def _resolve(self, choices: Sequence[str | ModelChoice]) -> list[Endpoint]:
        tables = (ModelChoice(name=choice) if isinstance(choice, str) else choice for choice in choices)
        return [resolve(table, self._env, self.main) for table in tables]

    def _protocol(self, endpoint: Endpoint) -> type[Exchange]:
        if endpoint.protocol not in self._protocols:
            known = ", ".join(self._protocols)
            raise ModelConfigError(f"There is no model protocol called {endpoint.protocol}; known: {known}.")
        return self._protocols[endpoint.protocol]

    def _route(self, endpoint: Endpoint) -> Route:
        key = f"{endpoint.id} {endpoint.protocol} {endpoint.api_key}"
        if key not in self._routes:
            embedded = EmbeddedModel(endpoint.name) if endpoint.provider is EMBEDDED else None
            self._routes[key] = Route(endpoint, embedded)
        return self._routes[key]

    async def _profile(self, route: Route, progress: Callable[[str], None] = log.info) -> ModelProfile:
        endpoint = route.endpoint
        if route.embedded:
            try:
                server = await route.embedded.start(progress)
            except ModelError:
                self.incidents.append(Incident(time.time(), route.label, failures.UNREACHABLE.name))
                raise
            choice = replace(endpoint.choice, context=server.context, tools=server.tools, vision=False)
            choice = replace(choice, max_output=choice.max_output or server.longest_reply)
            endpoint = replace(endpoint, url=server.base_url, api_key=server.api_key, choice=choice)
            endpoint = replace(endpoint, name=server.name, label=f"local/{server.name}", small=server.small)
        if route.profile is None:
            headers = self._protocol(endpoint).headers(endpoint)
            route.profile = ModelProfile(endpoint, self._store, self._http, headers)
        route.profile.endpoint = endpoint  # a restarted child has a new port
        return route.profile

    async def _stream(
        self, chain: list[Endpoint], request: Request, spender: Spender
    ) -> AsyncGenerator[ModelEvent]:
        await self.require_allowed(request.model, spender)
        routes = list(dict.fromkeys(map(self._route, chain)))
        preferred = routes[0]
        routes.sort(key=lambda route: route.cooldown_until > time.monotonic())
        cause = Failure(failures.EMPTY)
        waits: list[float] = []  # as asked by each model that may come back
        for route in routes:
            try:
                async with aclosing(self._ask(route, request, spender, route is routes[-1])) as events:
                    async for event in events:
                        yield event
                return
            except Failure as failure:
                route.cool_down(failure)
                if failure.is_outage:
                    waits.append(failure.wait or 0)
                if route is preferred:  # a fallback's troubles, such as a smaller window, are not the cause
                    cause = failure
                    if failure.kind is failures.OVERFLOW:
                        raise ContextOverflow(failure.sentence(route.label)) from None
        raise _error_for(cause, preferred.label, waits, fell_back=len(routes) > 1)

    async def _ask(
        self, route: Route, request: Request, spender: Spender, last_resort: bool
    ) -> AsyncGenerator[ModelEvent]:
        """Call one model until it answers, or raise the `Failure` for which it is given up."""
        attempts = 0
        ceiling: int | None = None  # on the output, once the server has refused a higher bound
        on_trial: set[str] = set()  # quirks that errors have suggested, which are kept if the call then works
        truncated: tuple[Request, Failure] | None = None
        while True:
            profile = await self._profile(route)
            capabilities = await profile.capabilities()
            tariff = await profile.tariff(self.config.prices)
            known = profile.quirks | on_trial
            sent = route.repairs.apply(request, capabilities, known)
            sent, prefix = binding.still_bound(sent) if quirks.BINDS_THINKING in known else (sent, "")
            if truncated and truncated[0] == sent:  # it could only be paid for again, up to the same limit
                raise truncated[1]
            endpoint = quirks.adapted(profile.endpoint, known)
            exchange = self._protocol(endpoint)(endpoint, sent)
            exchange.quirks = known
            prompt = most_request_tokens(sent)
            limits = (
                ceiling,
                profile.known.longest_answer,
                bounds.within_window(sent, prompt, capabilities.context),
            )
            output = min(exchange.wanted_output(), *filter(None, limits))
            estimate = CostEstimate.for_tokens(profile.endpoint.label, tariff, prompt, output)
            async with self.budget.reserve(spender, estimate) as reservation:
                if exchange.max_tokens or ceiling or not estimate.is_free:
                    exchange.max_tokens = reservation.units
                failure = None
                try:
                    await profile.refuse_truncation(sent)
                    async with aclosing(exchange.run(self._http, profile.timeout)) as events:
                        async for event in events:
                            yield event
                    answer = binding.bound(exchange.answer(), prefix)
                except Failure as error:
                    failure = error
                    if exchange.working:
                        failure.is_outage = False  # the model is there, and each further try is paid for
                finally:
                    usage = exchange.spent()
                    if route.must_pay(exchange, failure):  # also for a stream that was cut or cancelled
                        reservation.charge(tariff.cost(usage), usage)
            if not failure:
                break
            self._note(profile.endpoint, failure)
            if exchange.spoke:
                yield Restarted()
            if failure.kind is failures.TRUNCATED:
                truncated = sent, failure
            if shown := quirks.shown_by(failure, profile.endpoint) - known:
                on_trial |= shown
            elif lower := bounds.lowered(failure, reservation.units):
                ceiling, is_models_limit = lower
                if is_models_limit:
                    await profile.learn(longest_answer=ceiling)
            elif await _learn(route, profile, failure, sent):
                continue
            elif quirks.responses_failed(failure, on_trial):
                on_trial.add(quirks.NO_RESPONSES)
            elif (pause := _pause(failure, attempts := attempts + 1, last_resort)) is not None:
                await self._wait(pause, spender, failure.sentence(route.label))
                request = second_try(request, failure, exchange)
            else:
                raise failure
        route.cooldown_until = 0
        route.outage_charged = False
        self.last_success = time.time()
        await _keep_quirks(profile, on_trial, exchange)
        capped = exchange.stop == "length" and reservation.units < estimate.most
        if mark := CUT_SHORT if capped else CUT_BY.get(exchange.stop):
            yield TextDelta(note := _below(answer.text, mark))
            answer = replace(answer, text=answer.text + note, opaque=None)
        yield Completed(answer, usage, capped)

    async def _wait(self, seconds: float, spender: Spender, reason: str) -> None:
        self.delays[spender.turn] = reason
        try:
            await asyncio.sleep(seconds)
        finally:
            self.delays.pop(spender.turn, None)

    def _note(self, endpoint: Endpoint, failure: Failure) -> None:
        for secret in filter(None, (endpoint.api_key, *endpoint.choice.headers.values())):
            if len(secret) > 3:
                failure.detail = failure.detail.replace(secret, "[hidden]")
        # A rejection can quote what a person wrote, and no erasure reaches the log.
        quotes_request = failure.kind in (*failures.REJECTIONS, failures.BAD_CALL)
        detail = (
            "--verbose logs why" if quotes_request and not log.isEnabledFor(logging.DEBUG) else failure.detail
        )
        log.warning("%s failed (%s): %s", endpoint.label, failure.kind.name, detail[:300])
        if failure.kind is not failures.OVERFLOW:
            self.incidents.append(Incident(time.time(), endpoint.label, failure.kind.name))


def _error_for(cause: Failure, model: str, waits: list[float], fell_back: bool) -> ModelError:
    explanation = cause.sentence(model)
    if fell_back:
        explanation = english("{cause} No fallback model answered either.", cause=explanation)
    error: ModelError
    if cause.kind in (failures.REFUSED, failures.FILTERED):
        error = ContentFiltered(explanation)
    elif cause.kind in failures.REJECTIONS:
        error = ModelRejected(explanation)
    else:
        error = ModelOutage(explanation, min(waits)) if waits else ModelError(explanation)
    error.reason = f"{model} failed ({cause.kind.name})"
    error.unexplained = cause.is_unexplained
    return error


def _below(text: str, mark: str) -> str:
    """What to add to a text that was cut, perhaps inside a block of code."""
    in_code = sum(line.startswith("```") for line in text.splitlines()) % 2
    return "\n```" * in_code + f"\n\n{mark}"


async def _keep_quirks(profile: ModelProfile, proven: set[str], answered: Exchange) -> None:
    learned = profile.known.quirks | proven
    if answered.thinking.closed_unopened:
        learned.add(quirks.OPENS_IN_THOUGHT)
    elif answered.spoke:
        learned.discard(quirks.OPENS_IN_THOUGHT)
    if learned != profile.known.quirks:
        await profile.learn(quirks=learned)


async def _learn_window(profile: ModelProfile, stated: int, refused: Request) -> None:
    # Images can pass a proxy's limit on bytes, which says nothing of the model's window.
    if stated or not refused.has_images:
        await profile.overflowed(stated, request_tokens(refused))


async def _learn(route: Route, profile: ModelProfile, failure: Failure, sent: Request) -> bool:
    """Whether the next try will differ in a way that this failure asked for."""
    if failure.kind is failures.OVERFLOW:
        await _learn_window(profile, failure.window, sent)
        return False
    ability = lacking(failure)
    if (ability == "tools" and sent.tools) or (ability == "vision" and sent.has_images):
        await profile.learn(lacks=profile.known.lacks | {ability})
        return True
    return route.repairs.learn(failure, sent)


def _pause(failure: Failure, attempts: int, last_resort: bool) -> float | None:
    """The seconds until the same model may be tried again, or `None` to give it up."""
    if attempts >= (failure.kind.attempts if last_resort else min(failure.kind.attempts, 2)):
        return None
    pause: float = max(failure.wait or 0, FIRST_PAUSE * 2 ** (attempts - 1) * random.uniform(0.75, 1.25))
    return pause if pause <= (LONGEST_PAUSE if last_resort else PAUSE_WITH_FALLBACK) else None
