"""The `[channels.email]` section."""

from ipaddress import ip_address

from adapters.channel import ChannelConfig, check_ids
from adapters.mailbox import presets
from adapters.mailbox.accounts import ADDRESS, Account, Server


class EmailConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    address: str  # of a mailbox that is Mynah's alone
    password: str  # or the provider's app password or authorisation code
    user: str = ""  # the name to sign in with, if it is not the address
    imap: str = ""  # HOST:PORT; the common providers' are known
    smtp: str = ""  # HOST:PORT
    trusted_server: str = ""  # your mail server's name in Authentication-Results, if it removes forged ones
    nameserver: str = ""  # IP or IP:PORT, for DKIM keys; by default the system's

    def __post_init__(self) -> None:
        self.address, self.password = self.address.strip().lower(), self.password.strip()
        self.trusted_server = self.trusted_server.strip().lower()
        if not ADDRESS.fullmatch(self.address):
            raise ValueError("address must look like mynah@example.com")
        if self._preset.oauth == "microsoft" and not self.imap:
            raise ValueError("Microsoft's mailboxes take no password; give Mynah one at another provider")
        for users in (self.allow, self.admins):
            check_ids(users, ADDRESS.pattern, "bare mail address such as ann@example.com")
        self.allow, self.admins = [one.lower() for one in self.allow], [one.lower() for one in self.admins]
        if self.address in (*self.allow, *self.admins):
            raise ValueError("address must be a mailbox of Mynah's own, and not a member's")
        if self.rooms:
            raise ValueError("e-mail has no rooms; Mynah answers only a mail's sender")
        self.reading(), self.sending(), self.resolver()

    def reading(self) -> Account:
        return self._account(Server.parse(self.imap.strip() or self._preset.imap, 993))

    def sending(self) -> Account:
        return self._account(Server.parse(self.smtp.strip() or self._preset.smtp, 465))

    def resolver(self) -> Server | None:
        if not self.nameserver:
            return None
        try:
            ip_address((server := Server.parse(self.nameserver.strip(), 53)).host)
        except ValueError:
            raise ValueError("nameserver must look like 192.0.2.1 or [2001:db8::1]:53") from None
        return server

    @property
    def _preset(self) -> presets.Preset:
        return presets.for_domain(self.address.partition("@")[2])

    def _account(self, server: Server) -> Account:
        is_spaced = server.host.endswith(".gmail.com")  # Google shows an app password in groups of four
        password = "".join(self.password.split()) if is_spaced else self.password
        return Account(server, self.user.strip() or self.address, password)
