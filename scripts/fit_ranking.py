"""Fits the weights in memory/search/ranking.py: python -m scripts.fit_ranking SET.json ... [--keep FOLDER]

A set is a list of histories: {"messages": [rows for `mynah import transcripts`], "questions": [{"text",
"evidence": [ids]}]}, and perhaps a "language". The cases in recall_cases.txt are always one of the sets.
Each score that is printed comes from weights that were fitted without that history.
"""

import argparse
import asyncio
import json
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from bot.config import Config
from bot.features.search.service import open_searcher
from bot.storage import open_store
from memory.chats import imports
from memory.scopes import OPERATOR, Audience
from memory.search import Searcher
from memory.search.ranking import Ranking, Signals

CASES = Path(__file__).with_name("recall_cases.txt")
FOLDS = 5
PENALTY = 0.3  # on the squares of the weights
# By judgement: no question is verbatim, and in none of the sets was the same thing asked before.
FIXED = {"verbatim": 2.0, "question": -0.3}


class Example(NamedTuple):
    set: str
    fold: int
    signals: np.ndarray  # a row for each candidate
    shares: np.ndarray  # each candidate's share of the evidence


def written_cases():
    histories = []
    for line in CASES.read_text().splitlines():
        if line == "==":
            histories.append({"messages": (messages := []), "questions": (questions := [])})
        elif line[:1].isdigit():
            day = line
        elif line.startswith("?|"):
            _, labels, text = line.split("|")
            questions.append({"text": text, "evidence": labels.split()})
        elif not line.startswith("#"):
            label, sender, text = line.split("|")
            row = {"id": label or str(len(messages)), "session": day, "time": f"{day}T12:00:00+00:00"}
            role = "assistant" if sender == "Mynah" else "user"
            messages.append(row | {"sender": sender, "text": text, "role": role})
    return histories


async def candidates(searcher, question):
    found = {}

    def record(ranking, *arguments):
        found.update(
            (ranking.message(key).source_id, row) for key, row in signals(ranking, *arguments).items()
        )
        return {}

    signals = Ranking.signals
    with patch.object(Ranking, "signals", record):
        await searcher.messages(Audience(OPERATOR), question["text"], timeout=60)
    evidence = set(question["evidence"])
    rows = np.array(list(found.values()), float).reshape(-1, len(Signals._fields))
    return rows, np.array([(one in evidence) / len(evidence) for one in found])


async def examples_of(history, home):
    """Of each question: its candidates by words alone, and with the embedder."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.toml").write_text(f"[chat]\nlanguage = {history.get('language', 'en')!r}\n")
    (file := home / "messages.jsonl").write_text("\n".join(map(json.dumps, history["messages"])))
    config = Config(home)
    with open_store(config) as store:
        imports.add(store, OPERATOR, imports.read_json_lines(file), lambda _: None)
        async with open_searcher(config, store) as searcher:
            await searcher.catch_up()
            by_words = Searcher(store, locale=history.get("language", ""))
            return [[await candidates(one, q) for q in history["questions"]] for one in (by_words, searcher)]


def fit(examples):
    """Newton's method on a softmax loss."""
    size = len(Signals._fields)
    weights = np.array([FIXED.get(name, 0.0) for name in Signals._fields])
    free = np.array([name not in FIXED for name in Signals._fields])
    for _ in range(10):
        gradient, hessian = PENALTY * weights, PENALTY * np.eye(size)
        for _, _, signals, shares in (example for example in examples if example.shares.any()):
            chances = np.exp((scores := signals @ weights) - scores.max())
            chances /= chances.sum()
            centred = signals - chances @ signals
            gradient -= shares @ centred
            hessian += shares.sum() * (centred.T * chances) @ centred
        step = np.linalg.solve(hessian[free][:, free], gradient[free])
        weights[free] -= step / max(1, np.abs(step).max() / 2)
    return weights


def report(name, examples):
    fitted = [fit([one for one in examples if one.fold != fold]) for fold in range(FOLDS)]
    print(f"{name} = Signals({', '.join(f'{round(weight, 2) + 0:g}' for weight in fit(examples))})")
    for set_name in dict.fromkeys(one.set for one in examples):
        ranked = [e.shares[np.argsort(-(e.signals @ fitted[e.fold]))] for e in examples if e.set == set_name]
        recall = (f"top {k} {np.mean([shares[:k].sum() for shares in ranked]):.1%}" for k in (1, 5, 10, 1000))
        print(f"  {set_name}, {len(ranked)} questions: {', '.join(recall)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the vectors for the next run")
    options = parser.parse_args()
    sets = {"written": written_cases()} | {path.stem: json.loads(path.read_text()) for path in options.sets}
    examples = {"BY_WORDS": [], "BY_BOTH": []}
    with tempfile.TemporaryDirectory() as scratch:
        for name, histories in sets.items():
            for number, history in enumerate(histories):
                found = asyncio.run(
                    examples_of(history, (options.keep or Path(scratch)) / f"{name}-{number}")
                )
                for kept, pairs in zip(examples.values(), found, strict=True):
                    kept += [Example(name, number % FOLDS, *pair) for pair in pairs]
    for name, kept in examples.items():
        report(name, kept)


if __name__ == "__main__":
    main()
