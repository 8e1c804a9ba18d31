from bot.app import App
from bot.features.digests.kinds import DIGEST, REPORT
from bot.features.jobs.service import JobKinds
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.digests.commands import digest_command

AFTER = ("jobs",)


def install(app: App) -> None:
    app.get(JobKinds).add(DIGEST, REPORT)
    usage = tr_noop("[daily 18:00|weekly mon 09:00|off]")
    hint = "[daily 18:00] sums up a chat"
    app.commands.add(
        "digest", tr_noop("Sum up what is new, now or regularly"), digest_command, usage=usage, hint=hint
    )
