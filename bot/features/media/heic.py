"""The program that turns HEIC on stdin into JPEG on stdout. Its library is bundled with GPL code."""

import sys

import pillow_heif

from bot.features.media.config import MediaError
from bot.features.media.images import FORMATS, REFUSED, as_jpeg

if __name__ == "__main__":
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    try:
        sys.stdout.buffer.write(as_jpeg(sys.stdin.buffer.read(), formats=("HEIF", *FORMATS)))
    except MediaError as error:
        sys.stdout.write(str(error))
        sys.exit(REFUSED)
