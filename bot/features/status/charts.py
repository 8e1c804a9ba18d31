"""The geometry of the bar charts. `parts.html` draws them as SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass
class Column:
    label: str
    tooltip: str
    heights: list[float]  # per cent of the chart's height; later series are drawn in front


@dataclass
class Chart:
    title: str
    series: list[str]
    ticks: list[str]  # from the top down
    columns: list[Column]
    empty: bool


def round_up(value: float) -> float:
    """The top of an axis, whose half is a round number too."""
    if value <= 0:
        return 1
    power: float = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * power >= value)


def bars(
    title: str, labels: Sequence[str], series: Mapping[str, Sequence[float]], write: Callable[[float], str]
) -> Chart:
    """Each series is at most as large as the one before it, as a part is of a whole."""
    largest = max(max(values) for values in series.values())
    top = round_up(largest)
    columns = [
        Column(
            label,
            f"{label}: " + ", ".join(f"{name} {write(values[n])}" for name, values in series.items()),
            [round(100 * values[n] / top, 2) for values in series.values()],
        )
        for n, label in enumerate(labels)
    ]
    return Chart(title, list(series), [write(top), write(top / 2), "0"], columns, not largest)
