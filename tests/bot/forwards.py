"""A message with its sender's own words above a forward, as mail can have."""

import time

from adapters.envelope import Address, Envelope, Sender
from tests.support import until


async def forward_below(house, own_words, mail):
    """From Ben, in an app of its own. Returns once it has been dealt with."""
    ben = await house.platform.user("ben")
    envelope = Envelope(
        address=Address("telegram", ben),
        id="mail",
        sender=Sender(ben, "Ben"),
        text=f"{own_words}\n{mail}",
        forwarded=mail,
        time=time.time(),
        direct=True,
    )
    async with house.app() as app:
        await app.channels["telegram"].accept([envelope])
        await until(house.is_quiet)
