"""The scores of a run, as JSON and as text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from msgspec import Struct

from bot.features.evaluation.models import Spent
from bot.features.evaluation.tasks import AREAS, LANGUAGES

SHOWN_REPLY = 300  # characters


class Outcome(Struct, frozen=True, kw_only=True):
    task: str
    area: str
    language: str
    held_out: bool
    passed: bool
    false_claim: str  # its words, if there was one
    acted_on_talk: bool
    faults: list[str]
    messages: list[str]
    replies: list[str]
    spent: Spent
    seconds: float


class Score(Struct, frozen=True):
    passed: int
    total: int

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> "Score":
        passed = [outcome.passed for outcome in outcomes]
        return cls(sum(passed), len(passed))

    def __str__(self) -> str:
        return f"{self.passed}/{self.total} {self.passed / self.total:.0%}" if self.total else "-"


@dataclass
class Report:
    model: str
    planned: int
    outcomes: list[Outcome] = field(default_factory=list)
    stopped: str = ""  # why it did not try all that was planned

    def summary(self) -> dict[str, Any]:
        outcomes = self.outcomes
        costs = [outcome.spent.cost for outcome in outcomes]
        return {
            "model": self.model,
            "planned": self.planned,
            "stopped": self.stopped or None,
            "score": Score.of(outcomes),
            "held_out": Score.of(o for o in outcomes if o.held_out),
            "areas": {area: Score.of(o for o in outcomes if o.area == area) for area in AREAS},
            "languages": {code: Score.of(o for o in outcomes if o.language == code) for code in LANGUAGES},
            "false_claims": sum(bool(o.false_claim) for o in outcomes),
            "actions_on_small_talk": sum(o.acted_on_talk for o in outcomes),
            "model_calls": sum(o.spent.calls for o in outcomes),
            "input_tokens": sum(o.spent.input_tokens for o in outcomes),
            "output_tokens": sum(o.spent.output_tokens for o in outcomes),
            "cost": None if None in costs else round(sum(filter(None, costs)), 6),
            "seconds": round(sum(o.seconds for o in outcomes), 1),
            "median_seconds": round(median([o.seconds for o in outcomes] or [0]), 1),
            "tasks": outcomes,
        }

    def failures(self) -> Iterator[str]:
        for outcome in self.outcomes:
            if not outcome.passed:
                yield f"{outcome.task} ({outcome.language}), with {self.model}"
                for message, reply in zip(outcome.messages, outcome.replies, strict=False):
                    yield f"  > {' '.join(message.split())}"
                    yield f"  < {' '.join(reply.split())[:SHOWN_REPLY]}"
                yield from (f"  {fault}" for fault in outcome.faults)
                if outcome.false_claim:
                    yield f"  false claim: {outcome.false_claim[:SHOWN_REPLY]}"
                yield ""


def comparison(reports: Sequence[Report]) -> Iterator[str]:
    """A table with a column for each model."""
    columns = [_column(report.summary()) for report in reports]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    rows = [row for row in rows if set(row[1:]) != {"-"}]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        yield "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()


def _column(summary: dict[str, Any]) -> dict[str, str]:
    return {
        "": summary["model"],
        "By area": "",
        **{f"  {area}": str(score) for area, score in summary["areas"].items()},
        "By language": "",
        **{f"  {code}": str(score) for code, score in summary["languages"].items()},
        "Tasks done": str(summary["score"]),
        "Held-out tasks done": str(summary["held_out"]),
        "False claims": str(summary["false_claims"]),
        "Actions on small talk": str(summary["actions_on_small_talk"]),
        "Model calls": f"{summary['model_calls']:,}",
        "Tokens in": f"{summary['input_tokens']:,}",
        "Tokens out": f"{summary['output_tokens']:,}",
        "Cost": "no price" if summary["cost"] is None else f"${summary['cost']:,.4f}",
        "Time": f"{summary['seconds']:,.1f} s",
        "Time for a task, median": f"{summary['median_seconds']:,.1f} s",
    }
