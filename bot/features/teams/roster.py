"""The team's agents, workers and recipes, as their files declare them."""

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta, Struct

from agent.config import Positive
from agent.conversation import Profile

PERSON = "person"  # as a reviewer: whoever asked for the work
TEAM_TOOLS = ("hand_off", "task_board", "agent_notes", "knowledge")


class Member(Struct, kw_only=True):
    name: str
    description: str
    text: str  # the file's body
    file: str = ""


class Worker(Member, kw_only=True):
    model: str = ""
    tools: list[str] | None = None
    skills: list[str] = []
    steps: Positive | None = None

    @property
    def profile(self) -> Profile:
        return Profile(
            agent=self.name,
            persona=f"Your name is {self.name}.\n\n{self.text}",
            model=self.model,
            tools=None if self.tools is None else (*self.tools, *TEAM_TOOLS),
            skills=tuple(self.skills),
            steps=self.steps or 0,
        )


class Resident(Worker, kw_only=True):
    chats: list[str] = []  # channels, chats and topics in which it answers


class Recipe(Member, kw_only=True):
    """Its text holds the task and the acceptance criteria."""

    worker: str = ""  # by default, a plain sub-agent
    model: str = ""  # in place of the worker's
    review: str = ""  # an agent, a worker, or `PERSON`
    attempts: Annotated[int, Meta(ge=1, le=10)] = 3


@dataclass
class Roster:
    workers: dict[str, Worker] = field(default_factory=dict)  # the resident agents too
    recipes: dict[str, Recipe] = field(default_factory=dict)
    bound: dict[str, str] = field(default_factory=dict)  # an agent's name, by channel, chat or topic

    @property
    def members(self) -> dict[str, Member]:
        return {**self.workers, **self.recipes}

    def is_resident(self, name: str) -> bool:
        return isinstance(self.workers.get(name), Resident)

    def bound_to(self, address: str) -> str:
        places = (address, address.partition("/")[0], address.partition(":")[0])
        return next((self.bound[place] for place in places if place in self.bound), "")
