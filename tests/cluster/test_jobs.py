from tests.servers.model import DEFAULT_ANSWER
from tests.support import until


async def test_a_prompts_result_reaches_another_chat_at_the_first_attempt(house):
    """Its last write goes beyond the job's own scope."""
    async with house.app():
        await house.ask("ben", "Hello")
        await house.cli("jobs", "add", "--schedule", "every 7d", "--prompt", "News", "--to", "telegram:1002")
        await house.cli("jobs", "run", 1)
        await until(lambda: house.query("select 1 from inbox where kind = 'job' and finished is not null"))
        await until(house.is_quiet)
    assert await house.texts("ben") == [DEFAULT_ANSWER] * 2
    assert house.query("select attempt from inbox where kind = 'job'") == [(1,)]
