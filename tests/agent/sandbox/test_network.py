"""Networked commands, with real programs in each backend. Every server is the test's own, on loopback.

"Public" is played by a server that the operator's exceptions list, and "private" by one that they do not.
"""

import asyncio
import base64
import os
import socket
import ssl
import subprocess
import zipfile
from contextlib import asynccontextmanager
from ipaddress import ip_network
from types import SimpleNamespace

import msgspec
import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import given
from hypothesis import strategies as st

from agent.sandbox import Sandbox, SandboxConfig, hosts
from agent.sandbox.proxy import CommandProxy
from agent.shares.slots import Slots
from agent.tools.base import ToolError
from agent.web import addresses, gate
from tests.agent.sandbox import backends
from tests.servers.site import running_site
from tests.support import require_program, until

CONTAINED = ["bubblewrap", "sandlock", "podman", "docker", "apptainer"]
contained = pytest.mark.parametrize("settings", CONTAINED, indirect=True)
one_of_each_kind = pytest.mark.parametrize("settings", CONTAINED[:3], indirect=True)
in_bubblewrap = pytest.mark.parametrize("settings", ["bubblewrap"], indirect=True)


@pytest.fixture(scope="module")
def settings(request, tmp_path_factory):
    require_program("curl", "apt install curl")
    with getattr(backends, request.param)(tmp_path_factory.mktemp(request.param)) as found:
        if "image" in found:  # which has only busybox, and borrows the machine's programs
            found["read_only"] = ["/usr", "/lib", "/lib64", "/etc/alternatives"]
        yield {"backend": request.param, **found}


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """Every name is loopback's, and the machine's own proxy is left out."""
    names = []

    async def resolve(host, port):
        names.append(host)
        return [] if host == "missing.test" else ["127.0.0.1"]

    monkeypatch.setattr(gate, "resolve", resolve)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return names


@pytest.fixture
async def public():
    async with running_site() as site:
        site.port = int(site.host.partition(":")[2])
        site.host = f"public.test:{site.port}"
        yield site


@pytest.fixture
async def private():
    async with running_site() as site:
        site.port = int(site.host.partition(":")[2])
        site.serve("/", "private-page")
        yield site


@pytest.fixture
def allowed(public):
    return [public.host]


@pytest.fixture
def run(settings, tmp_path, allowed):
    sandbox = Sandbox(msgspec.convert(settings, SandboxConfig), tmp_path, allowed)
    return lambda command, **options: sandbox.run(command, tmp_path / "workspaces/7", network=True, **options)


def serve_folder(site, folder):
    for path in folder.rglob("*"):
        if path.is_file():
            site.serve(f"/{path.relative_to(folder)}", path.read_bytes(), "application/octet-stream")


def publish(site, folder, text):
    """Add a commit to the repository that `site` has at /repo/.git."""
    require_program("git", "apt install git")
    (folder / "repo").mkdir(parents=True, exist_ok=True)
    (folder / "repo/note").write_text(text)
    commit = "git -c user.name=Test -c user.email=test@example.org commit -qm note"
    script = f"git init -q -b main && git add note && {commit} && git update-server-info"
    subprocess.run(script, shell=True, cwd=folder / "repo", check=True)
    serve_folder(site, folder)


@contained
async def test_a_command_reaches_approved_public_hosts_and_nothing_else(run, public, private, looked_up):
    page, away = (
        public.serve("/", "public-page\n"),
        public.serve("/go", status=302, Location=private.url("/")),
    )
    outcome = await run(
        f"curl -s {page}; curl -s --proxytunnel {page}; curl -s http://other.test:{public.port}/; "
        f"curl -s http://public.test:{private.port}/; curl -sL {away}; curl -sp {private.url('/')}; "
        f"curl -s --noproxy '*' {private.url('/')}; echo direct $?; "
        f"curl -s --noproxy '*' http://127.0.0.1:{public.port}/; echo direct $?",
        hosts=["public.test", "127.0.0.1"],
    )
    assert outcome.output.count("public-page") == 2 and outcome.output.count("direct 7") == 2
    assert "[other.test is not among the approved hosts.]" in outcome.output
    assert "[public.test is not a public address." in outcome.output
    assert "[127.0.0.1 is not a public address." in outcome.output
    assert outcome.unapproved == ["other.test"] and "other.test" not in looked_up
    assert not private.requests and len(public.requests) == 3


