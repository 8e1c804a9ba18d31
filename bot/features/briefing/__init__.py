"""The morning briefing, and the weather."""
