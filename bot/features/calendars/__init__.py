"""CalDAV calendars and ICS feeds: reading them, changing events, free times and reminders."""
