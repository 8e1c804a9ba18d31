"""One long chat through the whole app, in a small window, with a summariser that drops every identifier."""

import io
import json
import time
from contextlib import redirect_stdout
from dataclasses import dataclass

from bot.app import App
from bot.cli.console import Console
from bot.config import Config
from bot.features.compaction.summary import SECTIONS
from memory.scopes import OPERATOR, Audience
from tests.harness import House
from tests.servers.model import ModelServer, Reply, last_text

WINDOW = 8000
PLANTED = 20
FORGETFUL = "\n".join(f"## {name}\nThey talked about the garden." for name in SECTIONS)


@dataclass
class Outcome:
    cpu: list[float]  # seconds for each turn, the scripted server's share included
    overflows: int
    rounds: int
    planted: int
    in_prompt: int  # of the last request
    found: int  # by search


async def converse(folder, turns):
    codes = {number * turns // PLANTED + 1: f"ZX-{7001 + 37 * number}" for number in range(PLANTED)}
    async with ModelServer(context=WINDOW) as server:

        def respond(body):
            del server.requests[:-1], server.headers[:]
            if "tools" not in body:
                return FORGETFUL
            if body["messages"][-1]["role"] == "user" and last_text(body).endswith("?"):
                return Reply(calls=[("todo", {})])
            return "That sounds like a fine plan for the garden. " * 3

        server.respond = respond
        house = House(folder / "home", server)
        house.write_config()
        async with App.open(Config(house.home)) as app:
            cpu = []
            with redirect_stdout(io.StringIO()):
                console = await Console.open(app, screen=False, background=True)
                for turn in range(turns):
                    text = f"On day {turn} I watered the beans and the peas{'?' if turn % 10 == 5 else '.'}"
                    began = time.process_time()
                    await console.say(f"My parcel is {codes[turn]}." if turn in codes else text)
                    cpu.append(time.process_time() - began)
                    if "tools" in server.requests[-1]:
                        last = server.requests[-1]
            assert not console.terminal.failed
            found = 0
            for code in codes.values():
                hits = await app.searcher.messages(Audience(OPERATOR), code, 3)
                found += any(code in hit.text for hit in hits)
        ((rounds,),) = house.query("select count(*) from compactions where outcome = 'done'")
    in_prompt = sum(code in json.dumps(last) for code in codes.values())
    return Outcome(cpu, len(server.rejected), rounds, len(codes), in_prompt, found)
