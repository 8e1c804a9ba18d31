import asyncio

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.web.api.completions import continuation
from tests.bot.web.conftest import serving
from tests.servers.model import Reply, last_text, messages_of, text_of
from tests.support import until


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


async def ask(client, *messages):
    answer = await client.chat.completions.create(model="mynah", messages=messages)
    return answer.choices[0].message.content


async def test_the_sdk_lists_models_and_chats(house, web):
    house.model.script(Reply("Grüß dich, **Operator**.", usage=(120, 7, 100)))
    async with await web.openai() as client:
        assert [model.id async for model in client.models.list()] == ["mynah"]
        assert (await client.models.retrieve("mynah")).id == "mynah"
        parts = [{"type": "text", "text": "Hallo"}]
        answer = await client.chat.completions.create(model="any", messages=[user(parts)], temperature=0.2)
    assert answer.choices[0].message.content == "Grüß dich, **Operator**."
    assert answer.choices[0].finish_reason == "stop"
    assert (answer.usage.total_tokens, answer.usage.prompt_tokens_details.cached_tokens) == (127, 100)
    assert last_text(house.model.requests[0]).endswith("Hallo")


async def test_a_stream_arrives_while_it_is_written_and_holds_no_tool_progress(house, web):
    go_on, words = asyncio.Event(), "One two three four five six seven eight nine ten."
    house.model.script(Reply("Let me look. ", calls=[("todo", {})]), Reply(words, stall=go_on))
    async with await web.openai() as client:
        options = {"stream": True, "stream_options": {"include_usage": True}}
        text, chunks = "", []
        async for chunk in await client.chat.completions.create(model="m", messages=[user("Go")], **options):
            chunks.append(chunk)
            text += "".join(choice.delta.content or "" for choice in chunk.choices)
            if "One" in text:
                go_on.set()
    assert text == f"Let me look.\n\n{words}"
    assert chunks[-2].choices[0].finish_reason == "stop" and chunks[-1].usage.total_tokens


async def test_a_resent_history_goes_on_in_its_session_and_an_edited_one_starts_another(house, web):
    system = {"role": "system", "content": "Answer in rhyme."}
    house.model.script(
        Reply(calls=[("todo", {"add": ["milk"]})]), Reply("Noted."), Reply("Yes."), Reply("No.")
    )
    async with await web.openai() as client:
        assert await ask(client, system, user("Buy milk")) == "Noted."
        assert await ask(client, system, user("Buy milk"), assistant("Noted."), user("Sure?")) == "Yes."
        assert await ask(client, system, user("Buy tea"), assistant("Noted."), user("Sure?")) == "No."
    *_, before, continued, edited = map(messages_of, house.model.requests)
    assert continued[: len(before)] == before
    assert str(continued).count("Answer in rhyme.") == str(edited).count("Answer in rhyme.") == 1
    assert "rhyme" not in text_of(edited[0])
    assert [text_of(message) for message in edited[1:3]] == ["Buy tea", "Noted."] and len(edited) == 4
    assert house.query("select count(*) from sessions") == [(2,)]
    assert house.query("select searchable from messages where text = 'Buy tea'") == [(0,)]


async def test_a_token_has_its_persons_memory_and_nobody_elses(house, web):
    await house.ask("ben", "/remember The locker code is zq123x")
    await house.ask("cat", "Hello")
    for name, knows in (("ben", True), ("cat", False), ("Operator", False)):
        async with await web.openai(name) as client:
            await ask(client, user("What is the locker code?"))
        assert ("zq123x" in str(house.model.requests[-1])) == knows


async def test_a_token_ends_with_its_persons_access_and_with_their_data(house, web):
    await house.ask("ben", "Hello")
    async with await web.openai("ben") as client:
        house.model.script(Reply("It is zq123x."))
        await ask(client, user("My secret?"))
        await house.ask("ann", "/block ben")
        with pytest.raises(openai.PermissionDeniedError):
            await ask(client, user("Hello"))
        await house.ask("ann", "/unblock ben")
        assert await ask(client, user("Hello"))
        assert (await house.cli("people", "erase", "ben", "--yes")).status == 0
        with pytest.raises(openai.AuthenticationError):
            await ask(client, user("Hello"))
    assert not house.query("select 1 from posts union select 1 from api_threads union select 1 from tokens")


