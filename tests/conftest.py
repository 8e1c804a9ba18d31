import gc
import os
import signal
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from bot.gateway.pacing import Bucket
from bot.storage import open_postgres
from memory.store import Store
from tests import shortcuts
from tests.harness import House
from tests.servers.model import ModelServer
from tests.servers.postgres import Postgres
from tests.servers.telegram import TelegramServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# MYNAH_TEST_DATABASES=postgres, or sqlite,postgres, applies to every other test too.
ON_BOTH_DATABASES = (
    "tests.memory.",
    "tests.bot.operations.test_going_back",
    "tests.bot.operations.test_lasting_erasure",
    "tests.bot.removal.",
    "tests.bot.teams.test_privacy",
    "tests.bot.test_durability",
    "tests.bot.test_plugin_tables",
    "tests.bot.test_privacy",
    "tests.bot.test_search",
)
# The files that take longest start first, so that no worker is left alone with one at the end.
LONGEST = (
    "tests.adapters.test_conformance",
    "tests.privacy.",
    "tests.test_",
    "tests.cluster.",
    "tests.bot.removal.",
    "tests.bot.test_",
    "tests.bot.web.",
)


def pytest_configure(config):
    # A shell starts background jobs with Ctrl-C ignored, and the processes of the tests would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "sqlite_only: about what only the SQLite store has")
    config.addinivalue_line("markers", "slow: left to `make test-all`")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays, so the garbage collector need not look through it again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(5000, 5, 5)
        gc.enable()


def pytest_generate_tests(metafunc):
    module = metafunc.module.__name__
    if "database" in metafunc.fixturenames and not metafunc.definition.get_closest_marker("sqlite_only"):
        usual = "sqlite,postgres" if module.startswith(ON_BOTH_DATABASES) else "sqlite"
        names = os.environ.get("MYNAH_TEST_DATABASES", usual).split(",")
        if module.startswith("tests.cluster."):
            names = ["postgres"]
        if names != ["sqlite"]:
            metafunc.parametrize("database", names, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(repeats_on_a_heavy_server, items):
        item.add_marker("slow")
    items.sort(key=lambda item: [not item.module.__name__.startswith(name) for name in LONGEST])


def repeats_on_a_heavy_server(item):
    """PostgreSQL and Synapse have tests of their own, and bubblewrap stands for the container engines."""
    module = item.module.__name__
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    platforms = (parameters.get(name) for name in ("anywhere", "any_house", "platform", "kind", "name"))
    if parameters.get("database") == "postgres":
        return not module.startswith("tests.cluster.")
    if any(getattr(platform, "name", platform) == "matrix" for platform in platforms):
        return not module.startswith("tests.adapters.")
    return parameters.get("settings") in ("podman", "docker", "apptainer")


@pytest.fixture(scope="session", autouse=True)
def take_shortcuts(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.share_compiled_sql(patch)
        shortcuts.copy_new_databases(patch, tmp_path_factory.mktemp("template") / "mynah.db")
        shortcuts.trust_the_disk(patch)
        shortcuts.read_built_in_skills_once(patch)
        shortcuts.give_models_one_thread(patch)
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def database(request):
    """The URL of a new PostgreSQL database, or nothing for SQLite."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield ""
        return
    server = request.getfixturevalue("postgres")
    yield server.url(name := server.create())
    server.drop(name)


@pytest.fixture
def store(tmp_path, database):
    with open_postgres(database) if database else Store.open(tmp_path / "mynah.db") as store:
        yield store


@pytest.fixture
async def model():
    async with ModelServer() as server:
        yield server


@pytest.fixture
async def house(tmp_path, model, database, monkeypatch):
    async with TelegramServer(paced=False) as telegram:
        # Most tests write to one chat many times, and would spend their time keeping to its limit.
        delay = Bucket.delay
        monkeypatch.setattr(Bucket, "delay", lambda *arguments: delay(*arguments) if telegram.paced else 0)
        with closing(House(tmp_path / "home", model, telegram, database=database)) as house:
            yield await house.admit()
