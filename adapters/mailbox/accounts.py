"""Where a mailbox is, and how a session with it can fail."""

import re
from typing import Self

from msgspec import Struct

STARTTLS_PORTS = (25, 143, 587)
FILE_BYTES = 18 << 20  # of all files together, which encoding makes the 25 MB that providers take
ADDRESS = re.compile(r"[!#-'*+./0-9=?A-Z^-~-]{1,64}@([A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63})+)")
_SERVER = re.compile(r"(?:(starttls|tls)://)?([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?", re.I)


class MailError(Exception):
    """Its text is one plain sentence. The server's own words stay out, as they can repeat a secret."""

    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status  # SMTP's, if it gave one


class ServerAway(MailError):
    pass


class WrongLogin(MailError):
    pass


class Server(Struct, frozen=True):
    host: str
    port: int
    starttls: bool  # or else it is encrypted from the first byte

    @classmethod
    def parse(cls, text: str, usual_port: int) -> Self:
        if not (match := _SERVER.fullmatch(text)) or not 0 < (port := int(match[3] or usual_port)) < 65536:
            raise ValueError(f"{text!r} is not a server; write it like mail.example.com:{usual_port}")
        starttls = match[1].lower() == "starttls" if match[1] else port in STARTTLS_PORTS
        return cls(match[2].strip("[]").lower(), port, starttls)


class Account(Struct, frozen=True):
    server: Server
    user: str
    secret: str
    is_token: bool = False  # an OAuth access token, and no password
