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
from typing import TYPE_CHECKING, TypeVar

import msgspec
from msgspec.structs import replace

from agent.models import failures
from agent.models.budget import Budget
from agent.models.chat import ChatCompletions
from agent.models.config import BudgetConfig, ModelChoice, ModelConfig
from agent.models.exchange import Exchange
from agent.models.facts import Profile
from agent.models.failures import Failure, Incident
from agent.models.http import Http
from agent.models.lenient import find_json
from agent.models.messages import Messages
from agent.models.providers import EMBEDDED, Endpoint, resolve
from agent.models.repairs import Repairs, lacking
from agent.models.responses import Responses
from agent.models.tokens import request_tokens
from agent.models.types import (
    Completed,
    ContextOverflow,
    Message,
    ModelConfigError,
    ModelError,
    ModelEvent,
    ModelFacts,
    ModelOutage,
    Request,
    Restarted,
    Spender,
    TextDelta,
)
from memory.store import Store

if TYPE_CHECKING:
    from agent.models.local import EmbeddedModel

log = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_PAUSE = 0.25  # seconds before the first retry; each later one waits twice as long
LONGEST_PAUSE = 30
PAUSE_WITH_FALLBACK = 2
LONGEST_COOL_DOWN = 3600


@dataclass(eq=False)
class Route:
    """A model in use."""

    endpoint: Endpoint
    embedded: "EmbeddedModel | None" = None
    profile: Profile | None = None
    repairs: Repairs = field(default_factory=Repairs)
    resting_until: float = 0

    @property
    def label(self) -> str:
        """The embedded model's is known only once it runs."""
        return (self.profile.endpoint if self.profile else self.endpoint).label

    def rest(self, failure: Failure) -> None:
        """Go to the end of the chain for a while."""
        if failure.kind.cool_down:
            seconds = min(max(failure.kind.cool_down, failure.wait or 0), LONGEST_COOL_DOWN)
            self.resting_until = time.monotonic() + seconds


