"""What people do in the app. To the oracle it is their account's direct chat."""

import re
import secrets

from bot.features.app.site import Site
from bot.web import listening
from bot.web.config import DashboardConfig
from tests.bot.app.members import client, link_in
from tests.privacy.actions import NotNow, action, text_of
from tests.privacy.oracle import HOUSEHOLD, Objection, Scene, words_in
from tests.support import until

ACTIONS = {}


class Phones:
    """Each keeps its cookie, whatever becomes of its owner."""

    def __init__(self, life):
        self.life = life
        self.cookies = {}
        self.pages = []

    async def set_up(self, stack):
        self._http = await stack.enter_async_context(client("http://127.0.0.1"))

    async def serve(self):
        app = self.life.app
        app.tasks.spawn(listening.serve(app, DashboardConfig(port=0)))
        url = await until(lambda: listening.url_of(app.config))
        self._http.base_url, self._http.headers["Origin"] = f"{url}/app", url
        self.pages = self.pages or [one.menu.path for _, one in Site(app).frame.addons if one.menu]

    async def request(self, who, path, fields=None, **options):
        """The oracle sees each answer."""
        self.life.note(f"{who} in the app: {path} {fields or ''}")
        self._http.cookies = {f"mynah-app{self._http.base_url.port}": self.cookies.get(who, "")}
        response = await self._http.request("GET" if fields is None else "POST", path, data=fields, **options)
        assert response.status_code < 500, response.text
        if response.is_success and not self.life.oracle.is_member(who):
            raise Objection("guest", f"{who} is no member, and got {path}")
        self.life.oracle.check_shown(who, response.text)
        return response

    async def of_anyone(self):
        """Somebody who has, or had, a phone signed in."""
        life = self.life
        if life.will_crash:
            raise NotNow
        who = life.rng.choice(
            [one for one in life.oracle.roles if life.oracle.is_member(one) or one in self.cookies]
        )
        if life.oracle.is_member(who) and (await self.request(who, "/more")).status_code == 401:
            link = link_in(text_of(await life.say(who, who, "/app")))
            [self.cookies[who]] = (await self.request(who, "/sign-in", {"code": link})).cookies.values()
        return who

    async def submit(self, who, path, fields, **options):
        self.life.oracle.wrote(who, who, f"{fields} {options}")
        response = await self.request(who, path, fields, **options)
        await self.life.settle(who, who)
        return response

    async def read_chat(self, who):
        return await self.request(who, "/chat/earlier?before=999999")


def some_row(life, table):
    """Anybody's."""
    if not (rows := life.house.query(f"select id, text from {table} order by id")):
        raise NotNow
    return life.rng.choice(rows[-8:])


@action(12, ACTIONS)
async def talk_in_the_app(life):
    who = await life.phones.of_anyone()
    text = life.phrase(who, who)
    life.scenes[tuple(words_in(text))] = Scene(who, who)
    file = {"file": ("notes.txt", life.phrase(who, who, outside=True).encode())}
    fields = {"text": text, "key": secrets.token_hex(16)}
    await life.phones.submit(who, "/chat", fields, files=file if life.rng.random() < 0.2 else None)
    while denial := re.findall(
        r'data-say=\\"(/answer [^"\\]+)\\">Deny', (await life.phones.read_chat(who)).text
    ):
        fields = {"text": denial[-1], "key": secrets.token_hex(16), "pressed": "button"}
        await life.phones.submit(who, "/chat", fields)


@action(10, ACTIONS)
async def browse_the_app(life):
    who = await life.phones.of_anyone()
    for path in life.rng.sample(life.phones.pages, 3):
        await life.phones.request(who, path)
    await life.phones.read_chat(who)
    for (post,) in life.house.query("select id from posts where file != '' order by id desc limit 2"):
        await life.phones.request(who, f"/chat/files/{post}")


@action(5, ACTIONS)
async def add_to_any_list_in_the_app(life):
    number, _ = some_row(life, "lists")
    who = await life.phones.of_anyone()
    text = life.phrase(who, who)
    [(scope,)] = life.house.query("select scope from lists where id = :id", id=number)
    rooms = life.house.query("select name from rooms where scope = :scope", scope=scope)
    owner = HOUSEHOLD if scope == 1 else rooms[0].name if rooms else None
    if owner and life.oracle.may_list_for(who, who, owner):
        life.oracle.give(owner, words_in(text))
    await life.phones.submit(who, f"/lists/{number}/add", {"text": text})
    await life.phones.request(who, "/lists")


@action(3, ACTIONS)
async def set_a_reminder_in_the_app(life):
    who = await life.phones.of_anyone()
    await life.phones.submit(who, "/reminders", {"text": life.phrase(who, who), "when": "every 7d"})
    await life.phones.submit(who, f"/reminders/{life.rng.randint(1, 9)}/pause", {})


@action(4, ACTIONS)
async def remember_and_forget_in_the_app(life):
    who = await life.phones.of_anyone()
    text = life.phrase(who, who)
    [word] = words_in(text)
    life.in_facts.add(word)
    await life.phones.submit(who, "/memory", {"text": text})
    if life.rng.random() < 0.5:
        return
    for (fact,) in life.house.query("select id from facts where text = :text", text=text):
        await life.phones.submit(life.rng.choice(list(life.phones.cookies)), f"/memory/{fact}/forget", {})
        if not life.house.query("select id from facts where text = :text", text=text):
            life.oracle.forget(word, [])


@action(2, ACTIONS)
async def erase_in_the_app(life):
    who = await life.phones.of_anyone()
    account = re.search(r'data-account="(\d+)"', (await life.phones.request(who, "/data")).text)
    if account and (await life.phones.submit(who, "/data/erase", {"account": account[1]})).is_success:
        life.oracle.erase(who)
