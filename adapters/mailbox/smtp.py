"""One SMTP session. A message goes to all of its recipients or to none."""

import base64
import smtplib
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from adapters.mailbox.accounts import Account, MailError, Server, ServerAway, WrongLogin
from i18n import tr


@dataclass
class Delivery:
    """After an error, it tells whether sending again could repeat the message."""

    may_have_left: bool = False


class Submission(smtplib.SMTP):
    def __init__(self, server: Server, ready: socket.socket) -> None:
        self._ready = ready
        self.name = server.host
        super().__init__(server.host, server.port, local_hostname="[127.0.0.1]")

    def _get_socket(self, *_: object) -> socket.socket:
        return self._ready

    def sign_in(self, login: Account) -> None:
        self.ehlo()
        if not (login.is_token or "PLAIN" in self.esmtp_features.get("auth", "").upper().split()):
            self.login(login.user, login.secret)
            return
        method, proof = "PLAIN", f"\0{login.user}\0{login.secret}"  # the library's own takes only ASCII
        if login.is_token:
            method, proof = "XOAUTH2", f"user={login.user}\1auth=Bearer {login.secret}\1\1"
        code, answer = self.docmd("AUTH", f"{method} {base64.b64encode(proof.encode()).decode()}")
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, answer)

    def begin(self, sender: str) -> None:
        if (code := self.mail(sender)[0]) != 250:
            raise smtplib.SMTPResponseException(code, "")

    def submit(self, sender: str, recipients: Sequence[str], raw: bytes, delivery: Delivery) -> None:
        self.begin(sender)
        for recipient in recipients:
            if (code := self.rcpt(recipient)[0]) not in (250, 251):
                text = tr(
                    "{host} refuses {address} (SMTP {status}).",
                    host=self.name,
                    address=recipient,
                    status=code,
                )
                raise MailError(text, code)
        delivery.may_have_left = True
        try:
            code = self.data(raw)[0]
        except smtplib.SMTPDataError as error:
            code = error.smtp_code
        if code != 250:
            delivery.may_have_left = code < 0  # an answer that cannot be read
            raise smtplib.SMTPResponseException(code, "")


@contextmanager
def opened(account: Account, ready: socket.socket, tls: ssl.SSLContext) -> Iterator[Submission]:
    server = account.server
    try:
        with closing(Submission(server, ready)) as submission:
            if server.starttls:
                submission.starttls(context=tls)
            submission.sign_in(account)
            yield submission
    except smtplib.SMTPAuthenticationError as error:
        text = tr("{host} does not accept that user name and password.", host=server.host)
        raise WrongLogin(text, error.smtp_code) from None
    except smtplib.SMTPNotSupportedError:
        raise ServerAway(
            tr("{host} offers no encrypted connection on that port.", host=server.host)
        ) from None
    except smtplib.SMTPResponseException as error:
        text = tr("{host} refuses the mail (SMTP {status}).", host=server.host, status=error.smtp_code)
        raise MailError(text, error.smtp_code) from None
