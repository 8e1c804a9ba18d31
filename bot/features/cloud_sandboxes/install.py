from functools import partial

from bot.app import App
from bot.extras import require


def install(app: App) -> None:
    """Its SDK takes seconds to import, which would hold up every chat if the first command did it."""
    where = f"{app.config.path}: sandbox.backend"
    if app.sandbox.config.backend == "modal":
        require("modal", where)
        from bot.features.cloud_sandboxes.backends.modal import Modal

        app.sandbox.add_backend("modal", partial(Modal, env=app.config.env))
    elif app.sandbox.config.backend == "daytona":
        require("daytona", where)
        from bot.features.cloud_sandboxes.backends.daytona import Daytona

        app.sandbox.add_backend("daytona", partial(Daytona, env=app.config.env))
