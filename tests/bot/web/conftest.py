from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
import openai
import pytest

from bot.app import App
from bot.web import listening
from bot.web.config import LOCK, DashboardConfig
from memory.identity import tokens
from memory.scopes import OPERATOR
from tests.support import until


@dataclass
class Web:
    app: App
    url: str
    http: httpx.AsyncClient

    async def token(self, person="Operator", kind="api"):
        def issue(db):
            return tokens.issue(db, self.app.access.find_person(db, person).account.scope, kind)

        return await self.app.store.write(issue)

    async def bearer(self, person="Operator", kind="api"):
        return {"Authorization": f"Bearer {await self.token(person, kind)}"}

    async def openai(self, person="Operator"):
        return openai.AsyncOpenAI(base_url=f"{self.url}/v1", api_key=await self.token(person))

    async def link(self):
        return f"{self.url}/sign-in#{await self.app.store.write(tokens.issue, OPERATOR, 'code', '', 60)}"

    async def sign_in(self):
        self.http.headers["Origin"] = self.url
        (await self.http.post("/sign-in", data={"code": await self.link()})).raise_for_status()


async def address_of(house):
    file = house.home / "run" / LOCK
    return await until(lambda: file.exists() and file.read_text())


@asynccontextmanager
async def serving(house, prepare=None):
    house.config.setdefault("dashboard", {}).setdefault("port", 0)
    async with house.app(prepare) as app:
        app.tasks.spawn(listening.serve(app, app.settings("dashboard", DashboardConfig)))
        url = await address_of(house)
        async with httpx.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
            yield Web(app, url, http)


@pytest.fixture
async def web(house):
    async with serving(house) as web:
        yield web
