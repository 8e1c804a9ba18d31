"""An external memory beside the built-in one: recall before a turn, and sync and erasure apart from it."""
