"""Each person's own accounts at other services. Calendars, mail and MCP add their connectors to it."""
