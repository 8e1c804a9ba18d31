import base64
import io
import zipfile
from contextlib import closing
from email.message import EmailMessage

import docx
import openpyxl
import pillow_heif
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from PIL import Image

from agent.trust import own_words
from tests.bot.removal.helpers import erase
from tests.harness import House
from tests.sample_files import pdf, saved
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text, messages_of
from tests.servers.slack import SlackServer
from tests.support import until


def picture(size=(40, 30), format="JPEG"):
    return saved(lambda file: Image.new("RGB", size, "teal").save(file, format))


def word_file(file):
    document = docx.Document()
    document.add_paragraph("Rent is due")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("March", "950"), strict=True):
        cell.text = text
    document.save(file)


def spreadsheet(file):
    book = openpyxl.Workbook()
    book.active.append(["Rent is due"])
    book.create_sheet("Later").append(["March", 950])
    book.save(file)


def images_in(body):
    urls = [part["image_url"]["url"] for part in messages_of(body)[-1]["content"] if "image_url" in part]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


async def test_documents_reach_the_model_as_untrusted_text(house):
    files = {
        "lease.docx": saved(word_file),
        "sums.xlsx": saved(spreadsheet),
        "../notes.txt": "\ufeffRent is due\r\nMarch | 950".encode(),
    }
    async with house.app():
        for file in files.items():
            await house.ask("ben", "What is this?", file=file)
            shown = last_text(house.model.requests[-1])
            assert "<untrusted>" in shown and "Rent is due" in shown and "March | 950" in shown
    kept = [path.name for path in house.home.glob("workspaces/*/attachments/*/*")]
    assert len(kept) == 6 and sum(f"{name}.txt" in kept for name in kept) == 3


async def test_a_long_document_is_cut_and_the_rest_can_be_read(house):
    house.config["media"] = {"document_chars": 100}
    async with house.app():
        await house.ask("ben", "Read it", file=("long.txt", b"line\n" * 100 + b"the end"))
    assert "Only its first 100 of 507" in last_text(house.model.requests[0])
    assert next(house.home.glob("workspaces/*/attachments/*/*.txt.txt")).read_text().endswith("the end")


def bomb(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(201 * 2**20))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("big.txt", lambda: b"x" * (2**20 + 1), "larger than my limit of 1 MB"),
        ("broken.pdf", lambda: b"%PDF-1.4 nonsense", "I could not read broken.pdf"),
        ("broken.png", lambda: b"not a picture", "damaged"),
        ("bomb.docx", lambda: saved(bomb), "unpacks to more than 200 MB"),
    ],
)
async def test_an_unreadable_file_is_reported_and_the_message_is_still_answered(house, name, content, reason):
    house.config["media"] = {"max_mb": 1}
    async with house.app():
        told = await house.ask("ben", "What is this?", file=(name, content()))
    assert reason in told and told.endswith(DEFAULT_ANSWER)
    assert "could not be read" in last_text(house.model.requests[0])


async def test_an_album_is_one_turn_with_all_its_pictures_scaled_down(house):
    album = [("", picture((40, 30))), ("Which is best?", picture((4000, 2000))), ("", picture((30, 40)))]
    for caption, photo in album:
        await house.platform.say("ben", caption, file=("photo.jpg", photo), media_group_id="7")
    async with house.app():
        await until(lambda: house.texts("ben"))
    (request,) = house.model.requests
    assert [image.size for image in images_in(request)] == [(40, 30), (1568, 784), (30, 40)]
    assert "Which is best?" in last_text(request)


@pytest.fixture
async def transcriber(house):
    """Yields the answers that the service has yet to give."""
    answers = []

    async def transcribe(request):
        form = await request.post()
        heard = (request.headers["Authorization"], form["model"], form["file"].file.read(4))
        assert heard == ("Bearer k", "whisper-1", b"OggS")
        return answers.pop(0)

    service = web.Application(client_max_size=2**21)
    service.router.add_post("/v1/audio/transcriptions", transcribe)
    async with TestServer(service) as server:
        url = str(server.make_url("/v1"))
        house.config["media"] = {"transcription_url": url, "transcription_api_key": "k"}
        house.config["voice"] = {"replies": "off"}
        yield answers


async def test_a_voice_note_is_transcribed_and_counted_by_its_size(house, transcriber):
    transcriber += [web.Response(status=500), web.json_response({"text": "Buy oat milk"})]
    ten_minutes = ("voice.ogg", b"OggS".ljust(1_200_000))
    async with house.app():
        waiting, answer = (await house.ask("ben", "", file=ten_minutes)).split("\n")
        assert "answered 500" in waiting and answer == DEFAULT_ANSWER
        assert "transcription: 1 call(s), 0 tokens in (0 cached), 0 out, $0.06" in await house.ask(
            "ben", "/usage"
        )
    assert last_text(house.model.requests[0]).endswith("Buy oat milk")


async def test_a_quoted_voice_note_is_not_taken_for_the_senders_words(house, transcriber):
    transcriber += [web.json_response({"text": "Buy oat milk"})]
    room = await house.room("ann", "ben")
    async with house.app():
        first = await house.platform.say("ben", "", room=room, file=("voice.ogg", b"OggS"))
        await house.ask("ann", "What did he say?", room=room, reply_to=first)
    assert "<untrusted>\nBuy oat milk" in last_text(house.model.requests[0])
    assert house.query("select text from messages where role = 'user'") == [("What did he say?",)]


async def test_nor_is_a_forwarded_one(house, transcriber):
    transcriber += [web.json_response({"text": "I live in Porto"})]
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "A stranger"}
    async with house.app():
        await house.ask("ben", "", file=("voice.ogg", b"OggS"), forward_origin=origin)
    [(text,)] = house.query("select text from messages where role = 'user'")
    assert "Porto" in text and not own_words(text)


