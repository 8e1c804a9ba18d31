"""The agent loop: ask the model, run its calls, and repeat until it answers."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from msgspec import Struct

from agent import confirming
from agent.conversation import Conversation
from agent.guardrails import Guardrails
from agent.models.types import Completed, Restarted, TextDelta
from agent.tool_step import ToolStep
from i18n import tr, tr_noop
from memory.transcripts import Detail, Entry

OUT_OF_STEPS = tr_noop(
    "I used all the steps that one turn has, and did not finish. Tell me to go on if you want more."
)


class ToolsStarted(Struct, frozen=True):
    names: Sequence[str]


class Confirmed(Struct, frozen=True):
    """Tools' confirmations, for the chat to see now, as the turn goes on. A resumed turn repeats it."""

    entries: Sequence[Entry]


class Finished(Struct, frozen=True):
    """The last event. Its entry is not stored yet: that happens together with the reply."""

    entry: Entry


Event = TextDelta | Restarted | ToolsStarted | Confirmed | Finished


async def run_loop(conversation: Conversation) -> AsyncGenerator[Event]:
    """Carry the turn on from its last stored step."""
    context = conversation.context
    steps_used = sum(entry.role == "assistant" for entry in conversation.this_turn)
    guardrails = Guardrails((conversation.profile.steps or conversation.agent.config.steps) - steps_used)
    while True:
        halt = ""
        if step := await ToolStep.pending(conversation):
            yield ToolsStarted(step.names)
            halt = await step.run(guardrails)
            await conversation.follow_settings()
        if confirmed := confirming.latest(conversation.this_turn):
            if confirming.says_it_all(conversation.this_turn, context.small_model):
                text = "\n\n".join(dict.fromkeys(entry.text for entry in confirmed))
                reply = Entry(role="assistant", text=text, searchable=False, detail=Detail(confirms=True))
                reply.made_from(entry.source for entry in confirmed)
                break
            yield Confirmed(confirmed)
        if halt:
            reply = Entry(role="assistant", text=halt)
            break
        if step and not context.delegated and (steering := await context.chat.steering()):
            await conversation.add([entry for _, entry in steering], [turn for turn, _ in steering])

        guardrails.steps_left -= 1
        last_step = guardrails.steps_left <= 0
        async with aclosing(conversation.ask_model(forbid_tools=last_step)) as events:
            async for event in events:
                if isinstance(event, Completed):
                    message = event.message
                else:
                    yield event

        detail = Detail(tool_calls=list(message.tool_calls), opaque=message.opaque)
        reply = Entry(role="assistant", text=message.text, detail=detail)
        if not message.tool_calls:
            break
        if last_step:
            reply = Entry(role="assistant", text=tr(OUT_OF_STEPS))
            break
        await conversation.add([reply])
    conversation.remember(reply)
    yield Finished(reply)
