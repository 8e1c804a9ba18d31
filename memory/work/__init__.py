"""Jobs, checks, tasks and to-do lists."""
