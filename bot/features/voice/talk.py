"""Talk mode: reads a member's recording, and gives the reply's sentences as they are written."""

import asyncio
import io
import wave
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from sqlalchemy import Connection, select

from adapters.envelope import Address
from adapters.markdown.speech import finished_sentences, sentences
from bot.app import App
from bot.errors import UserError
from bot.features.media.service import Recording
from bot.web import intake
from memory import inbox, outbox
from memory.chats import posts
from memory.chats.posts import Post

RECHECK_SECONDS = 2
TOOLS_LINE = "⚙ "  # ends a preview while tools are at work


@dataclass
class Progress:
    posts: list[Post]
    has_joined: bool  # the words went to a turn that was running, such as one that asked a question
    is_over: bool


def recording_of(content: bytes) -> Recording:
    try:
        with wave.open(io.BytesIO(content)) as sound:
            seconds = len(content) / (sound.getframerate() * sound.getsampwidth() * sound.getnchannels())
    except (wave.Error, EOFError, RuntimeError, ZeroDivisionError):
        raise UserError("The recording is not a WAV file.") from None
    return Recording("speech.wav", "audio/wav", content, max(seconds, 1))


async def reply_to(app: App, address: Address, envelope: str) -> AsyncGenerator[str]:
    """Each sentence once. What an earlier message is still being answered is left out."""
    given: set[tuple[str, int]] = set()
    async with aclosing(intake.follow(app, address, RECHECK_SECONDS)) as changes:
        async for stored in changes:
            if stored:
                progress = await app.store.read(_progress, str(address), envelope)
            texts = [await asyncio.to_thread(sentences, post.text) for post in progress.posts]
            preview = intake.channel_of(app, address).previews.get(address)
            if preview and (preview.answers == envelope or progress.has_joined):
                written = preview.page.text
                if preview.tools:
                    texts.append(await asyncio.to_thread(sentences, written.rpartition(TOOLS_LINE)[0]))
                else:
                    texts.append(await asyncio.to_thread(finished_sentences, written))
            for text in texts:
                times: Counter[str] = Counter()  # a refrain is said again, a preview's lasting copy is not
                for sentence in text:
                    times[sentence] += 1
                    if (sentence, times[sentence]) not in given:
                        given.add((sentence, times[sentence]))
                        yield sentence
            if progress.is_over:
                return


def _progress(db: Connection, address: str, envelope: str) -> Progress:
    turns = inbox.inbox.c
    query = select(turns.id, turns.state, turns.finished)
    turn = db.execute(query.where(turns.source == intake.WEB, turns.source_id == envelope)).first()
    own = db.scalar(select(posts.posts.c.id).where(posts.posts.c.key == envelope))
    if not (turn and own):  # it was erased
        return Progress([], has_joined=False, is_over=True)
    has_joined = turn.state == "joined"
    is_running = inbox.first(db, address) if has_joined else not turn.finished
    is_over = not is_running and not outbox.next_for(db, address)
    later = (post for post in posts.latest(db, address, own, 100) if not post.from_person)
    return Progress([post for post in later if has_joined or post.turn == turn.id], has_joined, is_over)
