import shutil

from agent.web.config import WebConfig
from bot.app import App
from bot.errors import ConfigError
from bot.extras import require
from bot.features.browser.config import BrowserConfig
from bot.services import Service, supervise

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def install(app: App) -> None:
    config = app.settings("browser", BrowserConfig)
    if not config.enabled:
        return
    from bot.features.browser.tools import Browsers

    require("browser", f"{app.config.path}: browser.enabled")
    names = [config.program] if config.program else BROWSERS
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        advice = "install Chromium (apt install chromium), or give its path"
        raise ConfigError(f"{app.config.path}: browser.program: {names[0]} was not found; {advice}")
    browsers = Browsers(program, config, app.settings("web", WebConfig))
    app.agent.toolbox.add(*browsers.tools())
    app.events.erase.listen(browsers.close_scopes)
    # Not in `app.services`, because any process can open a browser, even `mynah ask`.
    app.tasks.spawn(supervise(Service(browsers.sweep, every=1)))
    app.events.close.listen(browsers.close)
