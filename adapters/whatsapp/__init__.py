"""WhatsApp, through its Agent Platform. An agent talks only with the person who made it."""

from adapters.registry import Platform, lazy
from adapters.setup import Setup
from adapters.whatsapp.config import WhatsAppConfig

SETUP = Setup(
    guide="In WhatsApp, open Settings, then Agents, and create one. The token is the API key in its chat's "
    "info. An agent talks only with its creator, and its chat is not end-to-end encrypted."
)
PLATFORM = Platform(WhatsAppConfig, lazy("adapters.whatsapp.channel:WhatsAppChannel"), SETUP)
