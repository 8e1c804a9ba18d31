"""How long work waits through an outage, and how often it tries again.

The start of a wait is stored with the work, so a restart renews neither the deadline nor the back-off.
"""

import time

from msgspec import Struct

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30
LONGEST_REQUESTED_PAUSE = 600  # by then the operator may have added credit or chosen another model


class Wait(Struct, frozen=True):
    deadline: float  # seconds after the first failure

    def is_over(self, since: float | None) -> bool:
        return since is not None and time.time() - since >= self.deadline


DELIVERY = Wait(86_400)
TURN = Wait(3600)


def pause(since: float, requested: float = 0) -> float:
    """The time until the next try, which grows with the outage. The other side may have `requested` more."""
    grown = min(max((time.time() - since) / 4, FIRST_PAUSE), LONGEST_PAUSE)
    return max(grown, min(requested, LONGEST_REQUESTED_PAUSE))
