"""Uploads a file as a picture, a voice message or a document."""

from contextlib import suppress
from pathlib import Path

from adapters import opus
from adapters.channel import Refused
from adapters.feishu.api import Api, Denied, Json
from adapters.files import read_upload
from i18n import english

LARGEST_FILE, LARGEST_IMAGE = 30 * 2**20, 10 * 2**20
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


async def upload(api: Api, path: Path, *, voice: bool) -> tuple[str, Json]:
    """The type and the content of the message that shows it."""
    data = await read_upload(path, LARGEST_FILE)
    if not data:
        raise Refused(english("{platform} takes no empty files", platform=api.platform))
    if path.suffix.lower() in _IMAGES and len(data) <= LARGEST_IMAGE:
        with suppress(Denied):  # one with too many pixels, or a false name, goes as a document
            image = await api.upload("im/v1/images", {"image_type": "message"}, "image", data)
            return "image", {"image_key": image["image_key"]}
    fields = {"file_type": "stream", "file_name": path.name}
    if voice:
        milliseconds = round(1000 * opus.seconds(data))
        fields = {"file_type": "opus", "file_name": f"{path.stem}.opus", "duration": str(milliseconds)}
    file = await api.upload("im/v1/files", fields, "file", data)
    return "audio" if voice else "file", {"file_key": file["file_key"]}
