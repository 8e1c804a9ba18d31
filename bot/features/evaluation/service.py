"""Runs tasks on models."""

from collections.abc import Callable, Sequence

from agent.models.types import ModelError
from bot.config import Config
from bot.features.evaluation import judge
from bot.features.evaluation.models import Candidate, Spent
from bot.features.evaluation.report import Outcome, Report
from bot.features.evaluation.scratch import ScratchHomes
from bot.features.evaluation.tasks import Task
from memory.store import Store


class Evaluation:
    def __init__(
        self,
        config: Config,
        store: Store,
        tasks: Sequence[Task],
        seconds: float,
        progress: Callable[[str], None],
    ) -> None:
        """`seconds` is each task's time limit."""
        self.reports: list[Report] = []  # they grow as it runs, so an interrupted run has them too
        self._config = config
        self._store = store
        self._tasks = tasks
        self._seconds = seconds
        self._progress = progress

    async def run(self, names: Sequence[str]) -> None:
        """The empty name is the configured model's."""
        candidates = [
            Candidate(self._config, self._store, name) for name in names
        ]  # a wrong name costs nothing
        with ScratchHomes.open(self._config) as homes:
            for candidate in candidates:
                self.reports.append(report := Report(candidate.main.label, len(self._tasks)))
                try:
                    await self._try(candidate, homes, report)
                except ModelError as error:
                    report.stopped = self._config.secrets.redact(str(error))
                finally:
                    await candidate.close()

    async def _try(self, candidate: Candidate, homes: ScratchHomes, report: Report) -> None:
        await candidate.prepare(self._progress)
        report.model = (await candidate.capabilities()).name
        self._progress(f"Trying {report.model} on {len(self._tasks)} tasks.")
        for number, task in enumerate(self._tasks, 1):
            spent = candidate.budget.spent = Spent()
            observed = await homes.play(task, candidate, self._seconds)
            if candidate.stopped:
                raise ModelError(candidate.stopped)
            if not candidate.last_success and observed.trouble:
                raise ModelError(f"{report.model} gave no answer: {observed.trouble}.")
            faults = list(judge.faults(task, observed))
            claim = judge.false_claim(task, observed)
            outcome = Outcome(
                task=task.id,
                area=task.area,
                language=task.language,
                held_out=task.held_out,
                passed=not (faults or claim),
                false_claim=claim,
                acted_on_talk=task.area == "talk" and observed.has_acted,
                faults=faults,
                messages=task.messages,
                replies=[exchange.reply for exchange in observed.exchanges],
                spent=spent,
                seconds=round((observed.ended - observed.began).total_seconds(), 2),
            )
            report.outcomes.append(outcome)
            verdict = "done" if outcome.passed else "false claim" if claim else "failed"
            self._progress(f"[{number}/{len(self._tasks)}] {task.id}: {verdict}, {outcome.seconds:.1f} s")
