"""The failures that are no fault of Mynah's. They are here because every package may raise them."""


class Refusal(Exception):
    """A request cannot be met. The text is one plain sentence that names the cause.

    Whatever took the request (a turn, a tool call, the command line, a web route) shows that text.
    """


class Outage(Exception):
    """Something that the work needs is away for now. The text is one plain sentence that names it.

    A turn that raises this is tried again, from its last stored step, until its deadline.
    """

    def __init__(self, text: str, retry_after: float = 0) -> None:
        super().__init__(text)
        self.retry_after = retry_after


def is_storage_outage(error: BaseException) -> bool:
    """Whether the database failed for want of disk, memory or a lock, rather than by a faulty statement."""
    cause = getattr(error, "orig", error)
    is_faulty = getattr(cause, "sqlite_errorname", "") == "SQLITE_ERROR"
    return type(error).__name__ == "OperationalError" and not is_faulty  # each driver has its own class


def cause_of(error: BaseException) -> str:
    """A database's error without the statement, or the details that can quote a row."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]
