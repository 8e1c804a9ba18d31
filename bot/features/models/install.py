from bot.app import App
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.models.commands import choose_effort, choose_model


def install(app: App) -> None:
    add = app.commands.add
    add(
        "model",
        tr_noop("Show or switch this chat's model"),
        choose_model,
        usage=tr_noop("[NAME]"),
        immediate=True,
    )
    add(
        "think",
        tr_noop("Set how hard the model thinks"),
        choose_effort,
        usage=tr_noop("[LEVEL]"),
        immediate=True,
    )
