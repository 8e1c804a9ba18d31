"""An operation checks its actor's rights and keeps the audit log, whichever front end calls it."""

import pytest

from bot.errors import UserError
from bot.features.people import service as people
from bot.features.personal_data import service as personal_data
from bot.features.rooms.service import change_room
from bot.features.status.service import stop_turns
from bot.features.usage.service import raise_caps


async def principals(house, app, *names):
    def read(db, name):
        scope = app.access.find_person(db, name).account.scope
        return app.access.principal(db, scope, scope)

    for name in names:
        await house.ask(name, "/whoami")
    return [await app.store.read(read, name) for name in names]


async def test_a_member_is_refused_each_operation_of_an_admin(house):
    async with house.app() as app:
        ben, cat = await principals(house, app, "ben", "cat")
        for operation, *arguments in (
            (people.pair, "CODE", "member"),
            (people.set_role, app.access, cat.person, "admin"),
            (people.block, cat.person, True),
            (change_room, app.access, "telegram", "-1", ""),
            (stop_turns, "all"),
            (raise_caps, app.models.budget),
        ):
            with pytest.raises(UserError, match="needs the admin role"):
                await app.store.write(operation, ben, *arguments)
    assert house.query("select * from audit") == []


async def test_not_even_an_admin_exports_or_erases_another_person(house, tmp_path):
    async with house.app() as app:
        ann, ben = await principals(house, app, "ann", "ben")
        with pytest.raises(UserError, match="Only the operator"):
            await personal_data.export(app, ann, ben.person, tmp_path / "ben.zip")
        with pytest.raises(UserError, match="Only the operator"):
            await personal_data.erase(app, ann, ben.person)
    assert not (tmp_path / "ben.zip").exists()


async def test_the_operators_export_and_erasure_are_audited_and_ones_own_export_is_not(house, tmp_path):
    async with house.app() as app:
        [ben] = await principals(house, app, "ben")
        await personal_data.export(app, ben, ben.person, tmp_path / "own.zip")
    assert (await house.cli("people", "export", "ben", tmp_path / "ben.zip")).status == 0
    assert (await house.cli("people", "erase", "ben", "--yes")).status == 0
    whom = f"person {ben.person.id}"
    assert house.query("select action, detail from audit order by id") == [("export", whom), ("erase", whom)]
