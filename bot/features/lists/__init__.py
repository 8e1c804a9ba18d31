"""Named lists, which belong to a person, a room or the household."""
