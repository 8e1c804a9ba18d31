"""What must not be forgotten when the database goes back in time, kept in the home's `ledger/` folder.

It says whose each scope number is, who was erased, which tokens were revoked, and what was delivered.
It holds nobody's words.
Its files are written under the database's locks, and the database notes how far it has followed them.
"""

import fcntl
import hashlib
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from sqlalchemy import Connection, Engine, bindparam, text, update

from i18n import tr, tr_noop
from memory import locks
from memory.errors import Refusal
from memory.prepared import Prepared
from memory.schema import table

T = TypeVar("T")
FOLDER = "ledger"
RESTORED = "run/restored"  # this file is in the home from a restore until the next start
RESTORED_BLINDLY = "run/restored-blindly"  # likewise, if nobody can tell what was delivered since the backup
NOBODY = ""  # the owner of a number that was given out before there was a ledger
REPEAT_NOTE = tr_noop("(This may be a repeat.)")
SEGMENT_BYTES = 1 << 20
SEGMENTS_KEPT = 8  # about 100,000 receipts


class Header(Struct, kw_only=True):
    home: str = field(default_factory=lambda: secrets.token_hex(8))
    created: float = field(default_factory=lambda: time.time())
    generation: int = 0  # raised by each node that joins, so that a stale copy of the home is noticed
    went_back: float = 0  # when the database was last found to have gone back
    unsure_until: float = 0  # what was due before then may have been delivered, and have no receipt


class ErasureRecord(Struct, frozen=True, array_like=True):
    time: float
    owners: tuple[str, ...]


class Receipt(Struct, frozen=True, array_like=True):
    """A message was delivered, or a turn was dealt with, or both."""

    message: str  # its key in the outbox
    kind: str = ""  # this and the rest are the turn's
    source: str = ""
    source_id: str = ""
    scope: int | None = None
    joined: tuple[str, str] | None = None  # the source and source id of the turn that is to answer it


class Position(Struct, kw_only=True):
    """The database's one row about its ledger."""

    home: str
    generation: int = 0
    erasures: int = 0  # how many of the ledger's it has had applied
    receipts: int = 0  # the offset of the first receipt that it lacks
    table_oid: int = 0  # of this table, on PostgreSQL; loading a dump changes it


position = table("ledger_position", Position, key=["home"])
_ADVANCE = Prepared(
    update(position).where(position.c.receipts == bindparam("start")).values(receipts=bindparam("end"))
)
_ENDED_TURN = Prepared(
    text("SELECT kind, source, source_id, scope FROM inbox WHERE id = :turn AND finished IS NOT NULL")
)


def owner_key(kind: str, channel: str, platform_id: str) -> str:
    """Names an account or a room. It is a hash, as an id on Matrix is a name."""
    return hashlib.sha256(msgspec.json.encode([kind, channel, platform_id])).hexdigest()[:24]


