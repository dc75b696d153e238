"""The results as an SVG picture, with a panel of score against time for each case."""

import math
from collections.abc import Callable
from statistics import mean, median

from .cases import LABELS, SIDES
from .summary import Result

COLOURS = {"pytorch": "#d9622b", "graft": "#1f6fb4"}
COLUMNS = 3
WIDTH, HEIGHT, LEGEND = 310, 240, 36  # Of a panel, and above the first row.
LEFT, RIGHT, TOP, BOTTOM = 48, WIDTH - 14, 44, HEIGHT - 42


def text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{words}</text>'


def line(points: list[tuple[float, float]], colour: str, width: float, opacity: float = 1) -> str:
    places = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    stroke = f'stroke="{colour}" stroke-width="{width}" opacity="{opacity}"'
    return f'<polyline points="{places}" fill="none" {stroke}/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4.5" fill="{colour}" stroke="white"/>'


def diamond(x: float, y: float, colour: str) -> str:
    return (
        f'<path d="M{x:.1f},{y - 5:.1f}l5,5 -5,5 -5,-5z" fill="white" stroke="{colour}" stroke-width="1.5"/>'
    )


def band(left: float, right: float, top: float, bottom: float) -> str:
    size = f'width="{right - left}" height="{max(bottom - top, 1):.1f}"'
    return f'<rect x="{left}" y="{top:.1f}" {size} fill="{COLOURS["pytorch"]}" opacity="0.18"/>'


def round_values(low: float, high: float, logarithmic: bool) -> list[float]:
    """About five, between the two."""
    if logarithmic:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        values = [factor * 10.0**power for power in powers for factor in (1, 2, 5)]
    else:
        unit = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 6)
        values = [step * i for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [value for value in values if low <= value <= high]


class Axis:
    """It is logarithmic if its values are positive and far apart."""

    def __init__(self, values: list[float], start: float, end: float) -> None:
        low, high = min(values), max(values)
        if low == high:
            low, high = low - 1, high + 1
        logarithmic = low > 0 and high > 8 * low
        self.scale: Callable[[float], float] = math.log if logarithmic else float
        self.ticks = round_values(low, high, logarithmic)
        self.low, self.start = self.scale(low), start
        self.stretch = (end - start) / (self.scale(high) - self.low)

    def __call__(self, value: float) -> float:
        return self.start + self.stretch * (self.scale(value) - self.low)


def panel(results: list[Result]) -> list[str]:
    """A case's result, and that of its averaged weights if it has them."""

    def every(key: str) -> list[float]:
        return [value for each in results for side in SIDES for seeds in each[side][key] for value in seeds]

    result = results[0]
    x, y = Axis([0, *every("seconds")], LEFT, RIGHT - 6), Axis(every("scores"), BOTTOM - 6, TOP + 6)
    direction = "higher" if result["higher_is_better"] else "lower"
    parts = [
        text(LEFT, 18, result["title"], "start", 'font-weight="bold" font-size="13"'),
        text(LEFT, 34, f"{result['score']}; {direction} is better", "start"),
        text((LEFT + RIGHT) / 2, BOTTOM + 31, "Seconds from launch"),
        line([(LEFT, TOP), (LEFT, BOTTOM), (RIGHT, BOTTOM)], "#888", 1),
    ]
    parts += [text(x(tick), BOTTOM + 15, f"{tick:g}") for tick in x.ticks]
    for tick in y.ticks:
        parts += [line([(LEFT, y(tick)), (RIGHT, y(tick))], "#888", 1, 0.15)]
        parts += [text(LEFT - 5, y(tick) + 4, f"{tick:g}", "end")]
    spread = [y(score) for score in result["pytorch"]["final_scores"]]
    parts.append(band(LEFT, RIGHT, min(spread), max(spread)))
    for side in SIDES:
        colour, snapshots = (
            COLOURS[side],
            list(zip(result[side]["seconds"], result[side]["scores"], strict=True)),
        )
        for seed in range(len(spread)):
            parts.append(
                line([(x(times[seed]), y(scores[seed])) for times, scores in snapshots], colour, 1, 0.3)
            )
        middles = [(x(median(times)), y(mean(scores))) for times, scores in snapshots]
        parts.append(line(middles, colour, 2))
        if reached := result[side]["seconds_to_target"]:
            place: tuple[float, float] = middles[result[side]["seconds"].index(reached)]
            parts.append(dot(*place, colour))
        for averaged in (each[side] for each in results[1:]):
            parts.append(
                diamond(x(median(averaged["seconds"][0])), y(mean(averaged["final_scores"])), colour)
            )
    return parts


def legend() -> list[str]:
    entries = [(line([(0, 0), (20, 0)], COLOURS[side], 2), LABELS[side]) for side in SIDES]
    entries += [
        (band(0, 20, -5, 5), "PyTorch's final scores"),
        (dot(14, 0, "#555"), "Target reached"),
        (diamond(14, 0, "#555"), "Averaged weights"),
    ]
    parts, left = [], LEFT
    for mark, label in entries:
        parts.append(f'<g transform="translate({left},18)">{mark}{text(26, 4, label, "start")}</g>')
        left += 50 + 6 * len(label)
    return parts


def plot(results: list[Result]) -> str:
    cases = list(dict.fromkeys(result["case"] for result in results))
    width, height = COLUMNS * WIDTH, LEGEND + math.ceil(len(cases) / COLUMNS) * HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        *legend(),
    ]
    for i, case in enumerate(cases):
        row, column = divmod(i, COLUMNS)
        parts.append(f'<g transform="translate({column * WIDTH},{LEGEND + row * HEIGHT})">')
        parts += [*panel([result for result in results if result["case"] == case]), "</g>"]
    return "\n".join([*parts, "</svg>"])
