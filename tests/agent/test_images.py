import io
import subprocess
import sys

import pytest
from PIL import Image

from bot.features.media import images
from bot.features.media.config import MediaError
from tests.support import ROOT


def encoded(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def shown(content, folder):
    with Image.open(images.save_for_model(content, folder)) as image:
        return image.copy()


@pytest.mark.parametrize(
    ("mode", "colour", "grey"),
    [("I;16", 0x8000, 128), ("RGBA", (0, 0, 0, 0), 255), ("LA", (0, 128), 127), ("1", 0, 0)],
)
def test_every_part_keeps_its_shade_and_what_is_transparent_is_white(tmp_path, mode, colour, grey):
    image = shown(encoded(Image.new(mode, (3200, 601), colour)), tmp_path)
    assert image.width == 1568
    assert image.convert("L").getextrema() == pytest.approx((grey, grey), abs=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "AVIF"])
def test_a_picture_on_its_side_is_turned_once(tmp_path, kind):
    (image := Image.new("RGB", (64, 32))).paste("white", (0, 0, 32, 32))
    (exif := Image.Exif())[images.ORIENTATION] = 6
    upright = shown(encoded(image, kind, exif=exif), tmp_path).convert("L")
    assert upright.size == (32, 64)
    assert upright.getpixel((16, 8)) > 240 > 15 > upright.getpixel((16, 56))


@pytest.mark.parametrize(
    ("kind", "allowed", "refused", "cause"),
    [
        ("PNG", (1, 65_535), (1, 65_536), "65,535 pixels on one side"),
        ("WEBP", (5000, 5000), (5000, 5001), "25 megapixels"),
    ],
)
def test_limits(tmp_path, kind, allowed, refused, cause):
    quickly = {"lossless": True, "method": 0, "quality": 0}
    assert max(shown(encoded(Image.new("L", allowed), kind, **quickly), tmp_path).size) == 1568
    with pytest.raises(MediaError, match=cause):
        shown(encoded(Image.new("L", refused), kind, **quickly), tmp_path)


def test_a_damaged_avif_is_called_damaged(tmp_path):
    whole = encoded(Image.new("RGB", (20, 9)), "AVIF")
    with pytest.raises(MediaError, match="damaged"):
        shown(whole[: whole.index(b"mdat") + 4].ljust(len(whole), b"\xff"), tmp_path)


def test_an_image_of_80_megapixels_is_never_copied_at_full_size(tmp_path):
    program = """
import pathlib, resource, sys
from bot.features.media.images import save_for_model
resource.setrlimit(resource.RLIMIT_DATA, (250 << 20,) * 2)  # a copy in colour would take 320 MB
save_for_model(sys.stdin.buffer.read(), pathlib.Path(sys.argv[1]))
"""
    content = encoded(Image.new("1", (10_000, 8000)))
    subprocess.run([sys.executable, "-c", program, tmp_path], input=content, cwd=ROOT, check=True)
