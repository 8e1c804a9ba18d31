"""Checks all that was found, and only then stores it. Storing it again adds only what is new."""

import re
import time
import zlib
from functools import cache
from pathlib import Path

from sqlalchemy import Connection

from adapters.envelope import Address
from agent.tool_calls import storable
from bot.config.drafts import Draft
from bot.errors import UserError
from bot.features.facts.service import FactError, checked, shortened
from bot.features.importers import settings
from bot.features.importers.bundle import ImportBundle, Owner, Said, Task, text_of
from bot.features.skills import installing
from bot.features.skills.config import SkillsConfig
from bot.features.skills.format import SkillError
from memory import people, rooms
from memory.chats import imports
from memory.knowledge import facts, forgetting
from memory.knowledge.facts import Fact, Target
from memory.ledger import Ledger, owner_key
from memory.scopes import OPERATOR, Audience
from memory.store import Store
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import jobs as manage
from scheduler import phrases
from scheduler.config import JobsConfig
from scheduler.zones import ScheduleError, host_zone

BATCH = 500
HELD = "it was imported; resume it once the old bot is stopped"
EMPTY_FIELD = re.compile(r"(?:[^:\n]*: )?\*\*[^*]+:\*\*(?:\s*_\(.*\)_)?")  # of a form that nobody filled in


