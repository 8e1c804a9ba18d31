"""Devices' subscriptions, and the outbox rows that notify them of a post."""

import time

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from adapters.envelope import Address
from adapters.markdown import escape_markdown
from bot.access import Access, Principal
from bot.features.push.tables import Subscription, subscriptions
from bot.web.intake import may_use_app, own_chat
from i18n import speaking, tr
from memory import outbox, provenance
from memory.chats.posts import Post, posts
from memory.identity.tokens import tokens
from memory.outbox import OutboxMessage
from memory.provenance import Source, edges
from memory.schema import fetch, fetch_one, without_id

CHANNEL = "web.push"  # no channel in the config can have a dot in its name
_UNEXPIRED = tokens.c.expires.is_(None) | (tokens.c.expires > bindparam("now"))
_SIGNED_IN = select(subscriptions).join(tokens, tokens.c.id == subscriptions.c.device).where(_UNEXPIRED)
_OF_AN_ACCOUNT = _SIGNED_IN.where(subscriptions.c.scope == bindparam("scope"))


def subscribe(db: Connection, actor: Principal, new: Subscription) -> None:
    """It takes the place of the device's last one, and of that of whoever had this browser before."""
    actor.require("member")
    same_browser = (subscriptions.c.endpoint == new.endpoint) & (subscriptions.c.auth == new.auth)
    signed_out = subscriptions.c.device.not_in(select(tokens.c.id))
    db.execute(delete(subscriptions).where(same_browser | signed_out, subscriptions.c.device != new.device))
    # In place, so that what waits for the device still finds it.
    if not db.execute(update(subscriptions).filter_by(device=new.device).values(without_id(new))).rowcount:
        db.execute(insert(subscriptions), without_id(new))


def unsubscribe(db: Connection, actor: Principal, device: int) -> None:
    theirs = subscriptions.c.scope.in_(actor.person.scopes)
    db.execute(delete(subscriptions).where(subscriptions.c.device == device, theirs))


def is_subscribed(db: Connection, actor: Principal, device: int) -> bool:
    return any(one.device == device for one in _of_account(db, actor.id))


def notify(db: Connection, post: Post, queued: OutboxMessage) -> bool:
    """In the transaction that keeps the post. False if its reader has no subscription."""
    subscribed = _of_account(db, post.scope)
    if post.file and queued.text:  # its text was a post of its own
        return bool(subscribed)
    # Not the post's text, which would pass the output filter a second time.
    text = queued.text or f"📎 {escape_markdown((post.file or '').rpartition('/')[2])}"
    for subscription in subscribed:
        message = OutboxMessage(
            address=_address(subscription),
            text=text,
            scope=post.scope,
            author=post.author,
            bulk=queued.bulk,
            series=queued.series,
        )
        outbox.add(db, message)
        provenance.record(db, post.scope, Source("outbox", message.id), [Source(posts.name, post.id)])
    return bool(subscribed)


def note_seen(db: Connection, actor: Principal, post: int) -> None:
    """The person has read their chat up to this post, so no device of theirs need tell of it."""
    rows = outbox.outbox
    waiting = rows.c.address.in_(map(_address, _of_account(db, actor.id))), outbox.PENDING
    made_from = (edges.c.copy == rows.name, edges.c.copy_id == rows.c.id, edges.c.source == posts.name)
    is_read = select(edges).where(*made_from, edges.c.source_id <= post).exists()
    ended = {"state": "merged", "text": "", "finished": time.time(), "waiting_since": None}
    db.execute(update(rows).where(*waiting, is_read).values(ended))


def at(db: Connection, access: Access, address: Address) -> Subscription | None:
    """`None` once its device is signed out, or its owner may no longer use the app."""
    query = _SIGNED_IN.where(subscriptions.c.id == int(address.chat))
    found = fetch_one(db, Subscription, query, now=time.time())
    return found if found and may_use_app(access.person(db, found.scope)) else None


def end(db: Connection, access: Access, gone: Subscription) -> None:
    """The push service has dropped it. Somebody who is left with none must not go on relying on it."""
    ended = db.execute(delete(subscriptions).filter_by(id=gone.id, endpoint=gone.endpoint)).rowcount
    if ended and not _of_account(db, gone.scope):
        with speaking(access.locale_of(db, gone.scope)):
            text = tr(
                "A message is waiting for you in the app. Notifications no longer reach your device; "
                "you can turn them on again there."
            )
        outbox.add(db, OutboxMessage(address=own_chat(db, gone.scope), text=text, scope=gone.scope))


def _address(subscription: Subscription) -> str:
    return str(Address(CHANNEL, str(subscription.id)))


def _of_account(db: Connection, account: int) -> list[Subscription]:
    """Not those of linked accounts, whose devices show another chat."""
    return fetch(db, Subscription, _OF_AN_ACCOUNT, scope=account, now=time.time())
