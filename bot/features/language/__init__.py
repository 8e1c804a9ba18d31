"""The language of a person or a room."""
