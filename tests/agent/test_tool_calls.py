import asyncio
import re

import pytest

from agent.tools.base import Result, ToolError, tool
from bot.features.shell.files import read_file
from tests.bot.test_turns import Gate
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text, messages_of, text_of
from tests.support import ROOT, until


def results(body):
    return [text_of(message) for message in messages_of(body) if message["role"] == "tool"]


class Probes:
    """Tools that note how many of them run at once."""

    def __init__(self):
        self.running, self.peaks = 0, {}

    def __call__(self, app):
        eight_reads, two_writes = asyncio.Barrier(8), asyncio.Barrier(2)
        company = {f"r{n}": eight_reads for n in range(8)} | {"a/0": two_writes, "b": two_writes}

        async def work(name):
            self.running += 1
            self.peaks[name] = self.running
            if name in company:
                await company[name].wait()  # the last to come is the first to end
            await asyncio.sleep(0)
            self.running -= 1
            return name

        @tool("read")
        async def look(context, name: str):
            return await work(name)

        @tool("write", paths=lambda arguments: [arguments["name"]])
        async def put(context, name: str):
            return await work(name)

        @tool("read")
        async def repeat(context, text: str, times: int = 1, free: bool = False):
            return Result(text * times, free=free)

        @tool("read")
        async def crash(context):
            raise KeyError("oops")

        app.agent.toolbox.add(look, put, repeat, crash)


async def test_reads_and_writes_to_other_paths_run_together_and_results_keep_their_order(house):
    names = [f"r{n}" for n in range(9)] + ["a/0", "b", "a"]
    house.model.script(Reply(calls=[("look" if name[0] == "r" else "put", {"name": name}) for name in names]))
    async with house.app(probes := Probes()):
        await house.ask("ben", "go")
    assert results(house.model.requests[1]) == names
    peaks = probes.peaks
    assert (max(peaks.values()), peaks["r8"], max(peaks["a/0"], peaks["b"]), peaks["a"]) == (8, 1, 2, 1)


async def test_a_bad_call_gets_a_result_that_says_how_to_fix_it(house):
    calls = [("repaet", {}), ("repeat", {"txt": "a"}), ("repeat", {"text": "a", "times": "2"}), ("crash", {})]
    house.model.script(Reply(calls=calls))
    async with house.app(Probes()):
        assert await house.ask("ben", "go") == DEFAULT_ANSWER
    unknown, wrong, lenient, crashed = results(house.model.requests[1])
    assert "Did you mean repeat?" in unknown
    assert "`txt`" in wrong and '"required":["text"]' in wrong
    assert (lenient, crashed) == ("aa", "crash failed: KeyError: 'oops'")


def test_arguments_that_are_nested_too_deeply_are_a_bad_call():
    with pytest.raises(ToolError, match="Bad arguments for read_file"):
        read_file.parse('{"path":' + "[" * 100_000)


@pytest.mark.parametrize("name", ["repeat", "no_such_tool_{}"])
async def test_an_endless_loop_is_halted_with_an_explanation(house, name):
    house.config["skills"] = {"learn": False}
    house.model.respond = lambda body: Reply(calls=[(name.format(len(house.model.requests)), {"text": "a"})])
    async with house.app(Probes()):
        assert (await house.ask("ben", "go")).startswith("I stopped because")
    assert len(house.model.requests) <= 8


@pytest.mark.parametrize(("free", "calls"), [(0, 7), (3, 10)])
async def test_the_last_step_is_an_answer_without_tools_and_free_steps_are_refunded(house, free, calls):
    def busy(body):
        count = len(house.model.requests)
        if body.get("tool_choice") == "none":
            return "This is how far I got."
        return Reply(calls=[("repeat", {"text": str(count), "free": count <= free})])

    house.config |= {"agent": {"steps": 7}, "skills": {"learn": False}}
    house.model.respond = busy
    async with house.app(Probes()):
        assert await house.ask("ben", "go") == "This is how far I got."
    assert len(house.model.requests) == calls
    assert "Only 5 steps are left" in str(house.model.requests[-1])


async def test_a_long_result_is_clipped_and_can_be_paged_and_holds_no_secret(house):
    def page(body):
        return Reply(calls=[("read_file", {"path": re.search(r"in (\S+\.txt)", last_text(body))[1]})])

    house.model.script(Reply(calls=[("repeat", {"text": "test-model-key\n", "times": 5000})]))
    house.model.respond = lambda body: page(body) if len(house.model.requests) == 2 else "Read."
    async with house.app(Probes()):
        await house.ask("ben", "go")
    clipped, paged = results(house.model.requests[2])
    assert len(clipped) < 16_200 and "characters are left out" in clipped
    assert "[redacted]" in paged and "test-model-key" not in clipped + paged


async def test_a_rare_tool_is_found_and_used_without_changing_the_tool_list(house):
    send = {"name": "search_files", "arguments": {}}
    house.model.script(
        Reply(calls=[("find_tools", {"query": "search my files"})]), Reply(calls=[("use_tool", send)])
    )
    async with house.app():
        assert await house.ask("ben", "go") == DEFAULT_ANSWER
    first, second, third = house.model.requests
    assert first["tools"] == third["tools"]
    assert last_text(second).startswith('{"name":"search_files"') and "no tool" not in last_text(third)


