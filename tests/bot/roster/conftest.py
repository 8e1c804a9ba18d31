from tests.bot.outages.conftest import any_house  # noqa: F401
