"""What a kind of job is made of. A feature or plugin adds its own with `app.get(JobKinds).add(kind)`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import msgspec
from sqlalchemy import Connection

from agent.context import TurnContext
from agent.tools.base import Result
from bot.config import sections
from bot.errors import ConfigError, UserError
from bot.gateway.turns import Reply, Run
from i18n import tr
from memory.people import Person, Role
from memory.work.jobs import Job, Traits
from scheduler.zones import ScheduleError

if TYPE_CHECKING:  # the shell changes jobs without loading the app
    from bot.app import App

T = TypeVar("T")


@dataclass(frozen=True)
class Occurrence(Generic[T]):
    """One run of a job."""

    app: "App"
    run: Run
    job: Job
    options: T
    due: float
    again: bool = False  # it repeats a reminder that was snoozed or not confirmed


class NoOptions(msgspec.Struct):
    pass


class JobKind(Traits, frozen=True):
    """`Traits` has further fields, of which `label` is what listings call a job of this kind."""

    name: str  # stored with each job
    run: Callable[[Occurrence[Any]], Awaitable[Reply | str]]  # an empty reply sends nothing
    options: type[msgspec.Struct] = NoOptions
    role: Role = "member"  # the least that its owner needs, to add it and at each run
    needs: tuple[str, ...] = ()  # likewise, the tools and commands that `/tools` must leave its owner
    validate: Callable[[Job], None] | None = None  # raises `UserError` to refuse a new job
    on_delete: Callable[[Connection, Job], str | None] | None = None  # may add to the confirmation
    verbatim: bool = False  # it sends only the text that its owner saw, so it may go to any chat
    joins_conversation: bool = True  # its result is added to the chat's transcript
    reviewable: bool = False  # it passes its prompt to the `Reviewer` if the job has a `review`

    def lacked_by(self, person: Person) -> str:
        return ", ".join(name for name in self.needs if not person.may_use(self.role, name))

    def is_for(self, person: Person) -> bool:
        return not self.lacked_by(person) if self.needs else person.may_use(self.role)

    def job(self, **fields: Any) -> Job:
        """A checked job of this kind, not yet stored. `fields` are the other fields of `Job`."""
        job = Job(kind=self.name, traits=msgspec.convert(msgspec.structs.asdict(self), Traits), **fields)
        job.options = msgspec.to_builtins(self.options_of(job))
        if self.validate:
            self.validate(job)
        return job

    def options_of(self, job: Job) -> Any:
        if job.options and self.options is NoOptions:
            raise ScheduleError(f"A job of the kind {self.name!r} takes no options.")
        try:
            return sections.convert(job.options, self.options, self.name)
        except ConfigError as error:
            raise ScheduleError(f"The job's options are refused: {error}") from None


class JobKinds(dict[str, JobKind]):
    """By name."""

    def add(self, *kinds: JobKind) -> None:
        for kind in kinds:
            if self.setdefault(kind.name, kind) is not kind:
                raise ValueError(f"there is already a kind of job called {kind.name!r}")

    def named(self, name: str) -> JobKind:
        if name not in self:
            known = ", ".join(sorted(kind.name for kind in self.values() if kind.listed))
            raise ScheduleError(
                tr(
                    "No feature or plugin offers jobs of the kind {name!r}. There are: {known}.",
                    name=name,
                    known=known,
                )
            )
        return self[name]


def require_text(job: Job) -> None:
    if not job.text.strip():
        raise ScheduleError(tr("There is nothing to say or do at that time: give the job a text."))


class Reviewer(Protocol):
    """Has a job's result checked before it is delivered. Another feature offers it with `app.provide`."""

    def choices(self) -> list[str]:
        """The names that a job's `review` can have, "person" among them."""

    async def run(self, context: TurnContext, job: Job, prompt: str, untrusted: bool) -> Result:
        """Answer the prompt with the job's model. The result is `failed` unless `job.review` accepts it."""


def reviewer_of(app: "App") -> Reviewer:
    if not (reviewer := app.find(Reviewer)):
        raise UserError(tr("Jobs cannot be reviewed here, because the teams feature is not installed."))
    return reviewer
