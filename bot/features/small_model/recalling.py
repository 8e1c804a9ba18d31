"""Answers a question about the past by quoting. In its own words, the model would drop or invent things."""

from agent import trust
from agent.context import TurnContext
from agent.models.types import Request
from memory.search import words
from memory.search.excerpts import excerpt
from memory.search.query import Query

MOST_QUOTED = 2
MOST_LISTED = 12
LENGTH = 400  # characters of a quote
MESSAGES_SEARCHED = 200
SHARE_OF_QUESTION = 0.4  # of its words' weight, which a quote must have unless search chose it
SHARE_OF_BEST = 0.75


def quotes(context: TurnContext, usual: Request, question: str) -> list[str]:
    """Only from what the model is shown in this turn, so that the same people may read them."""
    *earlier, newest = context.view()[0][-MESSAGES_SEARCHED:]
    pinned, found = _items(usual.system), _items(newest.detail.notes)
    asked = {term: words.weight(term) for term in words.telling(words.terms(question))}
    if all(weight < 0.5 for weight in asked.values()) and not found:  # "What do you know about me?"
        return [line for line in pinned if asked.keys() & words.terms(line)] or pinned[:MOST_LISTED]

    told = [entry for entry in reversed(earlier) if entry.role == "user"]
    said = [
        text for entry in told if (text := trust.own_words(entry.text)) and not text.endswith(("?", "？"))
    ]
    saved = [*pinned, *found, *(line for entry in told for line in _items(entry.detail.notes))]
    scores = {line: sum(asked[term] for term in asked.keys() & words.terms(line)) for line in [*saved, *said]}
    least = max(SHARE_OF_QUESTION * sum(asked.values()), SHARE_OF_BEST * max(scores.values(), default=0))
    best = [line for line in sorted(scores, key=lambda line: -scores[line]) if scores[line] >= least]
    # A message that asked to save a fact says the same as the fact.
    best = [line for line in best if not any(other != line and other in line for other in best)]
    return [excerpt(line, Query(question), LENGTH) for line in (best or found)[:MOST_QUOTED]]


def _items(text: str) -> list[str]:
    return [line.removeprefix("- ") for line in text.splitlines() if line.startswith("- ")]
