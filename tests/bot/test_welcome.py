"""What somebody new is shown first."""

import re


async def test_help_starts_with_the_daily_commands_and_ends_with_the_admins(house):
    async with house.app():
        listed = re.findall(r"^\W*/(\w+)", await house.ask("ann", "/help"), re.M)
    assert listed[:5] == ["remind", "list", "remember", "search", "new"]
    assert listed.index("whoami") < listed.index("audit") and len(listed) == len(set(listed))


async def test_whoever_becomes_a_member_is_greeted_once_with_three_things_to_try(house):
    async with house.app():
        code = re.search(r"/pair (\S+)", await house.ask("dan", "Hello"))[1]
        await house.ask("ann", f"/pair {code}")
        assert "three things to try" in (await house.texts("dan"))[-1]
        for role in ("admin", "guest"):
            await house.ask("ann", f"/role Dan {role}")
        assert len(await house.texts("dan")) == 2
        await house.ask("ann", "/role Dan member")
        assert "three things to try" in (await house.texts("dan"))[2]
