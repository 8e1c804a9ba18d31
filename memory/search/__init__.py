"""Search over transcripts, facts and skills, by words and by meaning."""

from memory.search.embedding import RECALL_TIMEOUT
from memory.search.hits import Hit, Message
from memory.search.query import Filter
from memory.search.related import RELEVANT, SIMILAR
from memory.search.searcher import Searcher

__all__ = ["RECALL_TIMEOUT", "RELEVANT", "SIMILAR", "Filter", "Hit", "Message", "Searcher"]
