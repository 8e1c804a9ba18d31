"""Finds the words in every file of a home, the database's included, and in the files' names."""

import os
import re

from tests.privacy.oracle import WORD, words_in

IN_BYTES = re.compile(WORD.pattern.encode())
BLOCK = 1 << 15
OVERLAP = 16  # for a word that lies across two blocks


class Files:
    """All is read each time, but only the blocks that differ from the last time are searched again."""

    def __init__(self):
        self._blocks = {}  # (content, words) by (path, offset)

    def words(self, home):
        for folder, _, names in os.walk(home):
            for path in (f"{folder}/{name}" for name in names):
                yield path.removeprefix(f"{home}/"), self._in_file(path).union(words_in(path))

    def _in_file(self, path):
        found = set()
        with open(path, "rb", buffering=0) as file:
            for offset in range(0, os.fstat(file.fileno()).st_size, BLOCK):
                content = os.pread(file.fileno(), BLOCK + OVERLAP, offset)
                before, words = self._blocks.get((path, offset), (b"", ()))
                if content != before:
                    words = [word.decode() for word in set(IN_BYTES.findall(content))]
                    self._blocks[path, offset] = content, words
                found.update(words)
        return found
