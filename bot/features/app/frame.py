"""Gathers what the features add to the app: templates, static files, the menu and the content policy."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from jinja2 import Environment

from bot import plugins
from bot.app import App
from bot.features.app.addons import Addon, MenuEntry, Slot
from bot.features.app.links import ROOT
from bot.features.app.visits import Visit
from bot.web import templating
from i18n import current_language, tr, tr_plural
from i18n.formats import day_in_words

STATIC = f"{ROOT}/static"
SHARED_WITH_DASHBOARD = ("mynah.svg", "connection.js")
POLICY = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self'",
    "img-src": "'self' data: blob:",
    "media-src": "'self'",
    "connect-src": "'self'",
    "manifest-src": "'self'",
    "worker-src": "'self'",
    "form-action": "'self'",
    "base-uri": "'none'",
    "frame-ancestors": "'none'",
}


class Frame:
    def __init__(self, app: App) -> None:
        extensions = [*plugins.features("app_pages"), *app.plugins]
        self.addons = [
            (one.name, value)
            for one in extensions
            for value in vars(one.part("app_pages")).values()
            if isinstance(value, Addon)
        ]
        folders = {one.name: one.folder for one in extensions if one.folder and one.name in dict(self.addons)}
        self.static = {
            f"{STATIC}/{name}/{file.name}": file
            for name, folder in folders.items()
            for file in sorted(folder.glob("static/*.*"))
        }
        shared = Path(templating.__file__).with_name("static")
        self.static |= {
            f"{STATIC}/{file.name}": file for file in shared.iterdir() if file.name in SHARED_WITH_DASHBOARD
        }
        self.version = hashlib.sha256(b"".join(map(Path.read_bytes, self.static.values()))).hexdigest()[:12]
        self.templates = self._environment([folder / "templates" for folder in folders.values()])

    def _environment(self, folders: list[Path]) -> Environment:
        templates = templating.environment(folders)
        templates.globals |= {"frame": self, "tr": tr, "tr_plural": tr_plural, "language": current_language}
        templates.globals |= {"moment": moment, "clock": clock}
        return templates

    def policy(self, origins: Sequence[str]) -> str:
        sources = defaultdict(list, {name: [value] for name, value in POLICY.items()})
        for _, addon in self.addons:
            for name, value in addon.sources.items():
                sources[name] += [one + value for one in origins] if value.startswith("/") else [value]
        return "; ".join(" ".join([name, *values]) for name, values in sources.items())

    def menu(self, visit: Visit) -> list[MenuEntry]:
        entries = (addon.menu for _, addon in self._open_to(visit) if addon.menu)
        return sorted(entries, key=lambda entry: entry.position)

    def slot(self, visit: Visit, slot: Slot) -> list[str]:
        return [addon.slots[slot] for _, addon in self._open_to(visit) if slot in addon.slots]

    def scripts(self, visit: Visit) -> list[str]:
        return [f"{STATIC}/{name}/{file}" for name, addon in self._open_to(visit) for file in addon.scripts]

    def styles(self, visit: Visit) -> list[str]:
        return [f"{STATIC}/{name}/{file}" for name, addon in self._open_to(visit) for file in addon.styles]

    def worker_scripts(self) -> list[str]:
        return [f"{STATIC}/{name}/{file}" for name, addon in self.addons for file in addon.worker_scripts]

    def _open_to(self, visit: Visit) -> Iterator[tuple[str, Addon]]:
        return ((name, addon) for name, addon in self.addons if visit.may_use(addon.command))


def moment(visit: Visit, time: float) -> str:
    day = datetime.fromtimestamp(time, visit.person.zone)
    return day_in_words(day, "{0.day} {0:%b %Y}", "yMMMd")


def clock(visit: Visit, time: float) -> str:
    return f"{datetime.fromtimestamp(time, visit.person.zone):%H:%M}"
