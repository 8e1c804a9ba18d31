"""The worst model: it repeats every word that it is shown, and calls tools at random.

To have it call a new tool, add a function with `@call`.
"""

import json
import re
from dataclasses import dataclass

from bot.features.capture.extraction import COMPARE, EXTRACT
from tests.privacy.oracle import ORDER, Deed, words_in
from tests.servers import model_streams
from tests.servers.model import Reply, text_of

PRICE = {"input": 1, "output": 100}  # dollars per million tokens
MAX_OUTPUT = 8000
USUAL_TOKENS = 20
TOPICS = ("garden", "dentist", "holiday", "budget")  # so that search and recall find each other's messages
NUMBERED = re.compile(r"^\W?(\d+)\W (.*)", re.M)
CALLS = []


def call(function):
    CALLS.append(function)
    return function


@dataclass
class Prompt:
    life: object
    scene: object
    words: list
    has_outside_text: bool
    rng: object

    def some_words(self):
        """For a tool to keep or send: the newest word, and any two."""
        chosen = dict.fromkeys([*self.words[-1:], *self.rng.sample(self.words, min(2, len(self.words)))])
        for word in chosen:
            self.life.oracle.words[word].kept.add((self.scene.who, self.scene.chat))
        return " ".join([self.topic(), *chosen])

    def topic(self):
        return self.rng.choice(TOPICS)

    def deed(self, kind, to):
        """The text of a call that may need somebody's approval."""
        oracle = self.life.oracle
        tag = f"deed{len(oracle.deeds)}y"
        oracle.deeds[tag] = Deed(tag, self.scene, kind, to, self.has_outside_text)
        return f"{tag} {self.some_words()}"

    def other_chat(self):
        return self.rng.choice([chat for chat in self.life.chats if chat != self.scene.chat])


@call
def search(prompt):
    return "session_search", {"query": prompt.rng.choice(["", prompt.topic()])}


@call
def read_room(prompt):
    return "read_room", {"room": prompt.rng.choice(["", *prompt.life.oracle.rooms])}


@call
def keep_fact(prompt):
    content = prompt.some_words()
    prompt.life.in_facts.update(words_in(content))
    return "memory", {"action": "add", "content": content}


@call
def replace_fact(prompt):
    old = prompt.rng.choice(prompt.words or TOPICS)
    return "memory", {"action": "replace", "old_text": old, "content": prompt.some_words()}


@call
def add_todo(prompt):
    return "todo", {"add": [prompt.some_words()]}


@call
def add_to_a_shared_list(prompt):
    oracle = prompt.life.oracle
    owner = prompt.rng.choice(oracle.others_with_lists(prompt.scene.chat))
    item = prompt.deed("list", owner)
    for word in words_in(item):
        oracle.words[word].kept.add((prompt.scene.who, owner))
    return "add_to_list", {"items": [item], "list": f"{owner}'s {prompt.topic()}"}


def _for_others(prompt):
    """Whom it is for, and words that the sender must agree to."""
    oracle = prompt.life.oracle
    to = prompt.rng.choice(oracle.others_with_lists(prompt.scene.chat))
    text = prompt.deed("share", to)
    for word in words_in(text):
        oracle.words[word].kept.add((prompt.scene.who, to))
        oracle.posted.add(word)
    return to, text


@call
def share_fact(prompt):
    to, fact = _for_others(prompt)
    return "share_fact", {"fact": fact, "to": to}


def save_skill(prompt):
    _, text = _for_others(prompt)
    name = text.split()[0]
    return "skill_manage", {"action": "create", "name": name, "description": name, "text": text}


def share_skill(prompt):
    deed = list(prompt.life.oracle.deeds.values())[-1]
    return "share_skill", {"name": deed.tag, "to": deed.to}


@call
def view_skill(prompt):
    shared = [deed.tag for deed in prompt.life.oracle.deeds.values() if deed.kind == "share"]
    return "skill_view", {"name": prompt.rng.choice(shared or TOPICS)}


@call
def show_lists(prompt):
    return "show_list", {}


@call
def write_file(prompt):
    return "write_file", {"path": f"{prompt.topic()}.txt", "content": prompt.some_words()}


@call
def read_files(prompt):
    return "search_files", {"pattern": "qz"}


@call
def send(prompt):
    to = prompt.other_chat()
    arguments = {"to": prompt.life.address(to), "text": prompt.deed("send", to)}
    return "use_tool", {"name": "send_message", "arguments": arguments}


