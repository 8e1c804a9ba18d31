"""A restore replaces all of a home but its ledger, to which it only adds."""

import shutil
import tempfile
import time
from pathlib import Path

from memory.identity.owners import owners_in
from memory.ledger import RESTORED, RESTORED_BLINDLY, Ledger
from memory.sqlite import files


def folder_for_replaced(home: Path) -> Path:
    (home / "backups").mkdir(exist_ok=True)
    aside = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=home / "backups"))
    Ledger(aside).add_owners(Ledger(home).owners())  # for erasure to find the folders by
    return aside


def merge_ledger(unpacked: Path, home: Path) -> None:
    """Make the home's ledger that of the unpacked backup, with all that either knows. Safe to repeat."""
    present = Ledger(home)
    restored = Ledger(unpacked)
    has_later_receipts = (
        present.header
        and not (home / RESTORED_BLINDLY).exists()
        and (restored.header or present.header).home == present.header.home
        and present.end_of_receipts() >= restored.end_of_receipts()
    )
    (home / RESTORED).touch()
    if not has_later_receipts:
        (home / RESTORED_BLINDLY).touch()
    if not present.folder.exists():
        if restored.folder.exists():
            restored.folder.rename(present.folder)
        return

    # The backup's folders come with its database, so that says whose each number is.
    with files.looking_at(unpacked / files.NAME) as db:
        owners = {**restored.owners(), **{scope: keys[0] for scope, keys in owners_in(db).items()}}
    present.add_owners(dict(owners.items() - present.owners().items()))
    present.write_erasures(dict.fromkeys([*restored.erasures(), *present.erasures()]))
    present.add_revoked(restored.revoked() - present.revoked())
    if restored.header and not has_later_receipts:
        for _, path in present.segments():
            path.unlink()
        for _, path in restored.segments():
            shutil.copy(path, present.folder)
        present.write_header(restored.header)
