"""All three protocols against a server that we did not write: llama.cpp's, running a real model."""

import asyncio
import json

import pytest

from agent.models.chat import ChatCompletions
from agent.models.local import children
from agent.models.messages import Messages
from agent.models.responses import Responses
from agent.models.types import ContextOverflow, Message
from memory.transcripts import ToolCall
from tests.agent.models.rig import ask, events_of, every_protocol, results_for
from tests.local_models import TINY_CHAT, require_model

# The model's own template drops tools.
TEMPLATE = """\
{%- if tools %}<|im_start|>system
Call a tool as <tool_call>
{"name": "weather", "arguments": {"city": "Rome"}}
</tool_call>. Tools: {{ tools | tojson }}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture(scope="module")
def llama():
    async def start():
        return await children.serve(
            await require_model(TINY_CHAT), threads=1, n_ctx=1024, chat_template=TEMPLATE
        )

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        served = runner.run(start())
        yield {"base_url": served.url, "api_key": served.key, "name": "tiny", "max_output": 24}
        runner.run(served.stop())


@every_protocol
async def test_a_conversation_is_held_and_an_overflow_is_recognised(rig, llama, protocol):
    models = rig.models(llama | {"protocol": protocol})
    history = [Message("user", "What is the capital of France?")]
    *_, done = await events_of(models, history, tools=())
    assert done.message.text
    assert done.usage.input > 10 and done.usage.output > 1
    assert (await ask(models, [*history, done.message, Message("user", "And of Italy?")], tools=())).text
    assert not models.incidents
    with pytest.raises(ContextOverflow):
        await ask(models, "word " * 2000, tools=())
    assert (await models.capabilities()).context == 1024


def greedy(protocol):
    """A protocol as a plugin would add it. It makes the model's choices repeatable."""

    class Greedy(protocol):
        def body(self):
            return super().body() | {"temperature": 0}

    return Greedy


async def test_real_tool_calls_are_read_and_their_history_moves_between_protocols(rig, llama):
    # So small a model calls a tool only after an example.
    example = Message("assistant", "", tool_calls=[ToolCall("a", "weather", '{"city": "Oslo"}')])
    history = [Message("user", "Weather in Oslo?"), example]
    for protocol, city in [
        (ChatCompletions, "Rome"),
        (Messages, "Paris"),
        (Responses, "Berlin"),
        (Messages, "Madrid"),
    ]:
        models = rig.models(llama | {"protocol": protocol.__name__, "max_output": 60})
        models.add_protocol(protocol.__name__, greedy(protocol))
        history += [
            *results_for(history[-1]),
            Message("assistant", "Sunny."),
            Message("user", f"Weather in {city}?"),
        ]
        history.append(await ask(models, history))
        assert [(call.name, json.loads(call.arguments)) for call in history[-1].tool_calls] == [
            ("weather", {"city": city})
        ]
