"""The `[weather]` section."""

from msgspec import Struct


class WeatherConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    # Open-Meteo's free service is for non-commercial use. A company names its own server, or the paid one.
    forecast_url: str = "https://api.open-meteo.com/v1/forecast"
    geocoding_url: str = "https://geocoding-api.open-meteo.com/v1/search"  # finds a place by its name
