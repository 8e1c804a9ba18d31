import pytest

from tests.bot.operations.test_health import corrupt
from tests.support import until


@pytest.mark.sqlite_only
@pytest.mark.parametrize("table", ["todos", "checks", "usage"])
async def test_a_corrupt_table_shows_on_the_overview_and_in_readyz(house, web, table):
    await until(lambda: not web.app.channels["telegram"].fault)
    await web.sign_in()
    assert "All is well" in (await web.http.get("/")).text
    corrupt(house.home, table)
    overview = (await web.http.get("/")).text
    assert "It is damaged" in overview and "All is well" not in overview
    answer = await web.http.get("/readyz")
    assert (answer.status_code, answer.json()["down"]) == (503, ["database"])
