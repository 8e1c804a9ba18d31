"""The events of one scripted reply, in each protocol."""

import re
from itertools import count

SIGNATURE = "signed-by-the-server"


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat(model, reply, calls, usage):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": None})
    yield from (chunk({"reasoning_content": word}) for word in words(reply.reasoning))
    yield from (chunk({"content": word}) for word in words(reply.text))
    for index, (call_id, name, arguments) in enumerate(calls):
        opening = {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        for piece in (opening, *({"function": {"arguments": half}} for half in halves(arguments))):
            yield chunk({"tool_calls": [{"index": index} | piece]})
    yield chunk({}, reply.finish or ("length" if reply.length else "tool_calls" if calls else "stop"))
    counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": usage[0] + usage[1]}
    yield head | {"choices": [], "usage": counts | {"prompt_tokens_details": {"cached_tokens": usage[2]}}}
    yield b"data: [DONE]\n\n"


def responses(model, reply, calls, usage):
    numbers, output = count(), []
    head = {"id": "resp_1", "object": "response", "created_at": 1.0, "model": model, "tools": []}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto"}

    def event(name, **fields):
        return {"type": f"response.{name}", "sequence_number": next(numbers), **fields}

    def item(whole, empty, name="", pieces=(), **fields):
        place = {"output_index": len(output)}
        yield event("output_item.added", item=whole | empty, **place)
        yield from (event(name, delta=piece, item_id=whole["id"], **place, **fields) for piece in pieces)
        yield event("output_item.done", item=whole, **place)
        output.append(whole)

    yield event("created", response=head | {"status": "in_progress", "output": []})
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        thought = {
            "id": "rs_1",
            "type": "reasoning",
            "summary": summary,
            "encrypted_content": reply.signature,
        }
        yield from item(thought, {"summary": []})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        said = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }
        yield from item(
            said, {"content": []}, "output_text.delta", words(reply.text), content_index=0, logprobs=[]
        )
    for call_id, name, arguments in calls:
        call = {"id": f"fc_{call_id}", "type": "function_call", "call_id": call_id, "name": name}
        whole = call | {"arguments": arguments}
        yield from item(whole, {"arguments": ""}, "function_call_arguments.delta", halves(arguments))
    counts = {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": usage[0] + usage[1]}
    counts["input_tokens_details"] = {"cached_tokens": usage[2], "cache_write_tokens": 0}
    counts["output_tokens_details"] = {"reasoning_tokens": 0}
    reason = "max_output_tokens" if reply.length else reply.finish
    status, details = ("incomplete", {"reason": reason}) if reason else ("completed", None)
    yield event(
        status,
        response=head | {"status": status, "output": output, "usage": counts, "incomplete_details": details},
    )


def anthropic(model, reply, calls, usage):
    indexes = count()

    def block(start, *deltas):
        index = next(indexes)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    counts = {"input_tokens": usage[0] - usage[2], "cache_read_input_tokens": usage[2], "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": counts}}
    yield {"type": "ping"}
    if reply.reasoning:
        thoughts = ({"type": "thinking_delta", "thinking": word} for word in words(reply.reasoning))
        signature = {"type": "signature_delta", "signature": reply.signature}
        yield from block({"type": "thinking", "thinking": "", "signature": ""}, *thoughts, signature)
    if reply.text:
        yield from block(
            {"type": "text", "text": ""}, *({"type": "text_delta", "text": w} for w in words(reply.text))
        )
    for call_id, name, arguments in calls:
        pieces = ({"type": "input_json_delta", "partial_json": half} for half in halves(arguments))
        yield from block({"type": "tool_use", "id": call_id, "name": name, "input": {}}, *pieces)
    stop = reply.finish or ("max_tokens" if reply.length else "tool_use" if calls else "end_turn")
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": usage[1]}}
    yield {"type": "message_stop"}
