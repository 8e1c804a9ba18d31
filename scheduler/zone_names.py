"""The names that people give their time zone. Those of cities and countries come from CLDR, through Babel."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from zoneinfo import available_timezones

LOCALES = ("en", "zh", "de", "es", "fr", "pt", "ru", "ja")
# Large cities after which no zone is named, and countries whose other zones hold few of their people.
OTHER_NAMES = {
    "Asia/Shanghai": "Beijing, Peking, Pékin, Pequim, Пекин, 北京, Shenzhen, 深圳, Guangzhou, 广州, "
    "Chengdu, 成都, Hangzhou, 杭州, Wuhan, 武汉, Nanjing, 南京, Tianjin, 天津, Xi'an, 西安, 重庆, "
    "China, Chine, Китай, 中国",
    "Asia/Tokyo": "Osaka, 大阪, Kyoto, 京都, Yokohama, 横浜, Nagoya, 名古屋, Sapporo, 札幌, Fukuoka, 福岡",
    "Asia/Kolkata": "Delhi, New Delhi, Mumbai, Bangalore, Bengaluru, Chennai",
    "Europe/Berlin": "Hamburg, München, Munich, Köln, Cologne, Frankfurt, Stuttgart, Germany, Deutschland",
    "Europe/Madrid": "Barcelona, Sevilla, Seville, Spain, España",
    "Europe/Paris": "Lyon, Marseille, Toulouse",
    "Europe/Lisbon": "Porto, Portugal",
    "Europe/Moscow": "Saint Petersburg, St Petersburg, Санкт-Петербург, Петербург, Казань, МСК",
    "Europe/London": "Manchester, Edinburgh, UK",
    "America/Sao_Paulo": "Rio de Janeiro, Brasília, Belo Horizonte",
    "America/New_York": "Boston, Washington DC, Miami, Atlanta, Philadelphia",
    "America/Chicago": "Houston, Dallas, Austin",
    "America/Los_Angeles": "San Francisco, Seattle, San Diego",
}
# IANA names only whole hours. These places keep their offset all year.
PART_HOURS = {
    "-9:30": "Pacific/Marquesas",
    "+3:30": "Asia/Tehran",
    "+4:30": "Asia/Kabul",
    "+5:30": "Asia/Kolkata",
    "+5:45": "Asia/Kathmandu",
    "+6:30": "Asia/Yangon",
    "+8:45": "Australia/Eucla",
    "+9:30": "Australia/Darwin",
}


def find(name: str) -> str | None:
    text = unicodedata.normalize("NFKC", name).lower().replace("−", "-").replace(" ", "")
    if offset := re.fullmatch(r"(?:utc|gmt)?([+-])([0-9]{1,2}?)(?::?([0-9]{2}))?", text):
        return _at_offset(offset[1], int(offset[2]), offset[3] or "00")
    wanted = _key(re.sub("(时间|時間|市)$", "", text))
    return next((names[wanted] for names in _names() if wanted in names), None)


def nearest(name: str) -> str | None:
    names = next(_names())
    return next((names[key] for key in get_close_matches(_key(name), names, n=1, cutoff=0.7)), None)


def _at_offset(sign: str, hours: int, minutes: str) -> str | None:
    if minutes != "00":
        return PART_HOURS.get(f"{sign}{hours}:{minutes}")
    if hours > (14 if sign == "+" else 12):
        return None
    return f"Etc/GMT{'-' if sign == '+' else '+'}{hours}" if hours else "UTC"


def _names() -> Iterator[dict[str, str]]:
    """The cheapest first: each language's data is loaded only if those before it did not have the name."""
    # Of two names for one city, the one under a continent comes last and so wins. "EST" ignores summer time.
    zones = sorted(available_timezones() - {"localtime", "EST", "MST"}, key=lambda z: (z.count("/") == 1, z))
    cities = {_key(zone.rpartition("/")[2]): zone for zone in zones if not zone.startswith("Etc/")}
    others = {_key(name): zone for zone, names in OTHER_NAMES.items() for name in names.split(",")}
    yield others | cities | {_key(zone): zone for zone in zones if "+" not in zone}

    from babel import Locale
    from babel.core import get_global

    countries = {code: found[0] for code, found in get_global("territory_zones").items() if len(found) == 1}
    for locale in map(Locale, LOCALES):
        names = {locale.territories.get(code): zone for code, zone in countries.items()}
        names |= {about.get("city"): zone for zone, about in locale.time_zones.items()}
        yield {_key(name): zone for name, zone in names.items() if name and zone in zones}


def _key(name: str) -> str:
    return re.sub(r"[\u0300-\u036f\s_.'’・-]", "", unicodedata.normalize("NFKD", name.lower()))
