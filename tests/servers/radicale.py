"""A real CalDAV server."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx

from tests.servers.site import free_port


def document(*events):
    """Each event is its lines, joined by bars."""
    blocks = (f"BEGIN:VEVENT|DTSTAMP:20240101T000000Z|{event}|END:VEVENT" for event in events)
    lines = "|".join(["BEGIN:VCALENDAR|VERSION:2.0|PRODID:tests", *blocks, "END:VCALENDAR|"])
    return lines.replace("|", "\r\n")


class Account:
    def __init__(self, url, user, password):
        self.url, self.user, self.password = url, user, password
        self.command = f"/connect calendar {url} {user} {self.password}"
        self._numbers = count()
        self.add_calendar("Home")

    def add_calendar(self, name, holds="VEVENT"):
        about = (
            f"<displayname>{name}</displayname><c:supported-calendar-component-set>"
            f'<c:comp name="{holds}"/></c:supported-calendar-component-set>'
        )
        spaces = 'xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"'
        body = f"<c:mkcalendar {spaces}><set><prop>{about}</prop></set></c:mkcalendar>"
        self._send("MKCALENDAR", f"{name.lower()}/", body)

    def add(self, *events, calendar="home"):
        """One resource: an event, or a series with its changed occurrences."""
        uid = f"event-{next(self._numbers)}"
        self._send("PUT", f"{calendar}/{uid}.ics", document(*(f"UID:{uid}|{event}" for event in events)))

    def stored(self, calendar="home"):
        return self._send("GET", f"{calendar}/").text.replace("\r\n ", "")

    def _send(self, method, path, body=None):
        login = self.user, self.password
        url = f"{self.url}/{self.user}/{path}"
        return httpx.request(
            method, url, content=body, auth=login, trust_env=False, verify=False
        ).raise_for_status()


class Radicale:
    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._numbers = count()
        self._passwords = {}
        self._users = Path(self._folder.name) / "users"
        self._users.touch()
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        self._folder.cleanup()

    def start(self):
        options = {"server-hosts": f"127.0.0.1:{self.port}", "auth-type": "htpasswd", "auth-delay": 0}
        options |= {"auth-htpasswd-filename": self._users, "auth-htpasswd-encryption": "plain"}
        options |= {"storage-filesystem-folder": f"{self._folder.name}/data", "logging-level": "critical"}
        arguments = [f"--{name}={value}" for name, value in options.items()]
        self._process = subprocess.Popen(
            [sys.executable, "-m", "radicale", "--config", "", *arguments], stderr=subprocess.DEVNULL
        )
        while self._process.poll() is None:
            with suppress(httpx.TransportError):
                return httpx.get(self.url, trust_env=False, verify=False)
            time.sleep(0.05)
        raise RuntimeError("Radicale did not start")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def account(self, name, password=""):
        """A new one each time, with a calendar called Home."""
        user = f"{name}{next(self._numbers)}"
        self.set_password(user, password := password or f"dav-secret-{user}")
        return Account(self.url, user, password)

    def set_password(self, user, password):
        self._passwords[user] = password
        self._users.write_text("".join(f"{user}:{word}\n" for user, word in self._passwords.items()))
