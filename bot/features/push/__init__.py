"""Web Push: replies and reminders in the app reach a device on which it is closed."""
