"""Fetches the models, the server and the libraries that tests use, so that no time limit includes that.

With `--all`, also those that only the slow tests use.
"""

import asyncio
import sys

import pytest

from agent.models.local.chat import GRANITE
from tests.local_models import E5, MULTILINGUAL, TINY_CHAT, require_model
from tests.servers.synapse import installed_python
from tests.speech import require_speech_models
from tests.workbench import require_workbench


async def fetch(download):
    try:
        await download
    except pytest.skip.Exception as reason:
        print(f"Some tests will be skipped: {reason}")


async def main():
    downloads = [asyncio.to_thread(installed_python), asyncio.to_thread(require_workbench)]
    downloads += [require_model(E5), require_model(TINY_CHAT)]
    if "--all" in sys.argv:
        downloads += [require_model(MULTILINGUAL), require_model(GRANITE), require_speech_models()]
    await asyncio.gather(*map(fetch, downloads))


if __name__ == "__main__":
    asyncio.run(main())
