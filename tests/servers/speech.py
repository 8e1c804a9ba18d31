"""An OpenAI-compatible speech API, with scripted transcripts, whose speech is a tone."""

import asyncio

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.speech import tone

KEY = "speech-key-1234"


class SpeechServer:
    def __init__(self):
        self.transcripts = []  # what it will hear next; then "Hello"
        self.spoken = []  # the texts that it was given
        self.status = 200  # of requests for speech
        self.seconds = 1  # of each sound
        self.may_speak = asyncio.Event()
        self.may_speak.set()

    async def __aenter__(self):
        app = web.Application(client_max_size=25 << 20)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        app.router.add_post("/v1/audio/speech", self._speak)
        self._server = TestServer(app)
        await self._server.start_server()
        self.url = str(self._server.make_url("/v1"))
        return self

    async def __aexit__(self, *error):
        self.may_speak.set()
        await self._server.close()

    def settings(self):
        return {
            "media": {"transcription_url": self.url, "transcription_api_key": KEY},
            "voice": {"speech_url": self.url, "speech_api_key": KEY},
        }

    async def _transcribe(self, request):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return web.Response(status=401)
        assert (await request.post())["file"].file.read(4) in (b"OggS", b"RIFF")
        return web.json_response({"text": self.transcripts.pop(0) if self.transcripts else "Hello"})

    async def _speak(self, request):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return web.Response(status=401)
        body = await request.json()
        assert body["model"] and body["voice"] and 0 < len(body["input"]) <= 4096
        self.spoken.append(body["input"])
        await self.may_speak.wait()
        shape = ("ogg", "libopus") if body["response_format"] == "opus" else ("wav", "pcm_s16le")
        return web.Response(status=self.status, body=tone(self.seconds, *shape))
