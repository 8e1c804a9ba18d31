"""What other features use of the app. It loads the web server's libraries, so import it only where needed."""

from bot.features.app.addons import Addon, MenuEntry
from bot.features.app.links import url_of
from bot.features.app.visits import Visit

__all__ = ["Addon", "MenuEntry", "Visit", "url_of"]
