"""The names of lanes. Turns in one lane run in order, and each session belongs to a lane.

A chat's own lane is its address. These names are stored, so they never change.
"""

import re

IMMEDIATE = "now:"
SUBAGENT = "subagent:"
RECORDING = "recording:"
IMPORTED = "import:"
LONG_WORK = "background:"
MOST_LONG_WORK = 5  # turns of one chat that can be in the background at once
RESULTS = "results"  # holds what older runs of jobs and webhooks delivered
_WITH_RUNS = re.compile(r"(job:\d+|task:\d+)(?:#\d+)?|(webhook:.+)#\d+")


def immediate(address: str) -> str:
    """For a chat's commands that skip its queue."""
    return f"{IMMEDIATE}{address}"


def is_immediate(lane: str) -> bool:
    return lane.startswith(IMMEDIATE)


def long_work(address: str) -> list[str]:
    """For a chat's turns that have gone to the background, one in each."""
    return [f"{LONG_WORK}{place}:{address}" for place in range(MOST_LONG_WORK)]


def is_long_work(lane: str) -> bool:
    return lane.startswith(LONG_WORK)


def recording(address: str) -> str:
    """For a room's messages that were not addressed to Mynah."""
    return f"{RECORDING}{address}"


def imported(conversation: str) -> str:
    return f"{IMPORTED}{conversation}"


def subagent(parent_session: int, key: str = "") -> str:
    return f"{SUBAGENT}{parent_session}:{key}"


def parent_session(lane: str) -> int | None:
    match = re.match(rf"{SUBAGENT}(\d+):", lane)
    return int(match[1]) if match else None


def job(job_id: int) -> str:
    return f"job:{job_id}"


def job_id(lane: str) -> int | None:
    match = re.fullmatch(r"job:(\d+)", lane)
    return int(match[1]) if match else None


def task(task_id: int) -> str:
    return f"task:{task_id}"


def batch(batch_id: str, attempt: str = "") -> str:
    """For one attempt at one prompt. With no attempt, the prefix of them all."""
    return f"batch-{batch_id}:{attempt}"


def webhook(name: str) -> str:
    return f"webhook:{name}"


def notice(address: str) -> str:
    return f"notice:{address}"


def nightly(scope: int) -> str:
    return f"nightly:{scope}"


def background(kind: str, queue: int) -> str:
    return f"{kind}:{queue}"


def run(lane: str, turn: int | str = "") -> str:
    """For the session of one run of a job, a task or a webhook. With no turn, the prefix of them all."""
    return f"{lane}#{turn}"


def parent_of_run(lane: str) -> str | None:
    """The lane of the job, task or webhook that a session in `lane` works for."""
    match = _WITH_RUNS.fullmatch(lane)
    return match[1] or match[2] if match else None
