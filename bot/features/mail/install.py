from bot.app import App
from bot.commands import Call, first_word
from bot.errors import UserError
from bot.features.connections.service import Connections
from bot.features.jobs.service import JobKinds
from bot.features.mail import watching
from bot.features.mail.connector import MailConnector
from bot.features.mail.sending import WritingTools
from bot.features.mail.service import Mail
from bot.features.mail.tools import ReadingTools
from bot.gateway.turns import Reply
from i18n import tr, tr_noop

AFTER = ("connections", "jobs")
USAGE = tr_noop("[watch SENDER or WORDS]")


async def mail_command(call: Call[App]) -> Reply:
    app, actor = call.app, call.principal
    action, words = first_word(call.argument)
    if action.lower() == "watch":
        await app.get(Mail).connected(actor)
        return Reply.written(lambda db: watching.add(db, app, actor, call.lane, words, typed=True))
    if action:
        raise UserError(tr("Write it like this: {usage}", usage=f"`/mail {tr(USAGE)}`"))
    text, sources = await app.get(Mail).unread(actor, days=7, most=20)
    return Reply(text, sources=sources, failed=not sources)


def install(app: App) -> None:
    connections = app.get(Connections)
    mail = Mail(connections)
    reading = ReadingTools(app, mail)
    app.provide(Mail, mail)
    connections.add(MailConnector(connections, mail))
    app.get(JobKinds).add(watching.WATCH)
    app.agent.toolbox.add(*reading.all(), *WritingTools(app, mail).all())
    app.events.close.listen(reading.reader.close)
    app.commands.add("mail", tr_noop("Show your unread mail"), mail_command, usage=USAGE, overtakes=True)
