from functools import partial
from importlib import import_module

from bot.app import App
from bot.extras import require


def install(app: App) -> None:
    if (name := app.sandbox.config.backend) in ("modal", "daytona"):
        require(name, f"{app.config.path}: sandbox.backend")
        # An SDK takes seconds to import, which would hold up every chat if the first command did it.
        module = import_module(f"bot.features.cloud_sandboxes.backends.{name}")
        app.sandbox.add_backend(name, partial(module.Backend, env=app.config.env))
