"""`/language`: a person's in their direct chat, the room's in a room."""

from sqlalchemy import Connection

from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from i18n import LANGUAGES, current_language, find_language, speaking, tr, tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.language.service import set_language

AUTOMATIC = "auto"


async def language(call: Call[App]) -> Reply:
    if not call.argument:
        name = LANGUAGES[current_language()]
        text = tr(
            "I speak {language} here. Choose another, or write something like /language de.", language=name
        )
        return Reply(text, [(name, f"/language {code}") for code, name in LANGUAGES.items()])
    locale = "" if call.argument.lower() == AUTOMATIC else find_language(call.argument)
    if locale is None:
        known = ", ".join(f"{name} (`{code}`)" for code, name in LANGUAGES.items())
        raise UserError(tr("I do not have that language. I have: {languages}.", languages=known))

    def choose(db: Connection) -> str:
        set_language(db, call.principal, locale)
        with speaking(call.app.access.locale_of(db, call.run.turn.scope)):
            return tr("I speak {language} here from now on.", language=LANGUAGES[current_language()])

    return Reply.written(choose)


def install(app: App) -> None:
    description = tr_noop("Show or set your language, or the room's")
    app.commands.add("language", description, language, usage=tr_noop("[CODE]"), role=None)
