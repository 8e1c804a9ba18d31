"""After a start, finishes a scrub that a crash has cut short."""

from bot.app import App


def install(app: App) -> None:
    app.chores.append(app.store.resume_scrub)
