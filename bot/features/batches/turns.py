"""The turn that answers one prompt of a batch."""

from msgspec import Struct

from agent.conversation import Profile
from bot.app import App
from bot.gateway.turns import Reply, Run
from memory.scopes import Audience
from memory.turn_kinds import TurnKind

SOURCE = "batch"


class BatchPrompt(Struct):
    prompt: str
    model: str
    tools: tuple[str, ...] | None


BATCH = TurnKind(SOURCE, BatchPrompt)


async def answer(app: App, run: Run, task: BatchPrompt) -> Reply:
    run.wait = None  # an outage is not waited out: running the batch again retries what failed
    run.audience = Audience(run.turn.scope, sealed=True)  # no memory, as trajectories are given to others
    profile = Profile(model=task.model, tools=task.tools, recall=False, searchable=False)
    return await app.responder.answer_prompt(run, task.prompt, profile, purpose=SOURCE)
