"""What every chat has: help, sessions, undo and stop. Also the chat in the dashboard."""
