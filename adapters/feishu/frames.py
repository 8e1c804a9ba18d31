"""The long connection's one protobuf message, which is too small to be worth a library."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

CONTROL, DATA = 0, 1
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_HEADERS = 5
_NUMBERS = {1: "seq_id", 2: "log_id", 3: "service", 4: "method"}
_STRINGS = {6: "payload_encoding", 7: "payload_type", 8: "payload", 9: "log_id_new"}


class Frame(Struct, kw_only=True):
    seq_id: int = 0
    log_id: int = 0
    service: int = 0
    method: int = CONTROL
    headers: dict[str, str] = {}
    payload_encoding: bytes = b""
    payload_type: bytes = b""
    payload: bytes = b""
    log_id_new: bytes = b""


def encode(frame: Frame) -> bytes:
    """The numbers are required fields, so they are written even when they are 0."""
    parts = [_varint(number << 3) + _varint(getattr(frame, name)) for number, name in _NUMBERS.items()]
    for key, value in frame.headers.items():
        parts.append(_string(_HEADERS, _string(1, key.encode()) + _string(2, value.encode())))
    parts += [_string(number, text) for number, name in _STRINGS.items() if (text := getattr(frame, name))]
    return b"".join(parts)


def decode(data: bytes) -> Frame:
    """Raises `ValueError` for what is not a frame. Unknown fields are skipped."""
    found: dict[str, Any] = {"headers": {}}
    for number, value in _fields(data):
        if number == _HEADERS and isinstance(value, bytes):
            pair = {place: text.decode() for place, text in _fields(value) if isinstance(text, bytes)}
            found["headers"][pair.get(1, "")] = pair.get(2, "")
        elif name := (_NUMBERS if isinstance(value, int) else _STRINGS).get(number):
            found[name] = value
    return Frame(**found)


def _string(number: int, value: bytes) -> bytes:
    return _varint(number << 3 | _BYTES) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    written = bytearray()
    while value > 0x7F:
        written.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*written, value])


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    position = 0
    while position < len(data):
        tag, position = _read_varint(data, position)
        number, kind = divmod(tag, 8)
        if kind in _FIXED_SIZES:
            position += _FIXED_SIZES[kind]
            continue
        value, position = _read_varint(data, position)
        if kind == _VARINT:
            yield number, value
        elif kind == _BYTES and position + value <= len(data):
            yield number, data[position : position + value]
            position += value
        else:
            raise ValueError("a field is cut short, or of no known type")


def _read_varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("a number does not end")