class Move:
    def __init__(
        self, luggage: ImportBundle, home: Path, owner: Owner | None, with_erased: bool = False
    ) -> None:
        """`owner` gets what has no known owner, in place of the operator. Nothing is written yet."""
        self.luggage, self._home, self.owner = luggage, home, owner
        self._draft, self.sections = settings.carry_over(luggage, Draft(home))
        self.config = self._draft.config()
        if owner and owner.channel not in self.config.channels:
            raise UserError(f"--owner names the channel {owner.channel}, which is not configured")
        if not with_erased:
            self._leave_out_the_erased()
        self.files = dict(filter(None, map(self._placed, luggage.files)))
        self.facts = [(target, text) for target, text, path in luggage.facts if self._is_fact(text, path)]
        self.skills = self._checked_skills()
        self.tasks = [task for task in luggage.tasks if self._is_job(task)]

    def counts(self) -> dict[str, int]:
        messages = sum(map(len, self.luggage.messages.values()))
        return {
            "facts": len(self.facts),
            "messages": messages,
            "skills": len(self.skills),
            "jobs": len(self.tasks),
        }

    def store(self, store: Store, start_jobs: bool) -> dict[str, int]:
        """Returns how many of each were new."""
        self._draft.save()
        for name, text in self.files.items():
            (self._home / name).write_text(text + "\n", "utf-8")
        for skill in self.skills:
            installing.place(skill, self._home)
        new = {"facts": 0, "messages": 0, "skills": len(self.skills), "jobs": 0}
        for start in range(0, len(self.facts), BATCH):  # a running bot can write between batches
            with store.writing() as db:
                new["facts"] += self._add_facts(db, self.facts[start : start + BATCH])
        with store.writing() as db:
            scopes = {owner: self._account(db, owner).scope for owner in self._people()}
            new["jobs"] = sum(self._add_job(db, task, start_jobs) for task in self.tasks)
        for owner, messages in self.luggage.messages.items():
            imported = (self._imported(said, scopes) for said in messages)
            new["messages"] += imports.add(store, scopes[owner], imported)[0]
        return new

    def _leave_out_the_erased(self) -> None:
        luggage, erased, met = self.luggage, Ledger(self._home).erased(), set[Owner]()

        @cache
        def stays(owner: Owner | None) -> bool:
            owner = owner or self.owner or Owner(*people.OPERATOR_ACCOUNT)
            if owner_key("person", owner.channel, owner.id) in erased:
                met.add(owner)
            return owner not in met

        chats = {
            owner: [said for said in messages if not said.author or stays(said.author)]
            for owner, messages in luggage.messages.items()
            if stays(owner)
        }
        luggage.messages = {owner: messages for owner, messages in chats.items() if messages}
        luggage.facts = [fact for fact in luggage.facts if stays(None)]
        luggage.tasks = [task for task in luggage.tasks if stays(task.maker or _recipient(task))]
        for owner in sorted(met, key=str):
            luggage.skip(f"all that is {owner}'s", "they were erased; --with-erased brings it back")

    def _people(self) -> list[Owner | None]:
        """Also those who only spoke in a group, so that their words can be exported and erased."""
        chats = self.luggage.messages
        authors = (said.author for messages in chats.values() for said in messages if said.author)
        return list(dict.fromkeys([*chats, *authors]))

    def _imported(self, said: Said, scopes: dict[Owner | None, int]) -> imports.Imported:
        return imports.Imported(
            place=said.session,
            conversation=self.luggage.source,
            session=said.session,
            # With a checksum, so that a message which was rewritten since the last import is no conflict.
            id=f"{said.id}:{zlib.crc32(said.text.encode()):x}",
            sender=said.sender,
            time=said.time,
            text=said.text,
            role=said.role,
            author=scopes[said.author] if said.author else None,
        )

    def _placed(self, name: str) -> tuple[str, str] | None:
        """Only the persona takes effect by itself: the rest name the old bot's tools, or call a model."""
        text, aside = self.luggage.files[name], name.replace(".md", f".{self.luggage.source}.md")
        if text_of(self._home / name).strip() == text or (self._home / aside).exists():
            return None
        return (name if name == "SOUL.md" and not (self._home / name).exists() else aside), text

    def _is_fact(self, text: str, path: Path) -> bool:
        try:
            return not EMPTY_FIELD.fullmatch(checked(text))
        except FactError as error:
            self.luggage.skip(f"{shortened(text)[:40]!r} in {path.name}", str(error))
            return False

    def _checked_skills(self) -> list[installing.Package]:
        chosen: dict[str, installing.Package] = {}
        bundled = []
        skip, config = self.luggage.skip, self.config.section("skills", SkillsConfig)
        for folder in self.luggage.skill_folders:
            for found in installing.discover(folder, str(folder)):
                name = found.header.name
                if name in self.luggage.bundled_skills:
                    bundled.append(name)
                elif name in self.luggage.disabled_skills:
                    skip(f"skill {name}", "it is switched off")
                elif name in chosen or (self._home / "skills" / name).exists():
                    skip(f"skill {name}", "there is one of that name already")
                else:
                    try:
                        chosen[name] = installing.package(found, config)
                    except SkillError as error:
                        skip(f"skill {name}", str(error))
        if bundled:
            skip(f"its own skills ({', '.join(bundled)})", "`mynah skills install FOLDER` takes any of them")
        return list(chosen.values())

    def _is_job(self, task: Task) -> bool:
        usual_zone = self.config.section("jobs", JobsConfig).timezone or host_zone()
        task.zone = task.zone or self.luggage.timezone or usual_zone
        try:
            phrases.parse(task.schedule, task.zone, time.time() + 60)  # it must still be due when stored
            if not task.prompt.strip() or max(len(task.prompt), len(task.name)) > manage.LONGEST_TEXT:
                raise ScheduleError(f"Its prompt must have from 1 to {manage.LONGEST_TEXT:,} characters.")
            if task.channel and not (task.chat and task.channel in self.config.channels):
                raise ScheduleError(f"It reports to {task.channel}; set that up, and import again.")
            if task.maker and task.maker.channel not in self.config.channels:
                raise ScheduleError(f"It was made on {task.maker.channel}; set that up, and import again.")
        except ScheduleError as error:
            self.luggage.skip(f"job {task.name or task.id}", str(error))
            return False
        return True

    def _account(self, db: Connection, owner: Owner | None) -> people.Account:
        """A new account has no role: whether it is admitted is the config's to say."""
        if not (owner := owner or self.owner):
            return people.get(db, OPERATOR)
        name = self.luggage.names.get(owner, owner.id)
        return people.find(db, owner.channel, owner.id) or people.add(db, owner.channel, owner.id, name)

    def _add_facts(self, db: Connection, entries: list[tuple[Target, str]]) -> int:
        scope, added = self._account(db, None).scope, 0
        for target, text in entries:
            if not facts.same(db, Audience(scope), text := storable(text)):
                facts.add(db, Fact(scope=scope, text=text, target=target, origin="imported"))
                added += 1
        forgetting.refresh_prompts(db, scope)
        return added

    def _add_job(self, db: Connection, task: Task, start: bool) -> bool:
        key = f"{self.luggage.source}:{storable(task.id)}"
        is_new = (job := jobs.with_key(db, key)) is None
        if job is None:
            job = self._job(db, task, key)
            manage.add(db, job, time.time())
        if start and job.state == "paused" and job.reason == HELD:
            manage.resume(db, job, time.time())
        return is_new

    def _job(self, db: Connection, task: Task, key: str) -> Job:
        """It reads no memory but its maker's, or that of the chat to which it reports."""
        recipient = _recipient(task)
        author = self._account(db, task.maker or recipient)
        scope, origin, address = author.scope, author.address, author.address
        if recipient and task.maker not in (None, recipient):  # another person is sent text, never a prompt
            address = f"{recipient.channel}:~{recipient.id}"
        elif task.channel:
            origin = address = str(Address(task.channel, task.chat, task.thread))
            if not recipient:
                room = rooms.find(db, task.channel, task.chat) or rooms.add(db, task.channel, task.chat, "")
                scope = room.scope
        return Job(
            scope=scope,
            author=author.scope,
            kind="prompt",
            text=storable(task.prompt),
            schedule=task.schedule,
            zone=task.zone,
            origin=origin,
            address=address,
            name=storable(task.name),
            key=key,
            skills=task.skills,
            state="paused",
            reason=HELD if task.enabled else "it was switched off in the old bot",
        )


def _recipient(task: Task) -> Owner | None:
    """The person to whose direct chat it reports."""
    user_id = task.chat if task.channel == "telegram" and task.chat.isdigit() else task.recipient
    return Owner(task.channel, user_id) if user_id else None
