"""Checks all that was found, and only then stores it. Storing it again adds only what is new."""

import re
import time
import zlib
from functools import cache
from pathlib import Path

from sqlalchemy import Connection

from adapters.envelope import Address
from agent.tool_calls import storable
from bot.access import Access
from bot.app import App
from bot.config.drafts import Draft
from bot.errors import UserError
from bot.features.facts.service import FactError, checked, import_facts, shortened
from bot.features.importers import settings
from bot.features.importers.bundle import ImportBundle, OldJob, OldMessage, Owner
from bot.features.importers.reading import read_text
from bot.features.jobs.service import PROMPT
from bot.features.skills.service import Found, SkillError, SkillsConfig, discover, install, package
from memory import people, rooms
from memory.chats import imports
from memory.ledger import Ledger, owner_key
from memory.scopes import OPERATOR
from memory.store import Store
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import jobs as manage
from scheduler import phrases
from scheduler.config import JobsConfig
from scheduler.zones import ScheduleError

HELD = "it was imported; resume it once the old bot is stopped"
EMPTY_FIELD = re.compile(r"(?:[^:\n]*: )?\*\*[^*]+:\*\*(?:\s*_\(.*\)_)?")  # of a form that nobody filled in


class Importer:
    def __init__(self, bundle: ImportBundle, home: Path, owner: Owner | None, with_erased: bool) -> None:
        """`owner` gets what has no known owner, in place of the operator. Nothing is written yet."""
        self.bundle = bundle
        self.owner = owner
        self._home = home
        self._draft, self.sections = settings.carry_over(bundle, Draft(home))
        self.config = self._draft.config()
        if owner and owner.channel not in self.config.channels:
            raise UserError(f"--owner names the channel {owner.channel}, which is not configured")
        if not with_erased:
            self._leave_out_the_erased()
        self.files = dict(filter(None, map(self._placed, bundle.files)))
        self.facts = [
            (target, storable(text)) for target, text, path in bundle.facts if self._is_fact(text, path)
        ]
        self.skills = self._checked_skills()
        self.jobs = [old for old in bundle.jobs if self._is_job(old)]

    def apply(self, store: Store, start_jobs: bool) -> dict[str, int]:
        """All but the skills. Returns how many of each were new."""
        self._draft.save()
        for name, text in self.files.items():
            (self._home / name).write_text(text + "\n", "utf-8")
        with store.writing() as db:
            actor = Access.of(self.config).operator(db)
            scopes = {owner: self._account(db, owner).scope for owner in self._people()}
            new_jobs = sum(self._add_job(db, old, start_jobs) for old in self.jobs)
        new_facts = import_facts(store, actor, scopes[None], self.facts) if self.facts else 0
        new_messages = sum(
            imports.add(store, scopes[owner], (self._imported(old, scopes) for old in messages))[0]
            for owner, messages in self.bundle.messages.items()
        )
        return {"facts": new_facts, "messages": new_messages, "skills": 0, "jobs": new_jobs}

    async def install_skills(self, app: App) -> int:
        """It needs the app, since a plugin may block one. Returns how many were installed."""
        installed = 0
        for found in self.skills:
            try:
                await install(app, found, overwrite=False)
                installed += 1
            except SkillError as error:
                self.bundle.skip(f"skill {found.header.name}", str(error))
        return installed

    def _leave_out_the_erased(self) -> None:
        bundle = self.bundle
        erased = Ledger(self._home).erased()
        met: set[Owner] = set()

        @cache
        def stays(owner: Owner | None) -> bool:
            owner = owner or self.owner or Owner(*people.OPERATOR_ACCOUNT)
            if owner_key("person", owner.channel, owner.id) in erased:
                met.add(owner)
            return owner not in met

        chats = {
            owner: [old for old in messages if not old.author or stays(old.author)]
            for owner, messages in bundle.messages.items()
            if stays(owner)
        }
        bundle.messages = {owner: messages for owner, messages in chats.items() if messages}
        bundle.facts = [fact for fact in bundle.facts if stays(None)]
        bundle.jobs = [old for old in bundle.jobs if stays(old.maker or _recipient(old))]
        for owner in sorted(met, key=str):
            bundle.skip(f"all that is {owner}'s", "they were erased; --with-erased brings it back")

    def _people(self) -> list[Owner | None]:
        """Also those who only spoke in a group, so that their words can be exported and erased."""
        chats = self.bundle.messages
        authors = (old.author for messages in chats.values() for old in messages if old.author)
        return list(dict.fromkeys([*([None] if self.facts else []), *chats, *authors]))

    def _imported(self, old: OldMessage, scopes: dict[Owner | None, int]) -> imports.Imported:
        return imports.Imported(
            place=old.session,
            conversation=self.bundle.source,
            session=old.session,
            # With a checksum, so that a message which was rewritten since the last import is no conflict.
            id=f"{old.id}:{zlib.crc32(old.text.encode()):x}",
            sender=old.sender,
            time=old.time,
            text=old.text,
            role=old.role,
            author=scopes[old.author] if old.author else None,
        )

    def _placed(self, name: str) -> tuple[str, str] | None:
        """Files other than the persona name the old bot's tools, so they get names that Mynah ignores."""
        text = self.bundle.files[name]
        aside = name.replace(".md", f".{self.bundle.source}.md")
        if read_text(self._home / name).strip() == text or (self._home / aside).exists():
            return None
        return (name if name == "SOUL.md" and not (self._home / name).exists() else aside), text

    def _is_fact(self, text: str, path: Path) -> bool:
        try:
            return not EMPTY_FIELD.fullmatch(checked(text))
        except FactError as error:
            self.bundle.skip(f"{shortened(text)[:40]!r} in {path.name}", str(error))
            return False

    def _checked_skills(self) -> list[Found]:
        chosen: dict[str, Found] = {}
        bundled = []
        skip = self.bundle.skip
        config = self.config.section("skills", SkillsConfig)
        for folder in self.bundle.skill_folders:
            for found in discover(folder, str(folder)):
                name = found.header.name
                if name in self.bundle.bundled_skills:
                    bundled.append(name)
                elif name in self.bundle.disabled_skills:
                    skip(f"skill {name}", "it is switched off")
                elif name in chosen or (self._home / "skills" / name).exists():
                    skip(f"skill {name}", "there is one of that name already")
                else:
                    try:
                        package(found, config)
                        chosen[name] = found
                    except SkillError as error:
                        skip(f"skill {name}", str(error))
        if bundled:
            skip(f"its own skills ({', '.join(bundled)})", "`mynah skills install FOLDER` takes any of them")
        return list(chosen.values())

    def _is_job(self, old: OldJob) -> bool:
        usual_zone = self.config.section("jobs", JobsConfig).usual_zone
        old.zone = old.zone or self.bundle.timezone or usual_zone
        try:
            phrases.parse(old.schedule, old.zone, time.time() + 60)  # it must still be due when stored
            if not old.prompt.strip() or max(len(old.prompt), len(old.name)) > manage.LONGEST_TEXT:
                raise ScheduleError(f"Its prompt must have from 1 to {manage.LONGEST_TEXT:,} characters.")
            if old.channel and not (old.chat and old.channel in self.config.channels):
                raise ScheduleError(f"It reports to {old.channel}; set that up, and import again.")
            if old.maker and old.maker.channel not in self.config.channels:
                raise ScheduleError(f"It was made on {old.maker.channel}; set that up, and import again.")
        except ScheduleError as error:
            self.bundle.skip(f"job {old.name or old.id}", str(error))
            return False
        return True

    def _account(self, db: Connection, owner: Owner | None) -> people.Account:
        """A new account has no role: whether it is admitted is the config's to say."""
        if not (owner := owner or self.owner):
            return people.get(db, OPERATOR)
        name = self.bundle.names.get(owner, owner.id)
        return people.find(db, owner.channel, owner.id) or people.add(db, owner.channel, owner.id, name)

    def _add_job(self, db: Connection, old: OldJob, start: bool) -> bool:
        key = f"{self.bundle.source}:{storable(old.id)}"
        is_new = (job := jobs.with_key(db, key)) is None
        if job is None:
            job = self._job(db, old, key)
            manage.add(db, job, time.time())
        if start and job.state == "paused" and job.reason == HELD:
            manage.resume(db, job, time.time())
        return is_new

    def _job(self, db: Connection, old: OldJob, key: str) -> Job:
        """It reads no memory but its maker's, or that of the chat to which it reports."""
        recipient = _recipient(old)
        author = self._account(db, old.maker or recipient)
        scope = author.scope
        origin = address = author.address
        if recipient and old.maker not in (None, recipient):  # another person is sent text, never a prompt
            address = f"{recipient.channel}:~{recipient.id}"
        elif old.channel:
            origin = address = str(Address(old.channel, old.chat, old.thread))
            if not recipient:
                room = rooms.find(db, old.channel, old.chat) or rooms.add(db, old.channel, old.chat, "")
                scope = room.scope
        return PROMPT.job(
            scope=scope,
            author=author.scope,
            text=storable(old.prompt),
            schedule=old.schedule,
            zone=old.zone,
            origin=origin,
            address=address,
            name=storable(old.name),
            key=key,
            skills=old.skills,
            state="paused",
            reason=HELD if old.enabled else "it was switched off in the old bot",
        )


def _recipient(old: OldJob) -> Owner | None:
    """The person to whose direct chat it reports."""
    user_id = old.chat if old.channel == "telegram" and old.chat.isdigit() else old.recipient
    return Owner(old.channel, user_id) if user_id else None
