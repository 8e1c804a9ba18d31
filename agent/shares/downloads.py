"""The memory for files that are held whole: attachments, web pages, and files on their way out."""

from contextlib import AbstractAsyncContextManager

from agent.shares.slots import Slots
from agent.shares.space import MB

_memory = Slots(total=120 * MB, per_scope=40 * MB)  # for the process, like the memory itself


def memory_for(scope: int, most_bytes: int) -> AbstractAsyncContextManager[None]:
    """Hold this from before a file is fetched until it has been read. Its true size is not known yet."""
    return _memory.hold(scope, most_bytes)
