"""What particular providers do, as `rules` and `habits` for the model server. Errors keep their shapes."""

import hashlib
import json
from dataclasses import replace
from itertools import pairwise

from tests.servers.model import Reply, messages_of


def refusal(message, status=400, **fields):
    return Reply(status=status, error={"error": {"message": message, **fields}})


def from_openrouter(upstream, status=400, **metadata):
    raw = upstream if isinstance(upstream, str) else json.dumps({"error": upstream})
    metadata |= {"raw": raw, "provider_name": "Upstream"}
    return refusal("Provider returned error", status, code=status, metadata=metadata)


def moderated(flagged):
    metadata = {"reasons": ["harassment"], "flagged_input": flagged}
    said = 'This model requires moderation on OpenAI. Your input was flagged for "harassment".'
    return refusal(said, 403, code=403, metadata=metadata)


def gemini_quota(period, delay):
    violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    said = "You exceeded your current quota, please check your plan and billing details."
    return Reply(status=429, error=[refusal(said, code=429, details=details).error])


def groq_bad_call(generation):
    return refusal("Failed to call a function.", code="tool_use_failed", failed_generation=generation)


INSPECTION = refusal("Input data may contain inappropriate content.", code="data_inspection_failed")


def refusing(*words, answer=INSPECTION):
    """A filter that refuses a request with all of these words in it."""
    return lambda body: answer if all(word in json.dumps(body) for word in words) else None


def hidden_window(characters, answer):
    return lambda body: answer if len(json.dumps(body)) > characters else None


def no_reasoning_to_include(body):
    if "include" in body:
        return refusal("Encrypted content is not supported with this model.", param="include")
    return None


def gpt_on_chat_completions(body):
    if "messages" not in body:
        return None
    if "max_tokens" in body:
        return refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    if body.get("tools") and body.get("reasoning_effort") != "none":
        return refusal(
            "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        )
    return None


def always_thinks(body):
    if body.get("thinking", {}).get("type") == "disabled":
        return refusal(
            '"thinking.type.disabled" is not supported for this model. Use "output_config.effort"; '
            "thinking blocks are always returned."
        )
    return None


def alternation(body):
    roles = [message["role"] for message in messages_of(body)]
    if any(one == other != "tool" for one, other in pairwise(roles)):
        return refusal("Conversation roles must alternate user/assistant/user/assistant/...")
    return None


def _prefix(body, length):
    prefix = [
        [block["text"] for block in body.get("system", ())],
        body.get("tools"),
        body["messages"][:length],
    ]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def signs_the_prefix(body, reply):
    return replace(reply, signature=_prefix(body, len(body["messages"])))


def checks_the_prefix(body):
    for index, message in enumerate(body["messages"]):
        if any(
            b["type"] == "thinking" and b["signature"] != _prefix(body, index) for b in message["content"]
        ):
            return refusal(
                f"messages.{index}.content.0: Invalid `signature` in `thinking` block. "
                "The block is bound to a different conversation."
            )
    return None


def holds_to_the_schema(body, reply):
    """Arguments come out as a grammar would let them: an object has only its declared keys."""

    def written(value, schema):
        if schema["type"] == "object":
            parts = schema.get("properties", {})
            return {key: written(item, parts[key]) for key, item in value.items() if key in parts}
        if schema["type"] == "array":
            return [written(item, schema["items"]) for item in value]
        return json.dumps(value) if schema["type"] == "string" and not isinstance(value, str) else value

    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", ())}
    return replace(
        reply, calls=[(name, written(arguments, schemas[name])) for name, arguments in reply.calls]
    )
