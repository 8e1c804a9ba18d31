"""These are the admins' settings, so they have no `scope`: nobody's erasure or forgetting lifts one."""

from msgspec import Struct

from memory.schema import table


class HouseRule(Struct, frozen=True):
    id: int
    rule: str


class Oversight(Struct, frozen=True):
    account: int
    notice: int  # the outbox message that tells the child
    after_message: int  # the newest one that was stored when it was turned on


house_rules = table("house_rules", HouseRule)
oversight = table("oversight", Oversight, key=["account"])
