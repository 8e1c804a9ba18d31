"""Signed events from other services, each of which starts a turn."""

import base64
import hashlib
import hmac
import time
from collections.abc import Mapping

from aiohttp import web
from sqlalchemy import Connection

from agent.tool_calls import storable
from bot.web.api.requests import SHARED, ApiError, json_response
from bot.web.api.webhook_turns import WEBHOOK, WebhookEvent
from bot.web.config import Webhook
from bot.web.intake import API, own_chat
from memory import inbox, lanes, people

TOLERANCE = 300  # seconds between a signed timestamp and our clock
UNSIGNED = "There is no such webhook, or the signature is missing or wrong."
NO_MEMBER = "This webhook's person is not a member who has written to Mynah."

routes = web.RouteTableDef()


@routes.post("/hooks/{name}")
async def receive(request: web.Request) -> web.Response:
    api = request.app[SHARED]
    name = request.match_info["name"]
    body = await request.read()
    if not (hook := api.config.webhooks.get(name)):
        raise ApiError(401, "invalid_signature", UNSIGNED)
    key = hashlib.sha256(_verified(hook, request.headers, body)).hexdigest()[:32]
    api.check_rate(name)
    if len(text := body.decode(errors="replace")) > (limit := api.app.chat_config.message_chars):
        raise ApiError(413, "too_large", f"An event has at most {limit:,} characters.")

    def queue(db: Connection) -> bool:
        channel, _, user_id = hook.person.partition(":")
        account = people.find(db, channel, user_id)
        if not account or not api.app.access.person(db, account.scope).is_at_least("member"):
            raise ApiError(403, "no_access", NO_MEMBER)
        turn = WEBHOOK.turn(
            WebhookEvent(hook.prompt, storable(text)),
            source=API,
            source_id=f"webhook:{name}:{key}",
            lane=lanes.webhook(name),
            scope=account.scope,
            author=account.scope,
            address=own_chat(db, account.scope),
        )
        if not inbox.seen(db, turn.source, turn.source_id):
            api.check_backlog(db, account.scope)
        return inbox.add(db, turn)

    queued = await api.app.store.write(queue)
    return json_response({"status": "accepted" if queued else "duplicate"}, 202 if queued else 200)


def _verified(hook: Webhook, headers: Mapping[str, str], body: bytes) -> bytes:
    """Check the signature, and return the event's idempotency key. That is always among the signed bytes."""

    def header(name: str) -> bytes:
        return headers.get(name, "").encode(errors="replace")

    as_github = b"sha256=" + hmac.new(hook.secret.encode(), body, "sha256").hexdigest().encode()
    if hmac.compare_digest(header("X-Hub-Signature-256"), as_github):
        return body
    event = header("Webhook-Id")
    sent = header("Webhook-Timestamp")
    signature = hmac.digest(hook.standard_key(), b".".join([event, sent, body]), "sha256")
    expected = b"v1," + base64.b64encode(signature)
    if not (event and any(hmac.compare_digest(one, expected) for one in header("Webhook-Signature").split())):
        raise ApiError(401, "invalid_signature", UNSIGNED)
    if not (sent.isdigit() and len(sent) < 12 and abs(time.time() - int(sent)) <= TOLERANCE):
        raise ApiError(401, "invalid_signature", f"The timestamp is more than {TOLERANCE} seconds off.")
    return event
