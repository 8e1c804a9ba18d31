"""`mynah speak` and `mynah transcribe`."""

import mimetypes
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from bot.cli.home import run_app
from bot.cli.output import print_lines
from bot.errors import UserError
from memory import text_files

if TYPE_CHECKING:
    from agent.models.types import Spender
    from bot.app import App
    from bot.features.voice.service import Speech

T = TypeVar("T")
LANGUAGE = click.option("--language", default="", metavar="CODE", help="Such as de; else it is found out.")


@click.command("speak")
@click.argument("text")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@LANGUAGE
def speak(text: str, file: Path, language: str) -> None:
    """Write TEXT, spoken, to FILE as Ogg/Opus. `-` reads the text from stdin."""
    from adapters.markdown.speech import sentences
    from bot.features.voice.service import MOST_CHARACTERS

    try:
        lines = sentences(text_files.decode(sys.stdin.buffer.read(), "replace") if text == "-" else text)
    except UnicodeError:
        raise click.UsageError("the input is not text") from None
    if not lines:
        raise click.UsageError("the text has nothing to say; code and addresses are skipped")
    if (length := sum(len(line) + 1 for line in lines)) > MOST_CHARACTERS:
        raise click.UsageError(f"the text has {length:,} characters, and the limit is {MOST_CHARACTERS:,}")
    if not file.parent.is_dir():
        raise click.UsageError(f"the folder {file.parent} does not exist")
    code = _code(language)
    sound = _with_speech("speak", lambda speech, spender: speech.speak(lines, spender, language=code))
    try:
        file.write_bytes(sound)
    except OSError as error:
        raise UserError(f"could not write {file}: {error.strerror}") from None


@click.command("transcribe")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@LANGUAGE
def transcribe(file: Path, language: str) -> None:
    """Print the words that are spoken in FILE."""
    from bot.features.media.service import Recording

    if file.stat().st_size > 2**30:
        raise click.UsageError(f"{file} is larger than 1 GB")
    recording = Recording(file.name, mimetypes.guess_type(file.name)[0] or "audio/ogg", file.read_bytes())
    code = _code(language)
    text = _with_speech(
        f"transcribe {file}", lambda speech, spender: speech.transcribe(recording, spender, code)
    )
    if not text:
        raise UserError(f"there are no words in {file}")
    print_lines([text])


def _code(language: str) -> str:
    from i18n import find_language

    code = (find_language(language) or language.lower()).partition("-")[0] if language else ""
    if language and not (code.isascii() and code.isalpha() and len(code) in (2, 3)):
        raise click.UsageError(f"--language takes a code such as de, not {language!r}")
    return code


def _with_speech(aim: str, work: Callable[["Speech", "Spender"], Awaitable[T]]) -> T:
    async def run(app: "App") -> T:
        from agent.models.types import Spender
        from bot.features.media.service import MediaError
        from bot.features.voice.service import INSTALL, NotSetUp, Speech
        from i18n import speaking
        from memory.errors import Outage
        from memory.scopes import OPERATOR

        speech = app.get(Speech)
        speech.local.progress = lambda line: click.echo(line, err=True)
        try:
            with speaking(app.access.home_locale):
                return await work(speech, Spender(purpose="speech", scope=OPERATOR, person=OPERATOR))
        except (MediaError, Outage) as error:
            hint = f", or {INSTALL}" if isinstance(error, NotSetUp) else ""
            raise UserError(f"could not {aim}: {error}{hint}") from None

    return run_app(run)
