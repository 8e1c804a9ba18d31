"""Forecasts from Open-Meteo."""

import re
from datetime import date
from typing import TypeVar

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from bot.features.briefing.config import WeatherConfig
from bot.features.connections.service import Unreachable, bad_status, failures_of
from i18n import current_language, tr, tr_noop
from memory.errors import Refusal
from proxies.sessions import session_for

SECONDS = 15
CREDIT = "Open-Meteo.com"
# By the highest WMO code of each.
SKIES = {
    1: tr_noop("☀️ clear"),
    2: tr_noop("⛅ partly cloudy"),
    3: tr_noop("☁️ overcast"),
    48: tr_noop("🌫️ fog"),
    55: tr_noop("🌦️ drizzle"),
    57: tr_noop("🧊 freezing rain"),
    65: tr_noop("🌧️ rain"),
    67: tr_noop("🧊 freezing rain"),
    77: tr_noop("🌨️ snow"),
    82: tr_noop("🌦️ showers"),
    86: tr_noop("🌨️ snow"),
    99: tr_noop("⛈️ thunderstorms"),
}
T = TypeVar("T")


class Place(Struct):
    name: str
    latitude: float
    longitude: float
    admin1: str = ""
    country: str = ""
    country_code: str = ""

    @property
    def full_name(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, [self.name, self.admin1, self.country_code])))


class Places(Struct):
    results: list[Place] = []


class Daily(Struct):
    time: list[date]
    weather_code: list[int | None]
    temperature_2m_min: list[float | None]
    temperature_2m_max: list[float | None]
    precipitation_probability_max: list[float | None]


class Forecast(Struct):
    daily: Daily


async def find_place(config: WeatherConfig, words: str) -> Place:
    """The service takes only the town, so what follows a comma chooses among its answers."""
    town, *around = (part.strip() for part in re.split("[,，]", words[:200]))
    query = {"name": town, "count": "20", "language": current_language()}
    places = (await _get(config.geocoding_url, query, Places)).results

    def fit(place: Place) -> int:
        known = (name.casefold() for name in (place.admin1, place.country, place.country_code))
        return sum(name.startswith(part.casefold()) for name in known for part in around if part)

    if not places:
        raise Refusal(
            tr("I found no place called “{name}”. Name a town, as in Springfield, Illinois.", name=town)
        )
    return max(places, key=fit)


async def forecast(config: WeatherConfig, place: Place, days: int) -> dict[date, str]:
    """A line for each day, from the place's today."""
    unit = "fahrenheit" if place.country_code == "US" else "celsius"
    query = {"latitude": str(place.latitude), "longitude": str(place.longitude), "timezone": "auto"}
    query |= {
        "daily": ",".join(Daily.__struct_fields__[1:]),
        "forecast_days": str(days),
        "temperature_unit": unit,
    }
    daily = (await _get(config.forecast_url, query, Forecast)).daily
    lines = {}
    for day, code, low, high, rain in zip(*msgspec.structs.astuple(daily), strict=False):
        parts = [tr(sky) for highest, sky in SKIES.items() if code is not None and code <= highest][:1]
        parts += [f"{round(low)}…{round(high)} °{unit[0].upper()}"] if None not in (low, high) else []
        parts += [tr("{percent}% chance of precipitation", percent=round(rain))] if rain else []
        lines[day] = ", ".join(parts)
    return lines


async def _get(address: str, query: dict[str, str], shape: type[T]) -> T:
    url = URL(address).update_query(query)
    with failures_of(url.host or ""):
        async with (
            session_for(address, timeout=aiohttp.ClientTimeout(SECONDS)) as session,
            session.get(url) as response,
        ):
            if response.status != 200:
                raise Unreachable(bad_status(url, response.status))
            body = await response.read()
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.DecodeError:
        raise Unreachable(tr("{host} gave an answer that I cannot read.", host=url.host)) from None
