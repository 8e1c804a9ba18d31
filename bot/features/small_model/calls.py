"""Makes the calls for a message. The model chooses each tool, and every argument is in the sender's words."""

import re
import time
from dataclasses import dataclass

from agent.confirming import UNSPACED
from agent.tools.base import Arguments
from bot.features.small_model import sums
from bot.features.small_model.head import TOOLS, Judgement
from bot.features.small_model.known import Known
from bot.features.small_model.model import Model
from bot.features.small_model.spans import EDGES, GENEROUS, Spans
from scheduler import phrases
from scheduler.zones import ScheduleError

Call = tuple[str, Arguments]
SURE = 0.5  # the least probability at which something is changed or sent
SURE_OF_PART = 0.75
MAY_BE_SEVERAL = 0.08
JOINTS_TRIED = 3
READS = ("show_list", "list_reminders", "calculate")
REMOVALS = ("remove_from_list", "cancel_reminder", "forget_fact")
FILE_NAME = re.compile(rf"[^\W{UNSPACED}](?:[^\W{UNSPACED}]|-)*\.[A-Za-z][A-Za-z\d]{{1,4}}(?![A-Za-z\d])")
UNSPACED_FILE_NAME = re.compile(r"(?<!\S)[\w-]+\.[A-Za-z]{2,4}(?![A-Za-z])")


@dataclass
class Caller:
    model: Model
    known: Known
    has_document: bool

    async def calls(self, judgement: Judgement) -> list[Call]:
        """Empty if the message asks for no action, or leaves doubt about it."""
        if judgement.actions["several"] >= MAY_BE_SEVERAL and (several := await self._of_parts(judgement)):
            return several
        return await self._one(judgement, SURE)

    async def _one(self, judgement: Judgement, sure: float) -> list[Call]:
        tool = await self._tool(judgement, sure)
        arguments = await self._arguments(tool, Spans(judgement, tool)) if tool else None
        return [] if arguments is None else [(tool, arguments)]

    async def _of_parts(self, judgement: Judgement) -> list[Call]:
        """Each part must be a whole request by itself."""
        for halves in Spans(judgement, "several").halves(JOINTS_TRIED):
            found: list[Call] = []
            for half in halves:
                if not (part := await self.model.judge(half)):
                    break
                is_several = part.actions["several"] >= SURE
                calls = await (self._of_parts(part) if is_several else self._one(part, SURE_OF_PART))
                if not calls or (calls[0][0] == "set_reminder" and not phrases.has_time(half)):
                    break
                found += calls
            else:
                return found
        return []

    async def _tool(self, judgement: Judgement, sure: float) -> str:
        chances = dict(judgement.actions)
        if chances["several"] < SURE:  # it could not be parted, so it is one of the others
            rest = 1 - chances.pop("several")
            chances = {action: chance / rest for action, chance in chances.items()}
        # "Drop the library one" may mean an item, a reminder or a fact: whichever there is.
        if judgement.action in REMOVALS:
            holding = await self.known.holding(Spans(judgement, judgement.action).best("text", GENEROUS))
            if holding:
                likeliest = max(holding, key=chances.__getitem__)
                if chances[likeliest] >= chances[judgement.action] / 20:
                    chances[likeliest] = sum(chances[tool] for tool in REMOVALS)
        tool = max(chances, key=chances.__getitem__)
        if tool in READS:  # these do no harm, unless they take the place of an answer about the document
            sure = SURE_OF_PART if self.has_document or sure > SURE else 0
        return tool if tool in TOOLS and chances[tool] >= sure else ""

    async def _arguments(self, tool: str, spans: Spans) -> Arguments | None:
        said = spans.said
        text = spans.best("text", GENEROUS)
        file = FILE_NAME.search(said) or UNSPACED_FILE_NAME.search(said)
        match tool:
            case "set_reminder":
                to = await self.known.name_in(said.partition(text)[0] if text else said) or spans.best("to")
                return {"text": _without_time(text, said) or said, "when": said.replace(to, "", 1), "to": to}
            case "change_reminder":
                return {"reminder": spans.best("text"), "when": said}
            case "cancel_reminder" | "finish_reminder":
                return {"reminder": spans.best("text")}
            case "list_reminders":
                return {}
            case "add_to_list" | "remove_from_list" if items := spans.items():
                return {"items": items, "list": spans.best("list")}
            case "show_list":
                return {"list": spans.best("list")}
            case "remember_fact" | "forget_fact" | "share_fact" if text:
                return {"fact": text}
            case "send_message" if text and (to := await self._recipient(spans, text)):
                return {"text": text.removeprefix(f"{to} "), "to": to}
            case "calculate" if expression := await sums.expression(self.model, said):
                return {"expression": expression}
            case "write_file" if file and text:
                return {"path": file[0], "content": text.rpartition(file[0])[2].strip(EDGES) or text}
            case "send_file" if file:
                return {"path": file[0]}
        return None

    async def _recipient(self, spans: Spans, text: str) -> str:
        marked, around = spans.best("to", GENEROUS), spans.said.replace(text, " ")
        return await self.known.name_in(marked) or await self.known.name_in(around) or marked


def _without_time(text: str, said: str) -> str:
    """The grammar knows better than the model where the time ends."""
    try:
        rest = phrases.find(said, "UTC", time.time()).rest
    except ScheduleError:
        return text
    kept = [word.strip(EDGES) in rest for word in text.split()]
    if True not in kept:
        return text if re.search(f"[{UNSPACED}]", text) else rest
    return " ".join(text.split()[kept.index(True) : len(kept) - kept[::-1].index(True)])
