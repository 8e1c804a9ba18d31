"""Sharing a fact, and withdrawing it.

The household's fact takes the place of its owner's own, since their direct chat reads the household's too.
A room gets a copy, as does the household from a room.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from bot.access import Principal
from bot.errors import UserError
from bot.features.facts import service as keeping
from bot.features.sharing import readers
from bot.features.sharing.readers import Readers
from bot.gateway.chat import actor_of
from i18n import tr
from memory import provenance, rooms
from memory.identity import audit
from memory.knowledge import facts
from memory.knowledge.facts import Fact
from memory.knowledge.forgetting import refresh_prompts
from memory.provenance import Source
from memory.scopes import SHARED, Audience

MOST_OFFERED = 3  # rooms, as buttons


@dataclass(frozen=True)
class Outcome:
    text: str  # Markdown
    sources: Sequence[Source] = ()
    buttons: Sequence[tuple[str, str]] = ()


# An operation first asks the platform and the sender. It returns the rest, for one transaction.
Step = Callable[[Connection], Outcome]


def shareable(db: Connection, actor: Principal, wanted: str) -> list[Fact]:
    """The sender's own facts that these words or this number may mean. An admin may share any of a room's."""
    is_admin = actor.person.is_at_least("admin")

    def is_theirs(fact: Fact) -> bool:
        in_own_chat = fact.scope in actor.audience.own and (is_admin or not actor.room)
        return in_own_chat or fact.author in actor.person.scopes

    return list(filter(is_theirs, facts.matching(db, actor.audience, wanted)))


async def share_fact(
    context: TurnContext, what: Fact | str, to: Readers, *, seen: bool, replaces: Sequence[Fact] = ()
) -> Step:
    """`seen`: the sender has typed or read these very words. `replaces`: what they have shared before."""
    actor = await actor_of(context)
    actor.require("member")
    own = what if isinstance(what, Fact) else None
    words = keeping.checked(what if isinstance(what, str) else what.text)
    is_anothers = bool(own and actor.room and own.author not in actor.person.scopes)
    text = keeping.checked(words if is_anothers else keeping.attributed(words, actor.person.name))
    if seen:
        await readers.check_way(context, to)
    else:
        question = tr("Shall I share this with {readers}?", readers=to.name)
        await readers.get_consent(context, to, f"{question}\n\n{escape_markdown(text)}")
    asked = [context.request.source] if context.request else []

    def step(db: Connection) -> Outcome:
        if own and not facts.get(db, actor.audience, [own.id]):
            raise UserError(tr("That fact has changed meanwhile, so nothing was shared."))
        if facts.same(db, Audience(to.scope), text):
            return Outcome(tr("That is already shared with {name}.", name=to.name))
        original = own
        if not own and (
            asked or to.scope != SHARED
        ):  # so that forgetting it here reaches its source and copy
            target: facts.Target = "memory" if actor.room else "user"
            original = keeping.remember(
                db, actor, words, target, "tool" if asked else "command", sources=asked
            )
        author = own.author if own and is_anothers else actor.id
        is_typed = own.origin not in facts.BY_A_MODEL if own else seen
        new = Fact(scope=to.scope, text=text, origin="shared" if is_typed else "shared-for", author=author)
        shared = _store(db, actor, new, original)
        facts.supersede(db, [old.id for old in replaces if old.scope == to.scope], shared.id)
        return _shared(db, actor, shared, to)

    return step


def _store(db: Connection, actor: Principal, new: Fact, original: Fact | None) -> Fact:
    refresh_prompts(db, new.scope)
    refresh_prompts(db, actor.audience.scope)
    versions = [original, *facts.history(db, actor.audience, original.id)] if original else []
    outdated = [copy.id for copy in facts.copies(db, versions) if copy.scope == new.scope]
    if new.scope == SHARED and not actor.room:
        new = facts.add(db, new, [*outdated, *(version.id for version in versions[:1])])
    else:
        own = _kept_by_owner(db, original, actor.audience.own) if original else None
        new = facts.add(db, new, outdated, [own.source] if own else [])
    audit.record(db, actor.id, "share", f"fact {new.id}")
    return new


def _kept_by_owner(db: Connection, fact: Fact, own: Sequence[int]) -> Fact:
    """The newest version in the owner's own scopes. One that was only ever the household's gets one."""
    versions = [fact, *facts.history(db, Audience(fact.scope, tuple(own)), fact.id)]
    if kept := next((version for version in versions if version.scope in own), None):
        return kept
    origin: facts.Origin = "tool" if fact.origin in facts.BY_A_MODEL else "command"
    # With its first date, from which forgetting looks for repeats.
    new = Fact(scope=own[0], text=fact.text, origin=origin, author=fact.author, created=fact.created)
    new = facts.add(db, new)
    facts.supersede(db, [new.id], fact.id)
    return new


def _shared(db: Connection, actor: Principal, fact: Fact, to: Readers) -> Outcome:
    lines = [tr("Shared with {name}: {fact}", name=to.name, fact=_short(fact))]
    buttons = [(tr("Withdraw"), f"/unshare #{fact.id}")]
    if to.scope == SHARED and not actor.room:
        seen = (room for scope in actor.person.scopes for room, _ in rooms.sighted(db, scope))
        closed = [room for room in seen if room.name and not room.shared and room.allowed is not False]
        if closed := closed[:MOST_OFFERED]:
            names = escape_markdown(", ".join(room.name for room in closed))
            lines.append(tr("These rooms do not read shared facts: {names}.", names=names))
        for room in closed:
            label = tr("Share with {name}", name=room.name[:30])
            buttons.append((label, f"/share #{fact.id} with #{room.scope}"))
    return Outcome("\n\n".join(lines), [fact.source], buttons)


def shared_by(db: Connection, actor: Principal, wanted: str = "") -> list[Fact]:
    """What the sender has shared, of those that `wanted` may mean. By number, an admin finds the others' too.

    A room is not shown what it may not read, but a number may mean such a fact.
    """
    audience, by_number = actor.audience, wanted.startswith("#")
    theirs = facts.shared_by(db, actor.person.scopes)
    if actor.room and not by_number:
        theirs = [fact for fact in theirs if fact.scope in audience.scopes]
    if not wanted:
        return theirs
    scopes = tuple({*audience.scopes, *(fact.scope for fact in theirs)})
    found = facts.matching(db, Audience(audience.scope, scopes), wanted)
    own = [fact for fact in found if fact.scope in audience.own]
    versions = [version for fact in own for version in (fact, *facts.history(db, audience, fact.id))]
    meant = {fact.id for fact in (*found, *facts.copies(db, versions))}
    may_moderate = by_number and actor.person.is_at_least("admin")
    others = [fact for fact in found if may_moderate and fact.is_shared and fact.scope in audience.scopes]
    return [fact for fact in theirs if fact.id in meant] or others


async def withdraw_fact(context: TurnContext, fact: Fact) -> Outcome:
    """Its owner keeps it. Other chats lose it, with what Mynah quoted or repeated of it there."""
    from agent import removing
    from memory.removal import withdrawal

    actor = await actor_of(context)
    actor.require("member" if fact.author in actor.person.scopes else "admin")
    store = context.store
    versions, keepers = await context.step(_hand_back, actor, fact)
    await removing.remove(
        store,
        context.home,
        lambda db, plan: withdrawal.unshared(db, plan, "facts", versions, keepers),
        sparing=context.turn.id,
        last=lambda: [partial(refresh_prompts, scope=scope) for scope in keepers],
    )
    had = await store.read(readers.of_scope, fact.scope)
    return Outcome(tr("Fact #{id} is no longer shared with {name}.", id=fact.id, name=had.name))


def _hand_back(db: Connection, actor: Principal, fact: Fact) -> tuple[list[int], list[int]]:
    """The ids of the shared versions, and the scopes that keep the words. Safe to repeat."""
    audit.record(db, actor.id, "withdraw", f"fact {fact.id}")
    owner = keeping.with_linked(db, fact.author).own if fact.author else ()
    versions = [fact, *facts.history(db, Audience(fact.scope, owner), fact.id)]
    shared = [version.id for version in versions if version.scope == fact.scope]
    copied_from = [edge for edge in provenance.into(db, "facts", shared) if edge.source == "facts"]
    originals = provenance.still_valid(db, (Source("facts", edge.source_id) for edge in copied_from))
    for scope in owner:  # their chats keep the words, which must go when the original is forgotten
        provenance.note_reader(db, scope, originals)
    if owner and not copied_from:
        kept = _kept_by_owner(db, fact, owner)
        for version in versions:  # only the newest is to stand again
            if version.scope in owner and version.replaced_by in shared:
                facts.change(db, version.id, replaced_by=fact.id if version.id == kept.id else kept.id)
    return shared, [*(edge.origin for edge in copied_from), *owner]


def described(db: Connection, fact: Fact) -> str:
    having = tr("(with {readers})", readers=readers.of_scope(db, fact.scope).name)
    return f"- **#{fact.id}** {_short(fact)} {having}"


def _short(fact: Fact) -> str:
    return escape_markdown(keeping.shortened(fact.text))
