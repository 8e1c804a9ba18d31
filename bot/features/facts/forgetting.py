"""Removes a fact and the words that stated it, and asks about the other passages that match."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from sqlalchemy import Connection

from adapters.markdown import as_code
from agent import copies, input_history, removing
from bot.access import Principal
from bot.features.facts.service import audit_change, require_right
from i18n import tr, tr_noop, tr_plural
from memory import people, rooms
from memory.chats import withheld
from memory.errors import Refusal
from memory.identity import audit
from memory.knowledge import forgetting
from memory.knowledge.facts import Fact
from memory.removal.plan import Plan
from memory.removal.stating import Asker, Forgetting, Match
from memory.scopes import OPERATOR, SHARED
from memory.store import SCRUB_TIMEOUT, Store

MOST_SHOWN = 20
NOUNS = (
    tr_noop("message"),
    tr_noop("reply"),
    tr_noop("fact"),
    tr_noop("job"),
    tr_noop("task"),
    tr_noop("skill"),
    tr_noop("file"),
    tr_noop("nickname"),
    tr_noop("approval"),
)
MOST_BUTTONS = 4


class Forgotten(Struct, frozen=True):
    """What a removal left. It omits the forgotten words, so that reporting it does not store them again."""

    matches: list[tuple[str, str]] = []  # what else matches: where it is, and the passage
    unshown: int = 0  # further matches
    with_others: int = 0  # how many messages and other rows of other people say it
    offer: int = 0  # the number to give to `/forget also`
    caveats: list[str] = []  # sentences about where the words still are


async def forget(
    store: Store,
    home: Path,
    actor: Principal,
    fact: Fact,
    words: str = "",
    turn: int | None = None,
    checkpoint: Callable[[Connection, int], object] | None = None,
) -> Forgotten:
    """`words` named the fact in that `turn`. `checkpoint` stores the number that `resume` needs."""

    def before_changes(db: Connection) -> None:
        audit_change(db, actor, fact, "forget")
        if checkpoint:
            checkpoint(db, _offer(db, asker, work, list(work.matches.values())))

    require_right(actor, fact)
    if actor.unrestricted:
        asker = await store.read(_for_author, fact.scope, fact.author)
    else:
        asker = _in_chat(actor, turn)
    work = Forgetting(asker, words)
    return await _carry_out(
        store, home, asker, work, lambda db, plan: work.of_fact(db, plan, fact), before_changes
    )


async def resume(store: Store, home: Path, actor: Principal, offer: int, turn: int) -> Forgotten:
    """End a `forget` that crashed after it had removed the fact."""
    asker = _in_chat(actor, turn)
    work = Forgetting(asker)
    if offer:
        stored, _ = await store.read(_offered, actor, offer, turn)
        await store.read(work.of_offer, removing.new_plan(home), stored)
    return await _conclude(store, home, asker, work, [])


async def forget_matches(
    store: Store,
    home: Path,
    actor: Principal,
    number: int,
    chosen: Sequence[int],
    turn: int | None = None,
    is_retry: bool = False,
) -> Forgotten:
    """Remove the passages that an earlier `forget` asked about: those with the `chosen` numbers, or all."""
    offer, asker = await store.read(_offered, actor, number, turn)
    if unknown := [n for n in chosen if not 1 <= n <= len(offer.matches)]:
        raise Refusal(
            tr(
                "There is no match {number}: they are numbered 1 to {last}.",
                number=unknown[0],
                last=len(offer.matches),
            )
        )
    matches = [offer.matches[n - 1] for n in chosen] or offer.matches
    places = [place for match in matches for place in match if asker.may_change(place)]
    work = Forgetting(asker)

    def begin(db: Connection, plan: Plan) -> None:
        work.of_places(db, plan, places)
        if plan.is_empty and not is_retry:
            raise Refusal(
                tr("Those words are gone already, or were found in another chat. Nothing was removed.")
            )

    def before_changes(db: Connection) -> None:
        if actor.unrestricted:
            audit.record(db, actor.id, "forget", f"matches of question {number}")

    return await _carry_out(store, home, asker, work, begin, before_changes)


def remaining_matches(
    db: Connection, actor: Principal, home: Path, number: int
) -> dict[int, tuple[str, str]]:
    """The matches of an offer that are still there, by number."""
    offer, asker = _offered(db, actor, number)
    found = (Forgetting(asker).look_at(db, removing.new_plan(home), places[0]) for places in offer.matches)
    return {n: (match.what, match.passage) for n, match in enumerate(found, 1) if match}


def _in_chat(actor: Principal, turn: int | None) -> Asker:
    is_admin = actor.person.is_at_least("admin")
    scopes = actor.audience.scopes if is_admin else actor.audience.own
    return Asker(actor.person.scopes, scopes, is_admin, turn)


def _for_author(db: Connection, scope: int, author: int | None) -> Asker:
    """The operator acts on behalf of whoever said the fact."""
    speakers = [account.scope for account in people.linked(db, author or scope)]
    scopes = [SHARED, *speakers] if scope == SHARED else forgetting.readers(db, scope)
    return Asker(speakers, scopes, is_admin=True)


def _offered(
    db: Connection, actor: Principal, number: int, turn: int | None = None
) -> tuple[forgetting.Offer, Asker]:
    if not actor.unrestricted:
        asker = _in_chat(actor, turn)
        return forgetting.offered(db, number, min(asker.speakers)), asker
    offer = forgetting.offered(db, number, OPERATOR)
    scopes = {place.scope for match in offer.matches for place in match}
    return offer, Asker(_for_author(db, offer.scope, None).speakers, sorted(scopes), is_admin=True)


def question(outcome: Forgotten) -> tuple[str, list[tuple[str, str]]]:
    """What stays, as Markdown for a chat, with the buttons that remove it."""
    parts = []
    buttons = []
    if outcome.matches:
        command = f"/forget also {outcome.offer}"
        lines = [
            f"{n}. {as_code(in_words(what))}: {as_code(passage)}"
            for n, (what, passage) in enumerate(outcome.matches, 1)
        ]
        lines += (
            ["\n" + tr("There are {count} more, which come next.", count=outcome.unshown)]
            if outcome.unshown
            else []
        )
        parts += [
            tr("These match too, and I have left them. Shall I remove the words there?"),
            "\n".join(lines),
        ]
        parts.append(
            tr("`{command}` does that for all, and `{command} 1` for the first alone.", command=command)
        )
        single = range(1, len(lines) + 1) if 1 < len(lines) <= MOST_BUTTONS else ()
        buttons = [
            (tr("Remove all"), command),
            *((tr("Remove {number}", number=n), f"{command} {n}") for n in single),
        ]
    return "\n\n".join([*parts, *outcome.caveats]), buttons


def in_words(what: str) -> str:
    """A match is named by a noun, and then its number or name."""
    noun, space, name = what.partition(" ")
    return f"{tr(noun)}{space}{name}" if noun in NOUNS else what


async def _carry_out(
    store: Store,
    home: Path,
    asker: Asker,
    work: Forgetting,
    begin: Callable[[Connection, Plan], object],
    before_changes: Callable[[Connection], object],
) -> Forgotten:
    caveats = []
    plans: list[Plan] = []

    def make_plan(db: Connection, plan: Plan) -> None:
        plans.append(plan)
        begin(db, plan)

    def withhold(db: Connection) -> None:
        """The platform still has the asker's messages, also those that were never stored."""
        reached = [room.scope for room in rooms.every(db) if room.scope in plans[-1].reached]
        withheld.note(db, asker.speakers, reached)

    async def in_copy(copy: Store, folder: Path, scopes: copies.Scopes) -> None:
        await removing.remove(copy, folder, partial(work.in_copy, numbers=scopes))
        in_history(folder)

    def in_history(folder: Path) -> None:
        if OPERATOR in asker.speakers:
            input_history.forget(folder, work.terms)

    async def elsewhere() -> None:
        """Runs before the database is changed: after that, a retry could no longer find the words."""
        await store.write(before_changes)
        await store.write(withhold)
        await asyncio.to_thread(in_history, home)
        if not await copies.reach(store, home, in_copy, work.predates):
            caveats.append(tr(copies.STILL_IN_A_COPY))

    await removing.remove(store, home, make_plan, sparing=asker.turn, first=elsewhere)
    return await _conclude(store, home, asker, work, caveats)


async def _conclude(
    store: Store, home: Path, asker: Asker, work: Forgetting, caveats: list[str]
) -> Forgotten:
    matches = await store.read(work.still_matching, removing.new_plan(home).text_files)
    shown = matches[:MOST_SHOWN]
    offer = await store.write(_offer, asker, work, shown)
    if not await store.scrub(None if asker.turn is None else SCRUB_TIMEOUT):
        caveats.append(tr(removing.NOT_YET_SCRUBBED))
    if others := len(work.with_others):
        caveats.insert(
            0,
            tr_plural(
                "Other people have said or kept much the same in {count} place. That stays.",
                "Other people have said or kept much the same in {count} places. That stays.",
                others,
            ),
        )
    listed = [(match.what, match.passage) for match in shown]
    return Forgotten(listed, len(matches) - len(shown), others, offer, caveats)


def _offer(db: Connection, asker: Asker, work: Forgetting, matches: Sequence[Match]) -> int:
    if not matches:
        return 0
    owner = asker.speakers[0] if asker.speakers else matches[0].places[0].scope
    asked = OPERATOR if asker.turn is None else min(asker.speakers)
    return forgetting.offer(db, owner, asked, [work.to_offer(match) for match in matches])
