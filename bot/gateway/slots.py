"""Limits how many turns run at once."""

from agent.shares.slots import Slots


def shared_slots(total: int) -> Slots:
    """One person's turns take at most half of them."""
    return Slots(total, per_scope=max(total // 2, 1))


class SlotReservation:
    """One turn's slot in each of several pools. It gives them up while it waits for a person."""

    def __init__(self, owner: int, *needs: Slots) -> None:
        self._owner = owner
        self._needs = needs
        self._held: list[Slots] = []

    async def take(self) -> None:
        for slots in self._needs[len(self._held) :]:
            await slots.take(self._owner)
            self._held.append(slots)

    def leave(self) -> None:
        while self._held:
            self._held.pop().give(self._owner)
