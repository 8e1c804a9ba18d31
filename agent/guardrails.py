"""Decides, from a turn's calls and results alone, when the model is going in circles."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from i18n import tr, tr_noop


class LoopRule(NamedTuple):
    warn_at: int
    halt_at: int
    warning: str  # for the model
    explanation: str  # for the user


SAME_FAILING_CALL = LoopRule(
    2,
    5,
    "This exact call has failed {count} times. Change the approach instead of repeating it.",
    tr_noop("I stopped because the same {tool} call failed {count} times."),
)
SAME_FAILING_TOOL = LoopRule(
    3,
    8,
    "{tool} has failed {count} times in a row. Try another way, or tell the user what is wrong.",
    tr_noop("I stopped because {tool} failed {count} times in a row."),
)
NOTHING_NEW = LoopRule(
    2,
    5,
    "This call has returned the same result {count} times. Use what you have.",
    tr_noop("I stopped because the same {tool} call brought nothing new {count} times."),
)
WARN_WITH_STEPS_LEFT = 5


class Intervention(NamedTuple):
    warning: str = ""
    halt: str = ""


class Guardrails:
    def __init__(self, steps: int) -> None:
        self.steps_left = steps
        self._changes: set[Hashable] = set()
        self._counts: defaultdict[LoopRule, Counter[Hashable]] = defaultdict(Counter)

    def judge(
        self, tool: str, arguments: str, result: str, *, failed: bool, changes_things: bool
    ) -> Intervention:
        """Calls of unknown tools all pass one `tool` name, so that they are counted together."""
        call = (tool, "".join(arguments.split()))
        if failed:
            return self._count(tool, (SAME_FAILING_CALL, call), (SAME_FAILING_TOOL, tool))
        del self._counts[SAME_FAILING_TOOL][tool]
        outcome = (call, hash(result))
        if changes_things and outcome not in self._changes:
            self._changes.add(outcome)
            # Real progress: what failed or gave the same answer before may now turn out otherwise.
            self._counts[SAME_FAILING_CALL].clear()
            self._counts[NOTHING_NEW].clear()
        return self._count(tool, (NOTHING_NEW, outcome))

    def budget_warning(self) -> str:
        if self.steps_left <= 1:
            return "No steps are left. Answer now, without tools, and say what remains undone."
        if self.steps_left == WARN_WITH_STEPS_LEFT:
            return f"Only {self.steps_left} steps are left in this turn. Begin to wrap up."
        return ""

    def _count(self, tool: str, *sightings: tuple[LoopRule, Hashable]) -> Intervention:
        warning = ""
        for rule, key in sightings:
            self._counts[rule][key] += 1
            count = self._counts[rule][key]
            if count >= rule.halt_at:
                return Intervention(halt=tr(rule.explanation, tool=tool, count=count))
            if count >= rule.warn_at:
                warning = warning or rule.warning.format(tool=tool, count=count)
        return Intervention(warning=warning)
