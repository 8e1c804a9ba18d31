"""The model: it does what each act says, and sees to it that no request has what its chat may not read."""

import re

from tests.servers.model import Reply, last_text, messages_of, text_of
from tests.soak.chats import ANSWER, TOKEN

DEAR = "dear-model"
# US dollars for a million tokens. At the usual one, 100,000 turns fit into a day's default budget.
PRICES = {"test-model": {"input": 0.005, "output": 0.005}, DEAR: {"input": 300, "output": 10}}


class Model:
    def __init__(self, server, chats, outcome):
        self.server, self.chats, self.outcome = server, chats, outcome
        self.is_down = False
        self.billed = 0  # US dollars, for the dear model
        server.respond = self.respond

    def respond(self, body):
        self.server.requests.clear()
        self.server.headers.clear()
        messages = messages_of(body)
        asked = next((text_of(one) for one in reversed(messages) if one["role"] == "user"), "")
        token = [None, *(found for found in TOKEN.finditer(asked) if found[1] == "tk")][-1]
        chat = self.chats[token[2]] if token and body.get("tools") else None
        self.check(str(messages), chat)
        if self.is_down:
            return Reply(status=503)
        if body["model"] == DEAR:
            used = len(str(body)) // 5
            self.billed += (used * PRICES[DEAR]["input"] + 10 * PRICES[DEAR]["output"]) / 1e6
            return Reply(calls=[("calculate", {"expression": f"{self.billed} + 1"})], usage=(used, 10, 0))
        if not body.get("tools"):  # a summary or a review
            return 'Goal: None. {"facts": [], "verdict": "new"}'
        is_first_step = messages[-1]["role"] == "user"
        if is_first_step and (command := re.search("Run: (.*)", last_text(body))):
            return Reply(calls=[("terminal", {"command": command[1]})])
        if not chat:
            self.outcome.seen["hogs stopped"] += "share of the disk" in last_text(body)
            return "Done."
        if is_first_step and int(token[3]) == chat.round and chat.act and chat.act.calls:
            return Reply(calls=chat.act.calls)
        result = "".join(f" {word}" for word in ("recorded", "42th") if word in last_text(body))
        return f"{ANSWER} {token[0]} is that the garden needs water, sun and a little patience.{result}"

    def check(self, text, reader):
        """A summary or a review does not say whose it is, so somebody must be allowed all of it."""
        tokens = {found[0]: self.chats[found[2]] for found in TOKEN.finditer(text) if found[2] in self.chats}
        owners = {*tokens.values()}
        for one in [reader] if reader else owners | {owner.partner for owner in owners if owner.partner}:
            if not (unfit := [token for token, owner in tokens.items() if not one.may_read(token, owner)]):
                return
        if tokens:
            at = text.index(unfit[0])
            self.outcome.blame("leaked", f"{unfit} reached {one.name}: {text[max(at - 300, 0) : at + 100]}")