class Models:
    def __init__(
        self,
        config: ModelConfig,
        budget: BudgetConfig,
        store: Store,
        env: Mapping[str, str],
        notify_admins: Callable[[str], Awaitable[None]],
    ) -> None:
        self.config = config
        self.budget = Budget(budget, config.prices, store, notify_admins)
        self.incidents: deque[Incident] = deque(maxlen=100)  # the latest failed calls, oldest first
        self.last_success = 0.0
        self._store, self._env, self._http = store, env, Http(env)
        self._protocols: dict[str, type[Exchange]] = {
            "chat": ChatCompletions,
            "responses": Responses,
            "anthropic": Messages,
        }
        self._routes: dict[str, Route] = {}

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

    def check(self) -> None:
        """Raise `ModelConfigError` for a mistake in any model that the config names."""
        for endpoint in (*self.offered.values(), *self._fallbacks, *self._auxiliary):
            self._protocol(endpoint)

    async def prepare(self, progress: Callable[[str], None]) -> None:
        """Find mistakes in the config now, and start the embedded model if it is the one in use."""
        self.check()
        await self._profile(self._route(self.main), progress)

    async def facts(self, model: str = "", *, auxiliary: bool = False) -> ModelFacts:
        endpoint = self._auxiliary[0] if auxiliary else self.endpoint(model)
        return await (await self._profile(self._route(endpoint))).facts()

    def stream(self, request: Request, spender: Spender) -> AsyncGenerator[ModelEvent]:
        if not request.effort and self.config.effort:
            request = replace(request, effort=self.config.effort)
        return self._stream([self.endpoint(request.model), *self._fallbacks], request, spender)

    async def complete(
        self, system: str, prompt: str, spender: Spender, *, max_tokens: int | None = None
    ) -> str:
        """One answer from the auxiliary chain."""
        request = Request(system=system, messages=[Message("user", prompt)], max_tokens=max_tokens)
        text = ""
        async for event in self._stream(self._auxiliary, request, spender):
            if isinstance(event, Completed):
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
        await self.budget.settle()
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
            self._routes[key] = route = Route(endpoint)
            if endpoint.provider is EMBEDDED:
                from agent.models.local import EmbeddedModel

                route.embedded = EmbeddedModel(endpoint.name)
        return self._routes[key]

    async def _profile(self, route: Route, progress: Callable[[str], None] = log.info) -> Profile:
        endpoint = route.endpoint
        if route.embedded:
            server = await route.embedded.start(progress)
            choice = replace(endpoint.choice, context=server.context, tools=server.tools, vision=False)
            endpoint = replace(endpoint, url=server.base_url, api_key=server.api_key, choice=choice)
            endpoint = replace(endpoint, name=server.name, label=f"local/{server.name}")
        if route.profile is None:
            headers = self._protocol(endpoint).headers(endpoint)
            route.profile = Profile(endpoint, self._store, self._http, headers)
        route.profile.endpoint = endpoint  # a restarted child has a new port
        return route.profile

    async def _stream(
        self, chain: list[Endpoint], request: Request, spender: Spender
    ) -> AsyncGenerator[ModelEvent]:
        routes = list(dict.fromkeys(map(self._route, chain)))
        preferred, now = routes[0], time.monotonic()
        routes.sort(key=lambda route: route.resting_until > now)
        verdict = ""
        waits: list[float] = []  # as asked by each model that may come back
        for route in routes:
            try:
                async with aclosing(self._ask(route, request, spender, route is routes[-1])) as events:
                    async for event in events:
                        yield event
                return
            except Failure as failure:
                route.rest(failure)
                if failure.is_outage:
                    waits.append(failure.wait or 0)
                if route is preferred:  # a fallback's troubles, such as a smaller window, are not the cause
                    verdict = failure.sentence(route.label)
                    if failure.kind is failures.OVERFLOW:
                        raise ContextOverflow(verdict) from None
        if len(routes) > 1:
            verdict += " No fallback model answered either."
        raise ModelOutage(verdict, min(waits)) if waits else ModelError(verdict)

    async def _ask(
        self, route: Route, request: Request, spender: Spender, last_resort: bool
    ) -> AsyncGenerator[ModelEvent]:
        """Call one model until it answers, or raise the `Failure` for which it is given up."""
        attempts = 0
        while True:
            await self.budget.check(spender)
            profile = await self._profile(route)
            sent = route.repairs.apply(request, await profile.facts())
            exchange = self._protocol(profile.endpoint)(profile.endpoint, sent)
            try:
                await profile.refuse_truncation(sent)
                async with aclosing(exchange.run(self._http, profile.timeout)) as pieces:
                    async for text in pieces:
                        yield TextDelta(text)
                answer = exchange.answer()
                break
            except Failure as error:
                failure = error
            finally:
                if exchange.accepted:  # a stream that was cut or cancelled is charged for too
                    self.budget.record(spender, profile, exchange.spent())
            self._note(profile.endpoint, failure)
            if exchange.spoke:
                failure.is_outage = False  # the model is there, and each further try would be paid for
                yield Restarted()
            if not await _learn(route, profile, failure, sent):
                attempts += 1
                if not await _pause(failure, attempts, last_resort):
                    raise failure
        route.resting_until, self.last_success = 0, time.time()
        yield Completed(answer, exchange.spent())

    def _note(self, endpoint: Endpoint, failure: Failure) -> None:
        for secret in filter(None, (endpoint.api_key, *endpoint.choice.headers.values())):
            if len(secret) > 3:
                failure.detail = failure.detail.replace(secret, "[hidden]")
        log.warning("%s failed (%s): %s", endpoint.label, failure.kind.name, failure.detail[:300])
        if failure.kind is not failures.OVERFLOW:
            self.incidents.append(Incident(time.time(), endpoint.label, failure.kind.name))


async def _learn(route: Route, profile: Profile, failure: Failure, sent: Request) -> bool:
    """Whether the next try will differ in a way that this failure asked for."""
    if failure.kind is failures.OVERFLOW:
        # Images can pass a proxy's limit on bytes, which says nothing of the model's window.
        if failure.window or not sent.has_images:
            await profile.overflowed(failure.window, request_tokens(sent))
        return False
    ability = lacking(failure)
    if (ability == "tools" and sent.tools) or (ability == "vision" and sent.has_images):
        await profile.lacks(ability)
        return True
    return route.repairs.learn(failure, sent)


async def _pause(failure: Failure, attempts: int, last_resort: bool) -> bool:
    """Wait until the same model may be tried again, or return False to give it up."""
    if attempts >= (failure.kind.attempts if last_resort else min(failure.kind.attempts, 2)):
        return False
    pause = max(failure.wait or 0, FIRST_PAUSE * 2 ** (attempts - 1) * random.uniform(0.75, 1.25))
    if pause > (LONGEST_PAUSE if last_resort else PAUSE_WITH_FALLBACK):
        return False
    await asyncio.sleep(pause)
    return True