async def test_nobody_is_asked_a_question(house, web):
    house.model.script(Reply(calls=[("clarify", {"question": "Which?"})]), Reply("I guessed."))
    async with await web.openai() as client:
        assert await ask(client, user("Pick one")) == "I guessed."
    assert not house.query("select 1 from questions")


async def test_a_failed_turn_is_an_error_that_the_sdk_does_not_run_again(house, web):
    house.model.respond = lambda body: Reply(status=400, error="no such luck")
    async with await web.openai() as client:
        with pytest.raises(openai.InternalServerError, match="no such luck"):
            await ask(client, user("Hello"))
        with pytest.raises(openai.APIError):
            async for _ in await client.chat.completions.create(
                model="m", messages=[user("Hi")], stream=True
            ):
                pass
    assert house.query("select state from inbox where source = 'api'") == [("failed",), ("failed",)]


async def test_hanging_up_stops_the_turn(house, web):
    house.model.script(Reply("A long answer that never ends.", stall=asyncio.Event()))
    async with await web.openai() as client:
        stream = await client.chat.completions.create(model="m", messages=[user("Hi")], stream=True)
        await until(lambda: house.model.streaming)
        await stream.close()
    await until(lambda: house.query("select 1 from inbox where state = 'stopped'"))
    await until(lambda: not house.model.streaming)


async def test_the_budget_and_the_rate_limit_hold(house):
    house.config |= {"budget": {"person_tokens": 20_000}, "dashboard": {"requests_per_minute": 2}}
    house.model.respond = lambda body: Reply("Hello.", usage=(19_000, 900, 0))
    async with serving(house) as web:
        body, headers = {"messages": [user("Hi")]}, await web.bearer()
        answers = [await web.http.post("/v1/chat/completions", json=body, headers=headers) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 429, 429]
    assert [a.json()["error"]["code"] for a in answers[1:]] == ["insufficient_quota", "rate_limit_exceeded"]
    assert int(answers[2].headers["Retry-After"]) > 0 and len(house.model.requests) == 1


async def test_bad_requests_name_their_cause(house, web):
    image = [{"type": "image_url", "image_url": {"url": "data:,"}}]
    headers = await web.bearer()
    for body, cause in [
        ({}, "`messages`"),
        ({"messages": []}, "role user"),
        ({"messages": [user("Hi"), assistant("Ho")]}, "role user"),
        ({"messages": [user(" ")]}, "empty"),
        ({"messages": [user(image)]}, "image_url"),
        ({"messages": [user("x" * 100_001)]}, "too long"),
        ({"messages": [user("Hi")] * 2001}, "2,000"),
        ({"messages": [user("Hi")], "n": 2}, "n must"),
        ({"messages": [user("Hi")], "tool_choice": "required"}, "tool_choice"),
        ({"messages": [user("Hi")], "response_format": {"type": "json_object"}}, "response_format"),
    ]:
        answer = await web.http.post("/v1/chat/completions", json=body, headers=headers)
        assert answer.status_code == 400 and cause in answer.json()["error"]["message"]
    for content, status in [(b"{", 400), (b'{"messages": [{"role": "\xff"}]}', 400), (b" " * 4_000_001, 413)]:
        answer = await web.http.post("/v1/chat/completions", content=content, headers=headers)
        assert answer.status_code == status and answer.json()["error"]["message"]
    assert (await web.http.post("/v1/embeddings", headers=headers)).json()["error"]["code"] == "not_found"
    assert not house.query("select 1 from inbox union select 1 from sessions")


@given(st.lists(st.text("ab", max_size=5)), st.text("ab", min_size=1, max_size=5))
def test_a_stream_always_ends_with_the_whole_reply(previews, reply):
    sent = ""
    for preview in previews:
        sent += continuation(sent, preview, final=False)
    sent += continuation(sent, reply, final=True)
    assert sent.endswith(reply)
    assert sent == reply or not all(map(reply.startswith, previews))
