import pytest

from tests.servers.authorisation import Authorisation
from tests.servers.mail import MailServers
from tests.servers.radicale import Radicale


@pytest.fixture(scope="module")
def radicale():
    with Radicale() as server:
        yield server


@pytest.fixture(scope="module")
def authorisation():
    with Authorisation() as server:
        yield server


@pytest.fixture(scope="module")
def mail_servers(authorisation):
    with MailServers(authorisation) as servers:
        yield servers


@pytest.fixture
def post(mail_servers, house, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", mail_servers.authority)
    house.env["SSL_CERT_FILE"] = mail_servers.authority
    mail_servers.sent.clear()
    mail_servers.after_data = None
    return mail_servers


@pytest.fixture
def house(house):
    house.config |= {"web": {"allow_hosts": ["127.0.0.1"]}, "jobs": {"timezone": "Europe/Berlin"}}
    return house
