"""Fetches the models, the server and the libraries that tests would otherwise fetch on first use."""

import asyncio

from agent.models.local.chat import GRANITE
from tests.local_models import E5, MULTILINGUAL, TINY_CHAT, require_model
from tests.servers.synapse import synapse_url
from tests.speech import require_speech_models
from tests.workbench import require_workbench

if __name__ == "__main__":
    for model in (E5, MULTILINGUAL, TINY_CHAT, GRANITE):
        asyncio.run(require_model(model))
    asyncio.run(require_speech_models())
    synapse_url()
    require_workbench()