class Ledger:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / FOLDER
        self.header: Header | None = None
        self.erased_again: dict[str, float] = {}  # the time of each erasure that going back could undo
        self._owners: dict[int, str] = {}
        self._scopes: dict[str, int] = {}
        self._highest = 0
        self._bytes_read = 0
        self.read_header()

    @classmethod
    def of(cls, db: Connection) -> Self | None:
        """A database that was opened by itself, outside a home, has none."""
        found: Self | None = db.engine.get_execution_options().get("ledger")
        return found

    def attach(self, engine: Engine) -> None:
        engine.update_execution_options(ledger=self)

    def read_header(self) -> None:
        path = self.folder / "home.json"
        try:
            header = self.header = msgspec.json.decode(path.read_bytes(), type=Header)
        except FileNotFoundError:
            return
        except msgspec.DecodeError:
            raise Refusal(f"{path} is damaged; delete that file, and run `mynah db accept`") from None
        earlier = [erasure for erasure in self.erasures() if erasure.time <= header.went_back]
        self.erased_again = {owner: erasure.time for erasure in earlier for owner in erasure.owners}

    def write_header(self, header: Header) -> None:
        self.folder.mkdir(0o700, exist_ok=True)
        _write(self.folder / "home.json", [header])
        self.read_header()

    def owners(self) -> Mapping[int, str]:
        """Whose each scope number is. A later line overrides an earlier one."""
        with suppress(FileNotFoundError), (self.folder / "scopes").open("rb") as file:
            file.seek(self._bytes_read)
            whole_lines = file.read().rpartition(b"\n")[0]
            self._bytes_read += len(whole_lines)
            for scope, owner in _decoded(whole_lines, tuple[int, str]):
                self._owners[scope] = owner
                self._scopes[owner] = scope
                self._highest = max(self._highest, scope)
        return self._owners

    def add_owners(self, owners: Mapping[int, str]) -> None:
        """This needs no sync: a start finds the numbers again in the database and in the folders' names."""
        if owners:
            self.folder.mkdir(0o700, exist_ok=True)
            _append(self.folder / "scopes", owners.items())

    def scope_of(self, owner: str) -> int | None:
        owners = self.owners()
        scope = self._scopes.get(owner)
        return scope if scope and owners[scope] == owner else None

    def highest_scope(self) -> int:
        self.owners()
        return self._highest

    def erasures(self) -> list[ErasureRecord]:
        path = self.folder / "erasures"
        return list(_decoded(path.read_bytes(), ErasureRecord)) if path.exists() else []

    def erased(self) -> set[str]:
        """The owners who have ever been erased."""
        return {owner for erasure in self.erasures() for owner in erasure.owners}

    def write_erasures(self, erasures: Iterable[ErasureRecord]) -> None:
        _write(self.folder / "erasures", erasures)

    def revoked(self) -> set[str]:
        """The hashes of the tokens that were revoked or spent."""
        path = self.folder / "revoked"
        return set(_decoded(path.read_bytes(), str)) if path.exists() else set()

    def add_revoked(self, digests: Iterable[str]) -> None:
        _append(self.folder / "revoked", digests)

    @contextmanager
    def copies_locked(self) -> Iterator[None]:
        """One erasure at a time may change the copies of the database, or one could undo another."""
        _append(self.folder / "lock", [])
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def segments(self) -> list[tuple[int, Path]]:
        """The files of receipts, each with the offset at which it begins."""
        return sorted((int(path.suffix[1:]), path) for path in self.folder.glob("receipts.[0-9]*"))

    def end_of_receipts(self) -> int:
        return next((start + path.stat().st_size for start, path in reversed(self.segments())), 0)

    def receipts_from(self, offset: int) -> Iterator[Receipt]:
        for start, path in self.segments():
            with path.open("rb") as file:
                file.seek(max(0, offset - start))
                yield from _decoded(file.read(), Receipt)

    def add_receipt(self, *receipts: Receipt) -> range:
        """Returns the offsets that they take up."""
        segments = self.segments()
        start, path = segments[-1] if segments else (0, self.folder / "receipts.0")
        written = _append(path, receipts)
        if written.stop >= SEGMENT_BYTES:
            (self.folder / f"receipts.{start + written.stop}").touch(0o600)
            for _, old in segments[: 1 - SEGMENTS_KEPT]:
                old.unlink()
        return range(start + written.start, start + written.stop)


def note_done(
    db: Connection, turn: int | None, message: str = "", joined: tuple[str, str] | None = None
) -> None:
    """A message was delivered, or a turn ended that will have none. Going back must not repeat either."""
    if Ledger.of(db):
        ended = _ENDED_TURN.all(db, turn=turn) if turn else ()
        receipt = replace(Receipt(message, *ended[0] if ended else ()), joined=joined)
        locks.at_commit(db, locks.RECEIPTS, _add_receipts, receipt)


def _add_receipts(db: Connection, receipts: list[Receipt]) -> None:
    ledger = Ledger.of(db)
    assert ledger
    with suppress(OSError):  # a full disk must not make the message seem unsent
        offsets = ledger.add_receipt(*receipts)
        _ADVANCE.run(db, start=offsets.start, end=offsets.stop)


def marked_if_unsure(db: Connection, reply: str, due: float | None) -> str:
    """Add `REPEAT_NOTE` if a reply that was `due` then may already have been sent before a restore."""
    ledger = Ledger.of(db)
    if reply and due and ledger and ledger.header and due < ledger.header.unsure_until:
        return f"{reply}\n\n{tr(REPEAT_NOTE)}"
    return reply


def predates_erasure(db: Connection, channel: str, user_id: str, said: float) -> bool:
    """After going back, a platform hands over again what someone said before they were erased."""
    ledger = Ledger.of(db)
    if not (ledger and ledger.erased_again):
        return False
    return said <= ledger.erased_again.get(owner_key("person", channel, user_id), -1)


def _append(path: Path, entries: Iterable[object]) -> range:
    """It begins with a line break, so that a line which a power cut has torn spoils no other."""
    data = b"\n" + msgspec.json.Encoder().encode_lines(list(entries))
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        home = path.parent.parent.stat()
        if os.geteuid() == 0 and home.st_uid:  # or one command under sudo would lock the service out
            for made in (path.parent, path):
                os.chown(made, home.st_uid, home.st_gid, follow_symlinks=False)
        start = file.tell()
        file.write(data)
    return range(start, start + len(data))


def _write(path: Path, entries: Iterable[object]) -> None:
    """Atomically."""
    (draft := path.with_suffix(".new")).unlink(missing_ok=True)
    _append(draft, entries)
    _sync(draft)
    draft.rename(path)
    _sync(path.parent)


def _decoded(data: bytes, shape: type[T]) -> Iterator[T]:
    decoder = msgspec.json.Decoder(shape)
    for line in data.split(b"\n"):
        with suppress(ValueError, msgspec.DecodeError):
            if line:
                yield decoder.decode(line)


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
