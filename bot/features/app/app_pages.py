"""The app's own pages."""

from bot.features.app.chat_page import chat_page
from bot.features.app.data_page import data_page
from bot.features.app.devices_page import devices_page
from bot.features.app.settings_page import settings_page

__all__ = ["chat_page", "data_page", "devices_page", "settings_page"]
