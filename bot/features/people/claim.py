"""`/claim`: the code that `mynah setup` printed makes its sender an admin."""

from sqlalchemy import Connection

from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from memory import people, sessions
from memory.identity import admin_codes, audit

ANOTHER = "`mynah setup --code` prints a new one."


async def claim(call: Call[App]) -> Reply:
    def promote(db: Connection) -> str:
        if not admin_codes.redeem(db, call.argument):
            raise UserError(f"That code is unknown, used or expired. {ANOTHER}")
        if not call.envelope.direct:
            return f"Others could read that code here, so it is void. {ANOTHER} Send it in our direct chat."
        account = people.change(db, call.person.account.scope, role="admin")
        sessions.end_epochs(db, [account.scope])
        audit.record(db, account.scope, "claim", f"person {account.person} as admin")
        return "You are now my admin. Ask me anything, or send /help."

    return Reply.written(promote)


def install(app: App) -> None:
    app.commands.add(
        "claim",
        "Enter the code that set-up printed",
        claim,
        usage="CODE",
        role=None,
        immediate=True,
        admission_check=admin_codes.is_open,
    )
