"""A real Dovecot, and an SMTP server that delivers into it. Both speak TLS, under a test authority."""

import base64
import email.policy
import grp
import imaplib
import mailbox
import os
import pwd
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from email.message import EmailMessage
from itertools import count
from pathlib import Path

import psutil
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.servers.site import free_port
from tests.support import missing, require_program

CONFIG = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%u
mail_fsync = never
mailbox_idle_check_interval = 1 secs
mail_max_userip_connections = 100
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
namespace inbox {{
  inbox = yes
  mailbox "Sent Items" {{
    special_use = \\Sent
    auto = create
  }}
}}
passdb {{
  driver = passwd-file
  args = {folder}/users
  mechanisms = plain
}}
passdb {{
  driver = oauth2
  args = {folder}/oauth.conf
  mechanisms = xoauth2
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u allow_all_users=yes
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def message(sender, subject, text="Hello.", **headers):
    mail = EmailMessage()
    for name, value in ({"From": sender, "Subject": subject} | headers).items():
        mail[name.replace("_", "-")] = value
    mail.set_content(text)
    return mail


class Account:
    def __init__(self, servers, address, password):
        self._servers, self.address, self.password = servers, address, password
        self.servers = f"imap=127.0.0.1:{servers.port} smtp=starttls://127.0.0.1:{servers.smtp_port}"
        self.command = f"/connect mail {address} {self.servers} {password}"

    @contextmanager
    def imap(self):
        with imaplib.IMAP4_SSL("127.0.0.1", self._servers.port, ssl_context=self._servers.trust) as imap:
            imap.authenticate("PLAIN", lambda _: f"\0{self.address}\0{self.password}".encode())
            yield imap

    def receive(self, mail, flags="", when=None):
        with self.imap() as imap:
            assert imap.append("INBOX", flags, when or time.time(), bytes(mail))[0] == "OK"

    def deliver(self, raw):
        """As a mail server does, also while Dovecot is down."""
        path = self._servers.maildir(self)
        name = mailbox.Maildir(path, create=False).add(raw)
        return path / "new" / name

    def folder(self, name="INBOX"):
        """(flags, message) for each."""
        with self.imap() as imap:
            status, [size] = imap.select(f'"{name}"', readonly=True)
            found = imap.fetch("1:*", "(FLAGS BODY.PEEK[])")[1] if status == "OK" and int(size) else []
        pairs = (one for one in found if isinstance(one, tuple))
        return [
            (about.decode(), email.message_from_bytes(raw, policy=email.policy.default))
            for about, raw in pairs
        ]


class MailServers:
    def __init__(self, authorisation=None):
        """Tokens are checked at the `authorisation` server."""
        self._authorisation = authorisation
        self._accounts = {}
        self._numbers = count()
        self.sent = []  # (envelope's sender, recipients, message)
        self.refusal = None  # the answer to each MAIL command, in place of taking it
        self.after_data = None  # a function that is called once a message is taken, and before that is said

    def __enter__(self):
        self._program = require_program("dovecot", "apt install dovecot-imapd")
        if not subprocess.run([self._program, "--version"], capture_output=True).stdout.startswith(b"2.3"):
            missing("the tests' configuration is for Dovecot 2.3")
        self._temporary = tempfile.TemporaryDirectory(prefix="dovecot-")
        self._folder = folder = Path(self._temporary.name)
        self.port, self.starttls_port, self.smtp_port = free_port(), free_port(), free_port()
        self._write_files(folder)
        self.trust = ssl.create_default_context(cafile=self.authority)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(folder / "server.pem")
        options = {"tls_context": tls, "require_starttls": True, "auth_required": True}
        self._smtp = Controller(self, "127.0.0.1", self.smtp_port, authenticator=self._check, **options)
        self._smtp.start()
        self.start()
        return self

    def __exit__(self, *error):
        self._smtp.stop()
        self.stop()
        self._temporary.cleanup()

    def start(self):
        self._dovecot = subprocess.Popen([self._program, "-F", "-c", self._folder / "dovecot.conf"])
        while self._dovecot.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.starttls_port)) as probe:
                return probe.recv(100)
            time.sleep(0.02)
        raise RuntimeError("Dovecot did not start")

    def stop(self):
        self._dovecot.terminate()
        self._dovecot.wait()

    def end_sessions(self):
        sessions = []
        for child in psutil.Process(self._dovecot.pid).children():
            with suppress(psutil.NoSuchProcess):
                if child.name() == "imap":
                    child.terminate()
                    sessions.append(child)
        psutil.wait_procs(sessions)

    def account(self, name, password=""):
        """A new one each time."""
        address = f"{name}{next(self._numbers)}@mail.test"
        self._accounts[address] = account = Account(self, address, "")
        self.set_password(account, password or f"imap-secret-{address.partition('@')[0]}")
        return self._accounts[address]

    def maildir(self, account):
        path = self._folder / "mail" / account.address
        if not (path / "new").exists():
            account.folder()
        return path

    def set_password(self, account, password):
        account.__init__(self, account.address, password)
        users = self._folder / "users"
        modified = users.stat().st_mtime
        users.write_text(
            "".join(f"{one.address}:{{PLAIN}}{one.password}\n" for one in self._accounts.values())
        )
        os.utime(users, (modified + 1, modified + 1))
        while True:  # Dovecot looks at the file at most once a second
            with suppress(imaplib.IMAP4.error), account.imap():
                return
            time.sleep(0.1)

    def _write_files(self, folder):
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        folder.chmod(0o755)
        (folder / "mail").mkdir()
        os.chown(folder / "mail", user.pw_uid, user.pw_gid)
        (folder / "users").touch()
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "authority.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        self.authority = str(folder / "authority.pem")
        asked = f"{self._authorisation.url if self._authorisation else 'http://127.0.0.1:1'}/whose"
        (folder / "oauth.conf").write_text(f"introspection_url = {asked}\nintrospection_mode = auth\n")
        names = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name, "folder": folder}
        (folder / "dovecot.conf").write_text(
            CONFIG.format(port=self.port, starttls_port=self.starttls_port, **names)
        )

    # What aiosmtpd calls.

    def _check(self, server, session, envelope, mechanism, login):
        account = self._accounts.get(login.login.decode())
        return AuthResult(
            success=bool(account and account.password == login.password.decode()), handled=False
        )

    async def auth_XOAUTH2(self, server, arguments):
        user, token, *_ = base64.b64decode(arguments[1]).decode().split("\1")
        owner = self._authorisation.owner_of(token.removeprefix("auth=Bearer "))
        return AuthResult(success=f"user={owner}" == user, handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if not self.refusal:
            envelope.mail_from = address
        return self.refusal or "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.sent.append((envelope.mail_from, envelope.rcpt_tos, mail))
        for account in filter(None, map(self._accounts.get, envelope.rcpt_tos)):
            account.receive(envelope.content)
        return self.after_data(server) if self.after_data else "250 OK"
