"""Real models for tests. They are downloaded once, into the user's cache folder."""

from agent.models.local import children
from agent.models.types import ModelError
from tests.support import missing

E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "ibm-granite/granite-embedding-107m-multilingual"
TINY_CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"


async def require_model(name):
    try:
        return await children.fetch(name, print)
    except ModelError as error:
        missing(str(error))
