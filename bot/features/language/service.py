"""Choosing a language."""

from sqlalchemy import Connection

from bot.access import Principal
from memory import people, rooms


def set_language(db: Connection, actor: Principal, locale: str) -> None:
    """For the room, or for all of a person's accounts. With none, their platform's or the home's holds."""
    if actor.room:
        actor.require("member")
        rooms.change(db, actor.room.scope, language=locale)
    else:
        for scope in actor.person.scopes:
            people.change(db, scope, language=locale)
