"""Draws the usage report's bar chart. Its labels are digits, so it needs no font for each language."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

WIDTH, ROW, MARGIN = 960, 64, 24
BARS_FROM, LONGEST_BAR = 210, 520
INK, BAR = "#1f2933", "#2f7d6d"


def draw(by_day: Mapping[date, int], path: Path) -> None:
    picture = Image.new("RGB", (WIDTH, ROW * len(by_day) + 2 * MARGIN), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(30)
    top = max(by_day.values()) or 1
    for row, (day, value) in enumerate(by_day.items()):
        middle, end = MARGIN + ROW * row + ROW // 2, BARS_FROM + LONGEST_BAR * value // top
        pen.text((MARGIN, middle), day.isoformat(), INK, font, anchor="lm")
        pen.rectangle((BARS_FROM, middle - 20, end, middle + 20), BAR)
        pen.text((end + 14, middle), f"{value:,}".replace(",", " "), INK, font, anchor="lm")
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, "PNG")
