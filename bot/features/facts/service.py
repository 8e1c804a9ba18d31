"""The operations on facts. Those that forget are slow to import, so they are in `forgetting`."""

import re
import time
from collections.abc import Sequence

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.scanner import scan
from bot.access import Principal
from i18n import retold, tr
from memory import people, rooms
from memory.errors import Refusal
from memory.identity import audit
from memory.knowledge import facts
from memory.knowledge.facts import Fact, Origin, Target
from memory.knowledge.forgetting import refresh_prompts
from memory.provenance import Source
from memory.schema import batches
from memory.scopes import OPERATOR, SHARED, Audience
from memory.store import IMPORT_PAUSE, Store

MAX_CHARS = 4000
SHOWN_CHARS = 200
LISTED = 60
IMPORT_BATCH = 500


class FactError(Refusal):
    """Why a fact was not kept, changed or found, in a sentence for a person or a model."""


def remember(
    db: Connection,
    actor: Principal,
    text: str,
    target: Target = "memory",
    origin: Origin = "tool",
    *,
    replaces: Sequence[Fact] = (),
    related: Sequence[Fact] = (),
    sources: Sequence[Source] = (),
    refresh: bool = True,
) -> Fact:
    """Keep a fact in the actor's scope. `refresh=False` keeps the prompt, and so the provider's cache."""
    actor.require("member")
    text = checked(text)
    if actor.room and (target == "user" or origin == "command"):
        text = attributed(text, actor.person.name)
    # A shared fact is only changed on purpose, so it stays, and the new one is not compared with it later.
    replaced = [old.id for old in replaces if not old.is_shared]
    fact = Fact(
        scope=actor.audience.scope,
        text=text,
        target=target,
        origin=origin,
        author=actor.id,
        related=[other.id for other in related],
        unchecked=not replaces,
    )
    if refresh:
        refresh_prompts(db, fact.scope)
    return facts.add(db, fact, replaced, sources)


def edit(db: Connection, actor: Principal, old: Fact, text: str) -> Fact:
    """Give a fact a new text. The old one becomes its history."""
    require_right(actor, old)
    if (text := checked(text)) == old.text:
        return old
    origin: Origin = "operator" if actor.unrestricted else "command"
    new = Fact(
        scope=old.scope,
        text=text,
        target=old.target,
        origin="shared" if old.origin in facts.GIVEN_AWAY else origin,
        author=old.author,
        related=old.related,
    )
    refresh_prompts(db, old.scope)
    audit_change(db, actor, old, "edit")
    return facts.add(db, new, [old.id])


def import_facts(store: Store, actor: Principal, scope: int, entries: Sequence[tuple[Target, str]]) -> int:
    """Add `checked` texts to a scope, and return how many were new. It blocks."""
    actor.require("admin")
    added = 0
    for number, batch in enumerate(batches(entries, IMPORT_BATCH)):
        time.sleep(IMPORT_PAUSE if number else 0)  # so that a running bot can write
        with store.writing() as db:
            audience = with_linked(db, scope)
            for target, text in batch:
                if not facts.same(db, audience, text):
                    facts.add(db, Fact(scope=scope, text=text, target=target, origin="imported"))
                    added += 1
            refresh_prompts(db, scope)
    if added:
        with store.writing() as db:
            audit.record(db, actor.id, "import", f"{added} fact(s) into scope {scope}")
    return added


def owner_audience(db: Connection, owner: str) -> Audience:
    """What `--of OWNER` means."""
    channel, _, name = owner.partition(":")
    known = people.find(db, channel, name) or rooms.find(db, channel, name)
    scope = known.scope if known else {"operator": OPERATOR, "shared": SHARED}.get(owner)
    if scope is None:
        raise FactError(f"{owner} has not written to Mynah yet; --help says what --of takes")
    return with_linked(db, scope)


def with_linked(db: Connection, scope: int) -> Audience:
    """A person's facts include those of their linked accounts."""
    return Audience(scope, tuple(a.scope for a in people.linked(db, scope) if a.scope != scope))


def require_right(actor: Principal, fact: Fact) -> None:
    actor.require("member")
    if actor.reach and fact.scope not in actor.reach.scopes:
        raise FactError(tr("There is no fact {id} here.", id=fact.id))
    if not may_change(actor, fact):
        raise FactError(tr("Somebody else shared that fact, so only an admin or they can change it."))


def may_change(actor: Principal, fact: Fact) -> bool:
    """For a fact that they may read."""
    return not fact.is_shared or fact.author in actor.person.scopes or actor.person.is_at_least("admin")


def audit_change(db: Connection, actor: Principal, fact: Fact, action: str) -> None:
    """What people do with their own facts is private."""
    if actor.unrestricted or fact.scope == SHARED:
        audit.record(db, actor.id, action, f"fact {fact.id}")


def checked(text: str) -> str:
    text = text.strip()
    if not text:
        raise FactError(tr("There is nothing to remember: the text is empty."))
    if len(text) > MAX_CHARS:
        raise FactError(
            tr(
                "Not saved: a fact has at most {max_chars:,} characters, and this has {count:,}.",
                max_chars=MAX_CHARS,
                count=len(text),
            )
        )
    if reason := scan(text):
        raise FactError(tr("Not saved: it holds {reason}.", reason=retold(reason)))
    return text


def attributed(text: str, name: str) -> str:
    """Put the speaker's name first, so that other readers know who "I" is."""
    is_named = re.match(rf"{re.escape(name.casefold())}(?![a-z0-9])", text.casefold())
    return text if not name or is_named else f"{name}: {text}"


def only(found: Sequence[Fact], wanted: str) -> Fact:
    if not found:
        raise FactError(tr('No fact matches "{shortened}".', shortened=shortened(wanted)))
    if len(found) > 1:
        raise FactError(f"{len(found)} facts match. Name one by its number:\n{numbered(found[:10])}")
    return found[0]


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= SHOWN_CHARS else text[: SHOWN_CHARS - 1] + "…"


def item(fact: Fact) -> str:
    return f"- **#{fact.id}** {escape_markdown(shortened(fact.text))}"


def which_one(question: str, found: Sequence[Fact], command: str) -> tuple[str, list[tuple[str, str]]]:
    """A chat's text and buttons. `command` has `{}` for a fact's number."""
    text = "\n".join([question, *map(item, found[-LISTED:])])
    return text, [(f"#{fact.id}", command.format(fact.id)) for fact in found[-5:]]


def numbered(found: Sequence[Fact]) -> str:
    return "\n".join(f"#{fact.id} {shortened(fact.text)}" for fact in found)
