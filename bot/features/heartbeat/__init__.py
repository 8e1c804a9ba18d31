"""Regular checks that alert people when something changes."""
