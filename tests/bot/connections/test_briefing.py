import json
import time
from datetime import datetime

import pytest
import time_machine

from tests.bot.connections.support import BERLIN, call, day, event, run_job
from tests.servers.mail import message
from tests.servers.site import running_site

PLACES = [
    {"name": "Springfield", "latitude": 37.2, "longitude": -93.3, "admin1": "Missouri", "country_code": "US"},
    {"name": "Springfield", "latitude": 39.8, "longitude": -89.6, "admin1": "Illinois", "country_code": "US"},
]


@pytest.fixture
async def weather(house):
    daily = {"time": [day(0).isoformat()], "weather_code": [61], "precipitation_probability_max": [80]}
    daily |= {"temperature_2m_min": [-0.4], "temperature_2m_max": [41.6]}
    async with running_site() as site:
        house.config["weather"] = {
            "geocoding_url": site.serve("/search", json.dumps({"results": PLACES})),
            "forecast_url": site.serve("/forecast", json.dumps({"daily": daily})),
        }
        with time_machine.travel(datetime.now(BERLIN).replace(hour=6)):
            yield site


async def test_one_command_brings_the_whole_day_with_no_model_and_names_what_failed(
    house, weather, radicale, post
):
    calendar, mailbox = radicale.account("ben"), post.account("ben")
    calendar.add(event("Dentist", 0))
    calendar.add(event("Not yet", 1))
    mailbox.receive(message("office@oak.test", "Trip"))
    mailbox.receive(message("shop@shop.test", "Sale", List_Unsubscribe="<mailto:no@shop.test>"))
    mailbox.receive(message("gran@home.test", "Read already"), flags=r"\Seen")
    mailbox.receive(message("gran@home.test", "Last week"), when=time.time() - 5 * 86400)
    async with house.app():
        saved = await house.ask("ben", "/briefing weekdays 7:00 in Springfield, Illinois")
        assert "Briefing 1: Springfield, Illinois, US · at 07:00 on Monday through Friday" in saved
        for command in (calendar.command, mailbox.command, "/remind 18:00 bins", "/remind in 3 days later"):
            await house.ask("ben", command)
        await house.ask("ben", "/list shopping add milk, eggs")
        await call(house, "ben", "change_list_item", item="milk", due="today")
        house.model.requests.clear()
        assert [line.strip().lstrip("• ") for line in (await run_job(house, "ben")).splitlines() if line][
            1:
        ] == [
            "Weather",
            "Springfield: 🌧️ rain, 0…42 °F, 80% chance of precipitation (Open-Meteo.com)",
            "Calendar",
            "10:00–11:00: Dentist",
            "Reminders",
            "18:00: bins",
            "Lists",
            "Your shopping list: 2 open",
            f"milk (#1), due {day(0):%a} {day(0).day} {day(0):%b}",
            "Mail",
            "office@oak.test: Trip",
            "Other unread mail, such as newsletters: 1",
        ]
        assert weather.requests[-1].query["latitude"] == "39.8"
        weather.serve("/forecast", status=503)
        radicale.stop()
        try:
            broken = await run_job(house, "ben")
        finally:
            radicale.start()
        assert "That is missing today: 127.0.0.1 answered with HTTP status 503" in broken
        assert (
            "No events" not in broken
            and "127.0.0.1 cannot be reached" in broken
            and "bins" in broken
            and "Trip" in broken
        )
        await house.ask("ben", "/language zh")
        assert "天气" in await house.ask("ben", "/briefing")
        assert "Dentist" not in await house.ask("ann", "/briefing")
    assert not house.model.requests


async def test_one_sentence_sets_it_in_one_model_call_and_a_new_time_keeps_the_town(house, weather):
    async with house.app():
        wish = "Brief me every morning at 7 with the weather in Springfield"
        saved = await call(house, "ben", "set_briefing", wish, when="every morning at 7", place="Springfield")
        [request] = house.model.requests
        assert "at 07:00 every day" in saved and '"name":"set_briefing"' in request["messages"][-1]["content"]
        assert "set_briefing" not in json.dumps(request["tools"])
        assert "Missouri, US · at 06:30 every day" in await house.ask("ben", "/briefing 6:30")
        assert len(house.query("select 1 from jobs")) == 1
        assert "is deleted" in await house.ask("ben", "/briefing off")
        assert "name your town" in await house.ask("ben", "/briefing 每天早上7点")
        assert "0…42 °F" in await call(house, "ben", "get_weather", place="Springfield")
        weather.serve("/search", "{}")
        assert "no place called “Atlantis”" in await house.ask("ben", "/briefing daily 7:00 Atlantis")
