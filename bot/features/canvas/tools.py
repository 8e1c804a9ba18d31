"""The canvas's tools. They are described only beside a message that may call for one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError
from bot.features.canvas.tables import canvases
from bot.gateway.chat import actor_of
from bot.gateway.sending import OutputFilter
from memory import provenance
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.canvas import service

CUE = (
    r"canvas|chart|\bgraphs?\b|\bplot\b|diagram|\btables?\b|plan(?:s|ner)?\b|timetable|timeline|itinerary"
    r"|calculator|converter|widget|visuali[sz]|interacti|interaktiv|\bquiz|tabel|tabla|tableau|gráfic"
    r"|grafik|graphique|\bplano\b|planning|rechner\b|calculadora|calculatrice|calculateur"
    r"|lienzo|canevas|quadro|холст|таблиц|график|диаграм|\bплан|калькулятор|画布|表格|图表|[线状饼形]图|计划|计算器"
    r"|キャンバス|グラフ|表[にでを]|計画|計算機"
)
MOST_LISTED = 30


@dataclass
class CanvasTools:
    _address: Callable[[TurnContext], str]  # of the canvases in the app; empty if this chat cannot open it
    _output: OutputFilter

    def all(self) -> Sequence[Tool]:
        options: dict[str, Any] = {"role": "child", "rare": True, "cue": CUE, "delegable": False}
        options["when"] = lambda context: bool(self._address(context))
        return (
            Tool(self.show_canvas, "write", resumable=True, always_named=True, **options),
            Tool(self.read_canvas, "read", **options),
        )

    async def show_canvas(self, context: TurnContext, title: str, html: str, id: int = 0) -> Result:
        """Show a chart (inline SVG), a table of over 4 columns or 10 rows, a plan, or a small tool such as a
        calculator; no skill is needed. The chat gets a link, which members open in the web app.
        html: the body, for a phone, with no network or storage. It scrolls, and has a heading, styles and a
        light or dark theme. Scripts only for interaction: the viewer must press Run scripts.
        id: to update a canvas, the last number in its link.
        """
        actor = await actor_of(context)
        filtered = await self._output.final(context.turn.address, f"{' '.join(title.split())}\n{html}")
        if not filtered:
            raise ToolError("This home's output filter does not allow that page.")
        title, _, html = filtered.partition("\n")
        saved = await context.step(service.save, actor, title, html, id, outside=context.tainted)
        link = f"[{escape_markdown(saved.title)}]({self._address(context)}/{saved.id})"
        return Result(f"📊 {link}", [saved.source], confirms=True)

    async def read_canvas(self, context: TurnContext, id: int = 0) -> Result:
        """Get a canvas's HTML. Without an id, list them."""
        actor = await actor_of(context)
        if id:
            found = await context.store.read(service.own, actor, id)
            return Result(f"{found.title}\n{found.text}", [found.source], whole=True, untrusted=found.outside)
        every = await context.store.read(service.headings, actor.audience.own)
        shown = every[:MOST_LISTED]
        lines = [f"{one.id}: {one.title}" for one in shown] or ["This chat has no canvas."]
        lines += [f"{len(every) - len(shown)} older ones are left out."] if every != shown else []
        outside = any(one.outside for one in shown)
        return Result("\n".join(lines), provenance.rows(canvases.name, shown), untrusted=outside)