@one_of_each_kind
async def test_datagrams_and_the_hosts_sockets_stay_out_of_reach(run, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("own") / "socket")
    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(path, family=socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        outcome = await run(
            f"bash -c 'echo hello > /dev/udp/127.0.0.1/{udp.getsockname()[1]}'; "
            f"curl -s -m 2 --noproxy '*' --unix-socket {path} http://own.test/; echo status $?"
        )
        assert "status 7" in outcome.output
        udp.setblocking(False)
        unix.setblocking(False)
        for receive in (lambda: udp.recv(9), unix.accept):
            with pytest.raises(BlockingIOError):
                receive()


@one_of_each_kind
async def test_git_and_pip_work(run, public, tmp_path):
    require_program("/usr/bin/pip3", "apt install python3-pip")
    with zipfile.ZipFile(wheel := tmp_path / "tides-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr("tides.py", "print('high water')")
        archive.writestr("tides-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tides\nVersion: 1.0\n")
        archive.writestr("tides-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tides-1.0.dist-info/RECORD", "")
    public.serve("/simple/tides/", f'<a href="{public.serve(f"/{wheel.name}", wheel.read_bytes())}">1.0</a>')
    publish(public, tmp_path / "served", "first\n")
    pip = "pip3 install -q --disable-pip-version-check --target lib --trusted-host public.test"
    outcome = await run(
        f"git clone -q {public.url('/repo/.git')} && cat repo/note && "
        f"{pip} -i {public.url('/simple/')} tides && python3 lib/tides.py",
        hosts=["public.test"],
    )
    assert "first\n" in outcome.output and outcome.output.endswith("high water\n")


@in_bubblewrap
async def test_large_transfers_arrive_whole_with_and_without_tls(run, public, allowed, tmp_path):
    openssl = require_program("openssl", "apt install openssl")
    (folder := tmp_path / "workspaces/7").mkdir(parents=True)
    options = (
        "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=safe.test"
    )
    subprocess.run([openssl, "req", *options.split()], cwd=folder, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(folder / "cert", folder / "key")
    (folder / "sent").write_bytes(os.urandom(5_000_000))

    async def echo(request):
        if "Expect" in request.headers:
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        response = web.Response(body=await request.content.read())
        response.enable_chunked_encoding()
        return response

    secure, plain = RawTestServer(echo), RawTestServer(echo)
    await secure.start_server(ssl=tls)
    async with secure, plain:
        allowed.append("safe.test")
        post = "curl -sS --cacert cert --data-binary @sent"
        outcome = await run(
            f"{post} https://safe.test:{secure.port}/ | cmp sent"
            f" && {post} http://safe.test:{plain.port}/ | cmp sent"
            f" && {post} -H 'Transfer-Encoding: chunked' http://safe.test:{plain.port}/ | cmp sent"
        )
    assert (outcome.exit_code, outcome.output) == (0, "")


@in_bubblewrap
async def test_a_commands_own_server_is_reached_directly_and_failures_name_their_cause(run, public, allowed):
    allowed.append("closed.test")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = await run(
            "echo own-page > page; python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 & "
            "until curl -sf http://127.0.0.1:8000/page; do sleep 0.05; done; "
            f"curl -s http://missing.test/ http://closed.test:{closed.getsockname()[1]}/",
            timeout=30,
        )
    assert outcome.output.startswith("own-page\nThe name missing.test was not found.\nclosed.test cannot be")


async def test_an_image_without_python_gets_no_network_and_is_told_why(tmp_path):
    with backends.podman(tmp_path) as found:
        sandbox = Sandbox(SandboxConfig(backend="podman", **found), tmp_path)
        outcome = await sandbox.run("echo ran", tmp_path / "workspaces/7", network=True)
    assert outcome.exit_code == 126 and "needs python3" in outcome.output and "ran" not in outcome.output


@asynccontextmanager
async def upstream_proxy(public):
    """An operator's HTTP proxy that leads everything to `public`. Gives its address and its log."""
    heads = []

    async def copy(reader, writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
        from_site, to_site = await asyncio.open_connection("127.0.0.1", public.port)
        if head.startswith("CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            to_site.write(head.encode())
        await asyncio.gather(copy(reader, to_site), copy(from_site, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


@in_bubblewrap
async def test_the_operators_proxy_is_used_and_its_password_stays_outside(run, public, private, monkeypatch):
    page = public.serve("/", "public-page\n")
    async with upstream_proxy(public) as (address, heads):
        monkeypatch.setenv("all_proxy", f"http://operator:pass-word@{address}")
        hidden = f"http://nas.test:{private.port}/"
        outcome = await run(f"env; curl -s {page} {hidden}; curl -sp {page} {hidden}")
    assert outcome.output.count("public-page") == 2 and "pass-word" not in outcome.output
    assert [head.split()[:2] for head in heads] == [["GET", page], ["CONNECT", public.host]]
    assert all(base64.b64encode(b"operator:pass-word").decode() in head for head in heads)


async def tunnel(port, site):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"CONNECT {site.host} HTTP/1.1\r\nHost: {site.host}\r\n\r\n".encode())
    return SimpleNamespace(reader=reader, writer=writer, opened=asyncio.create_task(reader.readline()))


async def test_connections_past_a_scopes_limit_wait_and_all_end_with_the_command(public, allowed):
    slots = Slots(3, per_scope=2)
    ours, theirs = (CommandProxy(["*"], allowed, slots, scope) for scope in (7, 8))
    async with ours.on_loopback() as port, theirs.on_loopback() as other_port:
        first, second, third = [await tunnel(port, public) for _ in range(3)]
        other = await tunnel(other_port, public)
        for one in (first, second, other):
            assert b" 200 " in await one.opened
        assert not third.opened.done()
        first.writer.close()
        assert b" 200 " in await third.opened
    for one in (second, third, other):
        assert await one.reader.read() == b"\r\n"
        one.writer.close()


async def test_an_unused_connection_makes_way_for_one_that_waits(public, allowed, monkeypatch):
    monkeypatch.setattr(gate, "IDLE_SECONDS_IN_A_CROWD", 0.3)
    async with CommandProxy(["*"], allowed, Slots(1, 1), 7).on_loopback() as port:
        unused, waiting = [await tunnel(port, public) for _ in range(2)]
        await until(waiting.opened.done)
        assert b" 200 " in waiting.opened.result() and unused.opened.done()
        for one in (unused, waiting):
            one.writer.close()


async def test_an_idle_connection_is_closed(public, allowed, monkeypatch):
    monkeypatch.setattr(gate, "IDLE_SECONDS", 0.2)
    async with CommandProxy(["*"], allowed, Slots(1, 1), 7).on_loopback() as port:
        for one in [await tunnel(port, public) for _ in range(2)]:
            await until(one.opened.done)
            await one.reader.read()
            assert one.reader.at_eof()
            one.writer.close()


@pytest.mark.parametrize(
    "sent",
    [
        "GET / HTTP/1.1\r\nHost: {0}\r\n\r\n",
        "GET ftp://{0}/ HTTP/1.1\r\nHost: {0}\r\n\r\n",
        "CONNECT public.test:99999 HTTP/1.1\r\nHost: {0}\r\n\r\n",
        "CONNECT [oops HTTP/1.1\r\nHost: {0}\r\n\r\n",
        "SSH-2.0-OpenSSH\r\n\r\n",
    ],
)
async def test_what_is_not_a_proxy_request_goes_nowhere(public, allowed, looked_up, sent):
    async with CommandProxy(["*"], allowed, Slots(1, 1), 7).on_loopback() as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent.format(public.host).encode())
        assert (await reader.read())[:12] in (b"", b"HTTP/1.1 403")
        writer.close()
    assert not looked_up


async def test_a_connection_carries_one_plain_request_to_the_host_that_was_checked(public, allowed):
    request = f"GET {public.serve('/', 'page')} HTTP/1.1\r\nHost: other.test\r\n\r\n"
    async with CommandProxy(["public.test"], allowed, Slots(1, 1), 7).on_loopback() as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(request.encode() * 2)
        assert (await reader.read()).endswith(b"Connection: close\r\n\r\npage")
        writer.close()
    assert [seen.host for seen in public.requests] == [public.host]


def test_the_machines_own_networks_are_refused_although_their_addresses_are_global(monkeypatch):
    def interface(family, address, netmask):
        return [SimpleNamespace(family=family, address=address, netmask=netmask)]

    interfaces = {
        "eth0": interface(socket.AF_INET, "93.184.216.34", "255.255.255.0"),
        "eth1": interface(socket.AF_INET6, "2606:2800:220:1::5", ":".join(["ffff"] * 8)),
        "tun0": interface(socket.AF_INET, "93.184.1.1", None),
        "link": interface(psutil.AF_LINK, "00:00:00:00:00:00", None),
    }
    assert ip_network("127.0.0.0/8") in addresses.own_networks()
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    for address in ("93.184.216.34", "::ffff:93.184.216.7", "2606:2800:220:1::1", "93.184.1.1"):
        assert "own network" in addresses.refusal("near.test", 80, address)
        assert addresses.refusal("near.test", 80, address, ["near.test"]) is None
    for address in ("93.184.217.1", "2606:2800:220:2::1", "93.184.1.2"):
        assert addresses.refusal("far.test", 80, address) is None


@pytest.mark.parametrize(
    ("command", "named", "expected"),
    [
        ("git pull", [], []),
        ("git clone https://me:pw@Code.test/a && curl 'http://b.test:81?x'", [], ["code.test", "b.test"]),
        ("curl http://[2001:DB8::1]:80/ https://$HOST/ https://api.$ZONE/", [], ["2001:db8::1"]),
        ("curl http://a.test", ["https://B.test./path", "c.test:443, b.test"], ["b.test", "c.test"]),
        (
            "",
            ["bücher.test", "*.Files.test", "git@code.test"],
            ["xn--bcher-kva.test", "*.files.test", "code.test"],
        ),
        ("", ["a.test", "*"], ["*"]),
    ],
)
def test_hosts_are_read_as_people_and_models_write_them(command, named, expected):
    assert hosts.wanted(command, named) == expected


@pytest.mark.parametrize(
    "named", [["*.test"], ["a*.test"], ["`a`"], ["http://"], [f"h{n}" for n in range(21)]]
)
def test_what_is_no_host_is_refused(named):
    with pytest.raises(ToolError, match="host"):
        hosts.wanted("", named)


def test_an_approval_covers_its_host_and_no_look_alike():
    approved = ["a.test", "*.b.test"]
    assert all(hosts.covers(approved, host) for host in ("a.test", "www.a.test", "x.y.b.test", "*.b.test"))
    assert not any(
        hosts.covers(approved, host) for host in ("x.a.test", "aa.test", "a.test.c", "xb.test", "*")
    )


@given(st.text() | st.text("aB.:[]@/%*-_ü1"))
def test_a_host_has_one_spelling_with_no_markup(text):
    if host := hosts.host_of(text):
        assert hosts.host_of(host) == host
        assert set(host) <= set("abcdefghijklmnopqrstuvwxyz0123456789._-:")
