"""What comes of reading a file, and why it can fail."""

from msgspec import Struct

from i18n import english

MOST_UNPACKED_MB = 200
MOST_MEMORY_MB = 1024
LONGEST_TEXT = 20_000_000  # characters, unless the file itself is as long

LOCKED = english("it needs a password; send a copy that has none")
DAMAGED = english("it is damaged, or was not saved completely")
UNKNOWN_KIND = english("it is not a page, a document, a spreadsheet, slides, a mail or text")
ARCHIVE = english("it is an archive; send the files that are in it")
DYNAMIC_FORM = english("it is a form that only Adobe's reader shows; print it to a PDF, and send that")
TOO_COMPLEX = english("it is too large or too complex to read")
UNPACKS_TOO_FAR = english("it unpacks to more than 200 MB")
TOO_MUCH_MEMORY = english("reading it takes more than 1,024 MB of memory")
TOO_MUCH_TEXT = english("its text has more than 20,000,000 characters")


class Unreadable(Exception):
    """Its argument is one of the reasons above."""


class Reading(Struct):
    text: str
    pictures: list[bytes] = []  # of pages that are scans, in the order in which the text names them
    unread_pages: list[int] = []  # scans for which there was no room among the pictures
    unread_files: list[str] = []  # attachments of a mail
