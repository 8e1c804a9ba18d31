"""Small helpers for all tests."""

import asyncio
import inspect
import os
import shutil
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# The features whose folders may be deleted. The tests that need one are in tests/bot/NAME.
REMOVABLE = ("batches", "external_memory", "hub", "teams")
# Servers and other large things that the tests install once and keep.
TEST_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mynah-tests"


def missing(reason):
    """Skip for a user, who may not have everything; fail in CI, which must."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(name, install):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(TEST_CACHE / "conda/bin")])
    return shutil.which(name, path=path) or missing(f"needs {name}: {install}")


def slow_after_first(values):
    """Parameters that go through the same code, such as seeds: `make test` takes only the first."""
    first, *others = values
    return [first, *(pytest.param(value, marks=pytest.mark.slow) for value in others)]


async def until(condition, timeout=60):
    """Wait for `condition()`, which may be async, to be true, and return its value."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"still false after {timeout} s: {inspect.getsource(condition)}"
        await asyncio.sleep(0.02)


def has_feature(name):
    return (ROOT / "bot/features" / name / "install.py").exists()
