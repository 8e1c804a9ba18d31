"""`/connect mail`."""

import re

import msgspec

from adapters.mailbox.accounts import ADDRESS, Server
from adapters.markdown import escape_markdown
from bot.commands import first_word
from bot.errors import UserError
from bot.features.connections import service as connections
from bot.features.connections.service import Connections, Connector, Draft, Unreachable
from bot.features.mail.service import MAIL, Mail
from i18n import tr, tr_noop
from memory.errors import Refusal
from memory.lazy import lazy_imports

with lazy_imports():
    from adapters.mailbox import presets

OPTION = re.compile(r"(imap|smtp|user|via)=(\S+)\s*")
HOW = tr_noop(
    "Write it like `/connect mail ann@example.com`. To name the servers, add "
    "`imap=HOST:PORT smtp=HOST:PORT`, and `user=NAME` if that is not the address."
)


class MailConnector(Connector):
    kind = MAIL
    aliases = ("email", "e-mail", "imap", "gmail", "outlook", "correo", "почта", "邮箱", "メール")
    cue = r"mail|inbox|correo|courriel|почт|邮件|邮箱|メール"
    note = "No mailbox is connected here. A member adds theirs with /connect mail ADDRESS in a direct chat."

    def __init__(self, known: Connections, mail: Mail) -> None:
        self._known = known
        self._mail = mail

    def usage(self) -> str:
        return tr("`/connect mail ADDRESS`: search, read and send your mail")

    def on_loan(self) -> str:
        return tr("They can read all of its mail, but only you can write from it.")

    def claims(self, word: str) -> bool:
        return bool(ADDRESS.fullmatch(word))

    def parse(self, words: str) -> Draft:
        address, rest = first_word(words)
        options = {}
        while option := OPTION.match(rest):
            options[option[1]], rest = option[2], rest[option.end() :]
        if (
            not (match := ADDRESS.fullmatch(address))
            or options.get("via", "google") not in presets.BY_PROVIDER
        ):
            raise UserError(tr(HOW))
        preset = presets.BY_PROVIDER.get(options.get("via", "")) or presets.for_domain(match[1].lower())
        settings = {
            "imap": _server(options.get("imap", preset.imap), 993),
            "smtp": _server(options.get("smtp", preset.smtp), 465),
            "user": options.get("user", address),
            "files_sent": preset.files_sent and "smtp" not in options,
        }
        # Microsoft takes no passwords any more.
        signs_in = preset.oauth == "microsoft" or (preset.oauth in self._known.oauth.clients and not rest)
        if "via" in options or (signs_in and "imap" not in options):
            settings["oauth"] = preset.oauth
        return Draft(name=address.lower(), settings=settings, secret=rest)

    async def ask(self, draft: Draft) -> str:
        if "oauth" in draft.settings:
            return self._known.oauth.start(draft, MAIL)
        advice = tr(connections.APP_PASSWORD)
        if presets.for_domain(draft.name.partition("@")[2]).wants_code:
            advice = tr(
                "Switch IMAP on in the mailbox's settings, "
                "and use the authorisation code (授权码) that it gives."
            )
        return f"{tr(connections.ASK_PASSWORD)} {advice}"

    async def verify(self, draft: Draft) -> str:
        from adapters.mailbox import imap, smtp

        if (
            re.fullmatch(r"(?:[a-z]{4} ){3}[a-z]{4}", draft.secret)
            and "gmail" in draft.settings["imap"]["host"]
        ):
            draft.secret = draft.secret.replace(" ", "")
        login = await self._known.first_login(draft)
        try:
            await self._mail.run(
                imap.opened,
                draft.settings["imap"],
                draft.owner,
                login,
                lambda box: box.select_folder("INBOX", True),
            )
        except Unreachable as cause:
            raise UserError(f"{escape_markdown(str(cause))} {tr(HOW)}") from None
        try:
            await self._mail.run(smtp.opened, draft.settings["smtp"], draft.owner, login, lambda _: None)
        except Refusal as cause:
            return tr("I can read it, but cannot send just now: {cause}", cause=escape_markdown(str(cause)))
        return tr("I can search and read it, and send what you have approved. /mail shows what is unread.")


def _server(text: str, usual_port: int) -> object:
    try:
        return msgspec.to_builtins(Server.parse(text, usual_port))
    except ValueError:
        raise UserError(tr(HOW)) from None
