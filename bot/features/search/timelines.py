"""Puts a turn's messages, model calls, tool calls and questions in order."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row

from memory.reports import dashboard
from memory.reports.dashboard import StoredMessage


@dataclass(eq=False)
class Step:
    time: float
    kind: str  # a message's role, "model", "question", or "call" for a tool call that has no result
    what: Any
    arguments: str = ""  # of a tool


@dataclass
class Timeline:
    """One turn, or a stretch of messages that had none, as imported ones do."""

    turn: Row[Any] | None
    steps: list[Step]
    cost: float  # of the whole turn, as are the tokens
    tokens: int


def timelines_of(db: Connection, said: list[StoredMessage]) -> list[Timeline]:
    """For one page. Each step goes with one message of its turn, and so is on one page alone."""
    ids = {message.turn for message in said if message.turn}
    turns = dashboard.turns(db, ids)
    events = _events(db, ids)
    whole = dashboard.with_whole_turns(db, said)
    steps: dict[int, list[Step]] = {}
    for turn in {message.turn for message in said}:
        steps |= _by_message([message for message in whole if message.turn == turn], events[turn])
    return [
        _timeline(turns.get(turn or 0), [step for one in messages for step in steps[one.id]], events[turn])
        for turn, messages in groupby(said, key=lambda message: message.turn)
    ]


def without_messages(db: Connection, turn: Row[Any]) -> Timeline:
    events = _events(db, {turn.id})[turn.id]
    return _timeline(turn, events, events)


def _events(db: Connection, turns: set[int]) -> dict[int | None, list[Step]]:
    """Each turn's model calls and questions, in order."""
    steps = [Step(call.time, "model", call) for call in dashboard.model_calls(db, turns)]
    steps += [Step(asked.asked, "question", asked) for asked in dashboard.asked(db, turns)]
    events = defaultdict(list)
    for step in sorted(steps, key=lambda step: step.time):
        events[step.what.turn].append(step)
    return events


def _timeline(turn: Row[Any] | None, steps: list[Step], events: list[Step]) -> Timeline:
    calls = [step.what for step in events if step.kind == "model"]
    cost = sum(call.cost or 0 for call in calls)
    return Timeline(turn, steps, cost, sum(call.input + call.output for call in calls))


def _by_message(messages: list[StoredMessage], waiting: list[Step]) -> dict[int, list[Step]]:
    answered = {message.detail.tool_call_id for message in messages}
    arguments: dict[str, str] = {}
    steps = {}
    for message in messages:
        due = [step for step in waiting if step.time <= message.time]
        # A call may be recorded a moment after its answer, but belongs before it.
        if message.role == "assistant" and not any(step.kind == "model" for step in due):
            due += [step for step in waiting if step.kind == "model"][:1]
        waiting = [step for step in waiting if step not in due]
        calls = message.detail.tool_calls
        arguments |= {call.id: call.arguments for call in calls}
        steps[message.id] = [
            *due,
            Step(message.time, message.role, message, arguments.get(message.detail.tool_call_id, "")),
            *(Step(message.time, "call", call, call.arguments) for call in calls if call.id not in answered),
        ]
    steps[messages[-1].id] += waiting
    return steps