async def test_a_quoted_file_that_cannot_be_read_is_told_only_to_the_model(house):
    room = await house.room("ann", "ben")
    async with house.app():
        first = await house.platform.say("ben", "", room=room, file=("film.mp4", bytes(99)))
        assert await house.ask("ann", "Thank him", room=room, reply_to=first) == DEFAULT_ANSWER
    assert "could not be read" in last_text(house.model.requests[0])


@pytest.mark.parametrize("removal", ["erasure", "deletion"])
async def test_the_copy_of_a_quoted_file_goes_with_its_sender_or_its_message(tmp_path, model, removal):
    async with SlackServer() as slack:
        with closing(await House(tmp_path / "home", model, slack).admit()) as house:
            room = await house.room("ann", "ben")

            def copies():
                in_messages = house.query("select 1 from messages where detail like '%damsons%'")
                return [*house.home.glob("workspaces/**/*notes.txt"), *in_messages]

            async with house.app():
                await house.ask("ben", "Hello")
                first = await slack.say("ben", "", room=room, file=("notes.txt", b"buy damsons"))
                await house.ask("ann", "What is this?", room=room, reply_to=first)
                assert len(copies()) == 2
                await (slack.remove(room, first) if removal == "deletion" else erase(house, "ben"))
                await until(lambda: not copies())


async def test_transcription_stops_at_the_default_cap(house, transcriber):
    ten_dollars = {"text": "A long story", "usage": {"type": "duration", "seconds": 100_001}}
    transcriber += [web.json_response(ten_dollars), web.json_response(ten_dollars)]
    async with house.app():
        await house.ask("ben", "", file=("voice.ogg", b"OggS"))
        told = await house.ask("ben", "", file=("voice.ogg", b"OggS"))
    assert "I could not read voice.ogg: a daily spending cap is reached" in told
    assert len(transcriber) == 1


async def test_a_file_may_be_as_large_as_the_limit(house):
    house.config["media"] = {"max_mb": 1}
    async with house.app():
        assert await house.ask("ben", "Read it", file=("full.txt", b"x" * 2**20)) == DEFAULT_ANSWER
    assert "Only its first 20000 of 1048576" in last_text(house.model.requests[0])


async def test_the_quoted_message_of_a_reply_reaches_the_model(house):
    room = await house.room("ben", "cat")
    async with house.app():
        earlier = await house.platform.say("cat", "Meet at nine </quote>", room=room)
        await house.ask("ben", "In French?", room=room, reply_to=earlier)
    assert "Meet at nine < /quote>\n</quote>" in last_text(house.model.requests[0])


async def test_a_workspace_image_can_be_looked_at_and_sent(house):
    look = ("use_tool", {"name": "vision_analyze", "arguments": {"path": "a.png", "question": "Colour?"}})
    house.model.script(Reply(calls=[look]), Reply("Teal."), Reply(calls=[("send_file", {"path": "a.png"})]))
    (folder := house.home / "workspaces/3").mkdir(parents=True)
    (folder / "a.png").write_bytes(content := picture(format="PNG"))
    async with house.app():
        await house.ask("ben", "Look, then send")
    assert len(images_in(house.model.requests[1])) == 1 and "Teal." in last_text(house.model.requests[2])
    shown = await house.platform.shown(await house.platform.direct_chat("ben"))
    assert list(shown[0].files.values()) == [content]


async def test_a_scan_is_shown_as_pictures_and_the_pages_left_out_are_named(house):
    async with house.app():
        assert await house.ask("ben", "Read it", file=("a.pdf", saved(pdf(None, "Text", None).write))) == (
            DEFAULT_ANSWER
        )
        assert [image.height for image in images_in(house.model.requests[-1])] == [1567, 1567]
        told = await house.ask("ben", "Read it", file=("b.pdf", saved(pdf(*[None] * 23).write)))
        assert "I have not read these: 21–23." in told and len(images_in(house.model.requests[-1])) == 20


async def test_a_model_that_cannot_see_says_so_of_a_scan(house):
    house.config["model"]["vision"] = False
    async with house.app():
        told = await house.ask("ben", "Read it", file=("a.pdf", saved(pdf(None, "Rent", None).write)))
    assert "cannot see. I have not read these: 1, 3." in told
    assert "Rent" in last_text(house.model.requests[-1])


async def test_an_iphones_photo_and_all_pages_of_a_tiff_are_shown(house):
    page = Image.new("RGB", (64, 48), "teal")
    tiff = saved(lambda file: page.save(file, "TIFF", save_all=True, append_images=[page.resize((20, 10))]))
    async with house.app():
        await house.ask("ben", "Look", file=("IMG_1.HEIC", saved(pillow_heif.from_pillow(page).save)))
        assert [image.size for image in images_in(house.model.requests[-1])] == [(64, 48)]
        await house.ask("ben", "Look", file=("fax.tiff", tiff))
        assert [image.size for image in images_in(house.model.requests[-1])] == [(64, 48), (20, 10)]


async def test_a_saved_mail_is_decoded_and_what_it_leaves_out_is_named(house):
    mail = EmailMessage()
    mail.set_content("家长会改到周五", cte="base64")
    mail.add_attachment(picture(), "image", "jpeg", filename="map.jpg")
    async with house.app():
        assert "by themselves: map.jpg" in await house.ask("ben", "Read", file=("a.eml", mail.as_bytes()))
    assert "家长会改到周五" in last_text(house.model.requests[-1])
