"""What platforms want to be told of a voice note, read from its Ogg/Opus pages without decoding them."""

import struct
from collections.abc import Iterator

MEDIA_TYPE = "audio/ogg"
_HEADER = struct.Struct("<4s2xq12xB")  # the mark, the samples so far, and the number of segments
_RATE = 48_000
_BARS = 64


def seconds(content: bytes) -> float:
    """Zero if it is not Ogg/Opus."""
    return max((samples for samples, _ in _pages(content)), default=0) / _RATE


def waveform(content: bytes) -> bytes:
    """Bars from 0 to 255. Opus spends few bytes on a pause, so its packets' sizes stand in for loudness."""
    sizes = [size for samples, segments in _pages(content) if samples for size in segments]
    bars = min(_BARS, len(sizes))
    parts = (sizes[len(sizes) * bar // bars : len(sizes) * (bar + 1) // bars] for bar in range(bars))
    means = [sum(part) / len(part) for part in parts]
    least = min(means, default=0)
    span = max(means, default=0) - least
    return bytes(int(255 * (mean - least) / span) if span else 128 for mean in means)


def _pages(content: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0 if content[28:36] == b"OpusHead" else len(content)
    while start + _HEADER.size <= len(content):
        mark, samples, count = _HEADER.unpack_from(content, start)
        if mark != b"OggS":
            return
        segments = content[start + _HEADER.size : start + _HEADER.size + count]
        yield max(samples, 0), segments
        start += _HEADER.size + count + sum(segments)
