"""E-mail: a mailbox of Mynah's own, in which each thread is a conversation."""

from adapters.email.config import EmailConfig
from adapters.mailbox import presets
from adapters.registry import Extra, Platform, lazy
from adapters.setup import Dialogue, Setup
from i18n import tr_noop


def _ask(dialogue: Dialogue) -> None:
    domain = dialogue.ask("address", "The mailbox's address").rpartition("@")[2].lower()
    dialogue.ask("password", "Its password")
    if "." in domain and not presets.is_provider((guess := presets.for_domain(domain)).imap):
        dialogue.ask("imap", "IMAP server", f"{guess.imap}:993")
        dialogue.ask("smtp", "SMTP server", f"{guess.smtp}:465")
        dialogue.ask("user", "User name, if it is not the address", "")


SETUP = Setup(
    guide="Make a new mailbox for Mynah alone, and switch IMAP on. Gmail, iCloud and Yahoo want an app "
    "password; QQ and 163 an authorisation code (授权码).",
    ask=_ask,
    admin_example="you@example.com",
)
PLATFORM = Platform(
    EmailConfig,
    lazy("adapters.email.channel:EmailChannel"),
    SETUP,
    extra=Extra("email", ("dkim", "dns")),
    copies=tr_noop("Our mails in my mailbox, which the operator must delete there."),
)
