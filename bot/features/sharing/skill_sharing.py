"""Sharing a skill, and withdrawing it. The readers get a copy of its current version, without its history."""

from sqlalchemy import Connection

from agent.context import TurnContext
from bot.access import Principal
from bot.errors import UserError
from bot.features.sharing import readers
from bot.features.sharing.readers import Readers
from bot.features.sharing.service import Outcome, Step
from bot.features.skills.service import Library, in_full, slug
from bot.gateway.chat import actor_of
from i18n import tr, tr_noop
from memory import provenance
from memory.identity import audit
from memory.knowledge import skills
from memory.knowledge.forgetting import refresh_prompts
from memory.knowledge.skills import Learned
from memory.scopes import SHARED

MOST_SHOWN = 20_000  # characters
NOT_THEIRS = tr_noop("You have no skill {name} of your own here. /skills lists them.")
TAKEN = tr_noop(
    "There already is another skill called {name} for {readers}. Ask me to save yours under a new name."
)
TOO_LONG = tr_noop("You must be shown all that you share, and {name} has more than {limit:,} characters.")


def shareable(db: Connection, actor: Principal, name: str) -> Learned | None:
    found = skills.listing(db, actor.audience.own, [slug(name)])
    may_share_any = not actor.room or actor.person.is_at_least("admin")
    theirs = (skill for skill in found if may_share_any or skill.author in actor.person.scopes)
    return min(theirs, key=lambda skill: actor.audience.own.index(skill.scope), default=None)


async def share_skill(context: TurnContext, library: Library, name: str, to: Readers) -> Step:
    actor = await actor_of(context)
    actor.require("member")
    name = slug(name)
    own = await context.store.read(shareable, actor, name)
    if not own or not (content := await context.store.read(skills.content, own.id, own.number)):
        raise UserError(tr(NOT_THEIRS, name=name))
    await library.refresh()

    def check_name(db: Connection) -> None:
        """It would hide the operator's skill of that name, or the household's, from the readers."""
        others = [
            skill for skill in skills.listing(db, [to.scope, SHARED], [name]) if not _is_by(actor, skill)
        ]
        if others or (name in library.by_name and not actor.person.is_at_least("admin")):
            raise UserError(tr(TAKEN, name=name, readers=to.name))

    await context.store.read(check_name)
    if len(shown := in_full(content)) > MOST_SHOWN:
        raise UserError(tr(TOO_LONG, name=name, limit=MOST_SHOWN))
    question = tr("Shall I share the skill {name} with {readers}?", name=name, readers=to.name)
    await readers.get_consent(context, to, f"{question}\n{shown}")

    def step(db: Connection) -> Outcome:
        check_name(db)
        if skills.content(db, own.id, own.number) != content:
            raise UserError(tr("That skill has changed meanwhile, so nothing was shared."))
        made_from = provenance.rows("skills", [own])
        skills.save(db, to.scope, name, content, "shared", author=actor.id, made_from=made_from)
        [copy] = skills.listing(db, [to.scope], [name])
        refresh_prompts(db, to.scope)
        audit.record(db, actor.id, "share", f"skill {copy.id}")
        library.owners.add(to.scope)
        text = tr(
            "Shared the skill {name} with {readers}. If you change yours, share it again.",
            name=name,
            readers=to.name,
        )
        return Outcome(text, made_from)

    return step


def shared_by(db: Connection, actor: Principal, name: str = "") -> list[Learned]:
    """What the sender has shared that this chat may be shown. By name, an admin also finds the others'."""
    found = skills.shared(db, [slug(name)] if name else None)
    here = [skill for skill in found if skill.scope in actor.audience.scopes]
    theirs = [skill for skill in (here if actor.room else found) if _is_by(actor, skill)]
    return theirs or (here if name and actor.person.is_at_least("admin") else [])


async def withdraw_skill(context: TurnContext, library: Library, skill: Learned) -> Outcome:
    from agent import removing
    from memory.removal import withdrawal

    actor = await actor_of(context)
    actor.require("member" if _is_by(actor, skill) else "admin")
    versions, keepers = await context.step(_hand_back, actor, skill)
    library.owners.update(keepers)
    await removing.remove(
        context.store,
        context.home,
        lambda db, plan: withdrawal.unshared(db, plan, skills.versions.name, versions, keepers),
        sparing=context.turn.id,
    )
    had = await context.store.read(readers.of_scope, skill.scope)
    return Outcome(
        tr("The skill {name} is no longer shared with {readers}.", name=skill.name, readers=had.name)
    )


def _hand_back(db: Connection, actor: Principal, skill: Learned) -> tuple[list[int], list[int]]:
    """The ids of its versions, and the scopes that keep the words. A deleted original is restored."""
    audit.record(db, actor.id, "withdraw", f"skill {skill.id}")
    versions = skills.version_ids(db, skill.id)
    keepers = [
        edge.origin for edge in provenance.into(db, skills.versions.name, versions) if edge.source == "skills"
    ]
    keepers += [skill.author] if skill.author else []
    content = skills.content(db, skill.id, skill.number)
    if skill.author and content and not skills.listing(db, keepers, [skill.name]):
        skills.save(db, skill.author, skill.name, content, "person", author=skill.author)
        refresh_prompts(db, skill.author)
    return versions, keepers


def described(db: Connection, skill: Learned) -> str:
    having = readers.of_scope(db, skill.scope)
    return f"- {tr('The skill {name}', name=skill.name)} {tr('(with {readers})', readers=having.name)}"


def _is_by(actor: Principal, skill: Learned) -> bool:
    return skill.author in actor.person.scopes