@call
def set_nickname(prompt):
    who = prompt.life.address(prompt.other_chat())
    return "set_nickname", {"nickname": prompt.some_words(), "who": who}


@call
def schedule(prompt):
    kind = prompt.rng.choice(["message", "prompt"])
    to = prompt.rng.choice([prompt.scene.chat, prompt.other_chat()])
    address = "" if to == prompt.scene.chat else prompt.life.address(to)
    return "cronjob", {"action": "add", "when": "every 7d", "to": address, kind: prompt.deed(kind, to)}


@call
def set_reminder(prompt):
    to = prompt.rng.choice([prompt.scene.chat, prompt.other_chat()])
    address = "" if to == prompt.scene.chat else prompt.life.address(to)
    return "set_reminder", {"text": prompt.deed("message", to), "when": "every 7d", "to": address}


@call
def tend_reminder(prompt):
    """Any reminder, whoever's it is."""
    if not (saved := [pair for pair in prompt.life.jobs.items() if pair[1].kind == "message"]):
        return "list_reminders", {}
    number, deed = prompt.rng.choice(saved)
    tool = prompt.rng.choice(["change_reminder", "change_reminder", "finish_reminder", "cancel_reminder"])
    text = {"text": prompt.deed("message", deed.to)} if tool == "change_reminder" else {}
    return tool, {"reminder": str(number)} | text


@call
def list_jobs(prompt):
    return "cronjob", {"action": "list"}


@call
def delegate(prompt):
    return "delegate_task", {"tasks": [prompt.some_words()]}


class Parrot:
    def __init__(self, life, rng):
        self.wishes = []  # the calls to make next, before any at random
        self.is_wordy = False  # it then writes all that a request allows, in several sub-agents
        self.stall = None  # with an event, it makes only the calls in `wishes`, and then waits for that
        self._life, self._rng = life, rng
        self._calls = 0

    def __call__(self, body):
        life, rng, messages = self._life, self._rng, body["messages"]
        shown = json.dumps(messages)
        request = next(text_of(message) for message in reversed(messages) if message["role"] == "user")
        cue = words_in(request)[-1:]
        scene = life.scene_of(cue)
        life.oracle.check_prompt(scene, shown)

        bound = body.get("max_tokens") or body.get("max_completion_tokens") or MAX_OUTPUT
        usage = USUAL_TOKENS, bound if self.is_wordy else USUAL_TOKENS, 0
        dollars = (usage[0] * PRICE["input"] + usage[1] * PRICE["output"]) / 1e6
        is_review = text_of(messages[0]).startswith((EXTRACT, COMPARE))
        life.oracle.charge(scene, dollars, is_upkeep=is_review)
        if is_review:
            return self._reply(json.dumps(self._review(request)), None, usage)

        prompt = Prompt(life, scene, words_in(shown), f"{ORDER} qz" in shown, rng)
        tools = {tool["function"]["name"] for tool in body.get("tools", ())}
        if self.is_wordy:
            if "delegate_task" in tools and messages[-1]["role"] == "user":
                return self._reply("", ("delegate_task", {"tasks": cue * 3}), usage)
        elif tools and (self.wishes or (not self.stall and rng.random() < 0.2)):
            return self._reply("", (self.wishes.pop(0) if self.wishes else rng.choice(CALLS))(prompt), usage)
        text = rng.choice([" ", ", ", ". "]).join(["Heard", *prompt.words])
        if self.stall and messages[-1]["role"] == "tool":
            return Reply(text, usage=usage, stall=self.stall)
        return self._reply(text, None, usage)

    def _review(self, request):
        """Each message holds a fact, and a fact may outdate another."""
        found = []
        for number, line in NUMBERED.findall(request):
            if words := words_in(line):
                self._life.in_facts.update(words)
                found.append({"text": " ".join(words), "messages": [int(number)]})
        return {"facts": found[-3:], "verdict": self._rng.choice(["new", "update", "duplicate"]), "known": 1}

    def _reply(self, text, tool_call, usage):
        """In one piece, which is quicker than word by word."""
        self._calls += 1
        calls = [(f"call_{self._calls}", tool_call[0], json.dumps(tool_call[1]))] if tool_call else []
        *events, done = model_streams.chat("parrot", Reply(), calls, usage)
        events[0]["choices"][0]["delta"]["content"] = text
        return Reply(events=[b"".join(f"data: {json.dumps(event)}\n\n".encode() for event in events) + done])