async def test_rights_are_checked_at_each_call(house):
    house.model.script(Reply(calls=[("wait", {}), ("todo", {"add": ["x"]})]))
    async with house.app(gate := Gate()):
        await house.platform.say("ben", "go")
        await until(lambda: gate.entered)
        await house.ask_meanwhile("ann", "/role ben guest")
        gate.open.set()
        await until(house.is_quiet)
    assert "needs the member role" in results(house.model.requests[1])[1]


async def test_sub_agents_run_in_parallel_with_a_fresh_context_and_few_rights(house):
    both_began = asyncio.Barrier(2)

    async def respond(body):
        if "sub-agent" not in text_of(messages_of(body)[0]):
            return "Both are done."
        if messages_of(body)[-1]["role"] == "tool":
            return f"Report on {text_of(messages_of(body)[1])}"
        if len(messages_of(body)) > 2:
            return "More on it."
        await both_began.wait()
        return Reply(calls=[("delegate_task", {"tasks": ["deeper"]}), ("send_message", {"text": "hi"})])

    house.model.respond = respond
    house.model.script(Reply(calls=[("delegate_task", {"tasks": ["apples", "pears"]})]))
    async with house.app():
        assert await house.ask("ben", "a private opening") == "Both are done."
        _, *subagents, report = house.model.requests
        name = re.search(r"Sub-agent (\S+)\nReport on pears", last_text(report))[1]
        house.model.script(Reply(calls=[("delegate_task", {"tasks": ["go on"], "resume": name})]))
        await house.ask("ben", "more")
    assert "private opening" not in str(subagents)
    offered = {spec["function"]["name"] for spec in subagents[0]["tools"]}
    assert "terminal" in offered and not offered & {"delegate_task", "clarify", "memory", "cronjob"}
    assert all("There is no tool" in result for result in results(subagents[-1]))
    assert "Report on pears" in str(house.model.requests[-2]) and "More on it." in last_text(
        house.model.requests[-1]
    )


async def test_stop_ends_sub_agents(house):
    house.model.script(Reply(calls=[("delegate_task", {"tasks": ["wait"]})]), Reply(calls=[("wait", {})]))
    async with house.app(gate := Gate()):
        await house.platform.say("ben", "go")
        await until(lambda: gate.entered)
        await house.ask("ben", "/stop")
        await until(lambda: gate.cancelled)
    assert len(house.model.requests) == 2


async def test_hooks_run_in_order_and_a_failing_guard_blocks(house):
    seen = []

    def prepare(app):
        add = app.agent.hooks.add
        Probes()(app)
        add("before_agent_start", lambda context: 1 / 0)
        add("before_model_resolve", lambda context, model: seen.append("resolve"))
        add("before_prompt_build", lambda context, system: f"{system} B", order=2)
        add("before_prompt_build", lambda context, system: f"{system} A", order=1)
        add("before_agent_reply", lambda context, text: "pong" if text == "ping" else None)
        add("before_tool_call", lambda context, name, arguments: 1 / 0 if name == "look" else None)
        add("after_tool_call", lambda context, name, arguments, result: seen.append((name, result.failed)))
        add("tool_result_persist", lambda context, name, text: text.replace("raw", "cooked"))
        add("message_sending", lambda address, is_preview, text: "" if text.startswith("Rude") else None)
        add("agent_end", lambda context, entries: seen.append(entries[-1].text))

    calls = [("look", {"name": "a"}), ("repeat", {"text": "raw"})]
    house.model.script(Reply(calls=calls), Reply("Fine."), Reply("Rude words go here", pace=0.01))
    async with house.app(prepare):
        assert await house.ask("ben", "ping") == "pong"
        assert await house.ask("ben", "go") == "Fine."
        await house.platform.say("ben", "again")
        await until(lambda: "Rude words go here" in seen and house.is_quiet())
    assert text_of(messages_of(house.model.requests[0])[0]).endswith(" A B")
    assert results(house.model.requests[1]) == ["The call was blocked: a guard failed", "cooked"]
    assert {"resolve", "pong", ("look", True), ("repeat", False)} <= set(seen)
    assert "Rude" not in str(await house.platform.previews(await house.platform.direct_chat("ben")))


async def test_the_plugin_in_the_docs_works(house):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)[1]
    (house.home / "plugins").mkdir()
    (house.home / "plugins/dice.py").write_text(example)
    house.config["dice"] = {"sides": 1}
    house.model.script(Reply(calls=[("roll_dice", {"count": 3}), ("terminal", {"command": "fortune"})]))
    async with house.app():
        await house.ask("ben", "roll")
        assert await house.ask("ben", "/coin") in ("Heads", "Tails")
    assert results(house.model.requests[1]) == ["1, 1, 1", "The call was blocked: we make our own luck"]


async def test_a_broken_plugin_stops_the_start_and_is_named(house):
    (house.home / "plugins").mkdir()
    (house.home / "plugins/guard.py").write_text("def install(app) oops")
    finished = await house.cli("ask", "hello")
    assert finished.status == 78 and "guard.py failed to load: SyntaxError" in finished.stderr
