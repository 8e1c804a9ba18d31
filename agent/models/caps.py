"""The day's caps: how much of each is left, and what the admins are told of it."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable

from sqlalchemy import Connection

from agent.models.config import BudgetConfig
from agent.models.types import OverBudget
from i18n import english
from memory.models import usage as ledger
from memory.models.usage import Total
from memory.store import Store

log = logging.getLogger(__name__)

WARN_AT = 80  # per cent
REACHED = 100
IS_REACHED = english("{cap} is reached; it resets at midnight, or an admin can raise it with /budget.")
IS_TOO_SMALL = english(
    "{cap} is reached, as this request could cost all that is left; it resets at midnight, "
    "or an admin can raise it with /budget."
)
WHOSE = {
    "install": english("Mynah's daily spending cap"),
    **dict.fromkeys(("person", "child"), english("Your daily spending cap")),
    "room": english("This room's daily spending cap"),
    "guests": english("The guests' daily spending cap"),
    "job": english("This job's daily spending cap"),
}

Notify = Callable[[str], Awaitable[None]]


class Caps:
    def __init__(self, config: BudgetConfig, store: Store, notify_admins: Notify | None) -> None:
        """Without `notify_admins`, warnings are left to a process that can give them."""
        self._config = config
        self._store = store
        self._notify = notify_admins
        self._guessed: set[str] = set()  # the models that were counted at a cautious price
        self._warnings: set[asyncio.Task[None]] = set()
        self._in_order = asyncio.Lock()

    def caps(self, total: Total) -> tuple[float, float]:
        """In dollars, and in tokens of unknown price."""
        shares = {"guests": ("room", self._config.guest_share), "child": ("person", self._config.child_share)}
        kind, factor = shares.get(total.kind, (total.kind, 1))
        factor *= total.allowances
        return getattr(self._config, kind) * factor, getattr(self._config, f"{kind}_tokens") * factor

    def share(self, total: Total) -> float:
        dollars, tokens = self.caps(total)
        return max(total.cost / dollars, total.tokens / tokens)

    def is_near(self, total: Total) -> bool:
        """A large call can be refused while much of a small cap is left."""
        return self.share(total) * 100 >= WARN_AT or total.warned == REACHED

    def is_reached(self, total: Total) -> bool:
        """Calls are refused a little before the cap, so it is rarely met to the cent."""
        percent = self.share(total) * 100
        return percent >= REACHED or (percent >= WARN_AT and total.warned == REACHED)

    def raise_cap(self, db: Connection, total: Total) -> None:
        """One more day's allowance, for today only."""
        used = int(self.share(total) * total.allowances)  # the config's cap may have been lowered since
        ledger.allow(db, total, max(total.allowances, used) + 1)

    def describe(self, total: Total) -> str:
        dollars, tokens = self.caps(total)
        parts = []
        if total.cost or not total.tokens:
            spent, cap = f"${total.cost:,.2f}", f"{dollars:,.2f}"
            parts.append(english("{spent} of ${cap}", spent=spent, cap=cap) if dollars < math.inf else spent)
        if total.tokens:
            used, cap = f"{total.tokens:,}", f"{tokens:,.0f}"
            capped = english("{used} of {cap} tokens", used=used, cap=cap)
            parts.append(capped if tokens < math.inf else english("{number} tokens", number=used))
        return english("{first} and {second}", first=parts[0], second=parts[1]) if parts[1:] else parts[0]

    def _refusal(self, total: Total) -> OverBudget:
        self._consider_warning(total, refused=True)
        is_spent = self.share(total) * 100 >= WARN_AT
        return OverBudget((IS_REACHED if is_spent else IS_TOO_SMALL).format(cap=WHOSE[total.kind]))

    def _consider_warning(self, total: Total, refused: bool = False) -> None:
        percent = REACHED if refused else self.share(total) * 100
        level = max((level for level in (WARN_AT, REACHED) if percent >= level), default=0)
        if level > total.warned and self._notify:
            self._warnings.add(task := asyncio.create_task(self._warn(self._notify, total, level)))
            task.add_done_callback(self._warnings.discard)

    async def _warn(self, notify: Notify, total: Total, level: int) -> None:
        try:
            async with self._in_order:
                if await self._store.write(ledger.mark_warned, total, level):
                    await notify(self._warning(total, level, *await self._store.read(ledger.blame, total)))
        except Exception:
            log.exception("Could not warn the admins of spending")

    def _warning(self, total: Total, level: int, name: str, biggest: str) -> str:
        """A sentence a line, so that each is translated."""
        state = (
            english("The budget of {name} has reached its daily cap: {spent}.")
            if level == REACHED
            else english("The budget of {name} has passed {number}% of its daily cap: {spent}.")
        )
        lines = [state.format(name=name, number=level, spent=self.describe(total))]
        if biggest:
            lines.append(english("Most went to {names}.", names=biggest))
        if level == REACHED:
            lines.append(english("Its model calls are refused until midnight, or until /budget raise."))
        if self._guessed:
            unknown = english(
                "The price of {models} is unknown, so a high one is assumed;"
                " set the true one under `[model.prices]` in config.toml."
            )
            lines.append(unknown.format(models=", ".join(sorted(self._guessed))))
        return "\n".join(lines)
