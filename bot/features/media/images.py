"""Brings an image to a format and size that every provider takes."""

import io
import math
import secrets
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import product
from pathlib import Path

from PIL import ExifTags, Image, ImageOps

from agent.shares.disk import room_for
from bot.features.media.config import MediaError
from i18n import english

LONGEST_SIDE = 1568  # providers scale anything larger down themselves, and charge for it first
MOST_PIXELS = 80_000_000
MOST_PIXELS_OF = {
    "WEBP": 25_000_000,
    "AVIF": 25_000_000,
    "HEIF": 50_000_000,
}  # their decoders keep several copies
MOST_ON_A_SIDE = 65_535
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
DAMAGE = (OSError, ValueError, SyntaxError, RuntimeError, EOFError, TypeError)
HEIC_SECONDS = 120
REFUSED = 3  # the exit status of `heic.py` when its output is the reason
TILE = 256  # pixels of the reduced image
ORIENTATION = ExifTags.Base.Orientation
_one_at_a_time = threading.Lock()  # a small file can unpack to hundreds of megabytes
# The C library returns blocks of this size to the system. It would keep smaller ones, for each thread.
Image.core.set_block_size(64 << 20)  # type: ignore[attr-defined]


def count_pages(content: bytes) -> int:
    """The frames of other formats are an animation or a preview."""
    try:
        with Image.open(io.BytesIO(content), formats=["TIFF"]) as image:
            return int(getattr(image, "n_frames", 1))
    except (*DAMAGE, Image.DecompressionBombError):  # saving it will say why
        return 1


def save_for_model(content: bytes, folder: Path, page: int = 0) -> Path:
    with _one_at_a_time:
        jpeg = _from_heic(content) if content[4:8] == b"ftyp" else as_jpeg(content, page)
    path = folder / f"{secrets.token_hex(8)}.jpg"
    with room_for(folder, len(jpeg)):
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg)
    return path


def as_jpeg(content: bytes, page: int = 0, formats: tuple[str, ...] = FORMATS) -> bytes:
    """The copy is upright, and has none of the original's metadata, such as where it was taken."""
    most = MOST_PIXELS
    try:
        with Image.open(io.BytesIO(content), formats=formats) as image:
            if page:
                image.seek(page)
            scale = min(1, LONGEST_SIDE / max(image.size))
            # A JPEG can be decoded at a fraction of its size.
            image.draft("RGB", (math.ceil(image.width * scale), math.ceil(image.height * scale)))
            most = MOST_PIXELS_OF.get(image.format or "", MOST_PIXELS)
            if image.width * image.height > most:
                raise Image.DecompressionBombError
            if max(image.size) > MOST_ON_A_SIDE:
                raise MediaError(
                    english(
                        "it has more than {most_on_a_side:,} pixels on one side",
                        most_on_a_side=MOST_ON_A_SIDE,
                    )
                )
            small = _reduced(image)
            small.getexif()[ORIENTATION] = image.getexif().get(ORIENTATION, 1)
    except Image.DecompressionBombError:
        raise MediaError(english("it has more than {most} megapixels", most=most // 10**6)) from None
    except DAMAGE:
        raise _damaged() from None
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    ImageOps.exif_transpose(small).save(copy := io.BytesIO(), "JPEG", quality=88)
    return copy.getvalue()


def _from_heic(content: bytes) -> bytes:
    program = [sys.executable, "-P", str(Path(__file__).with_name("heic.py"))]
    with suppress(subprocess.TimeoutExpired):
        done = subprocess.run(program, input=content, stdout=subprocess.PIPE, timeout=HEIC_SECONDS)
        if done.returncode == 0:
            return done.stdout
        if done.returncode == REFUSED:
            raise MediaError(done.stdout.decode())
    raise _damaged()


def _damaged() -> MediaError:
    return MediaError(english("it is damaged, or not one of {formats}, HEIC", formats=", ".join(FORMATS)))


def _reduced(image: Image.Image) -> Image.Image:
    """Smaller by a whole factor, in RGB on white. It goes tile by tile, to make no full-size copy."""
    image.load()  # a TIFF is turned upright by this, which can swap its sides
    factor = max(1, max(image.size) // LONGEST_SIDE)
    width, height = image.size
    small = Image.new("RGB", (math.ceil(width / factor), math.ceil(height / factor)), "white")
    side = factor * TILE
    transparent = image.has_transparency_data
    for left, top in product(range(0, width, side), range(0, height, side)):
        tile = image.crop((left, top, min(left + side, width), min(top + side, height)))
        if tile.mode.startswith("I;16"):  # converting would clip its greys to white
            tile = tile.convert("I").point(lambda grey: grey / 256)
        tile = tile.convert("RGBA" if transparent else "RGB").reduce(factor)
        small.paste(tile, (left // factor, top // factor), mask=tile if transparent else None)
    return small
