"""The results as Markdown."""

from collections.abc import Callable
from statistics import mean, median

from .cases import SIDES
from .summary import Result

VERDICTS = {"better": "better", "within": "within the spread", "worse": "**worse**"}


def with_range(values: list[float], middle: Callable[[list[float]], float], style: str) -> str:
    text = f"{middle(values):{style}}"
    return f"{text} ({min(values):{style}}–{max(values):{style}})" if len(values) > 1 else text


def score_row(result: Result) -> list[str]:
    style = ".2f" if result["higher_is_better"] else ".1f" if result["target"] >= 10 else ".3f"
    finals = [with_range(result[side]["final_scores"], mean, style) for side in SIDES]
    untrained = f"{mean(result['untrained']):{style}}"
    return [result["title"], result["score"], untrained, *finals, VERDICTS[result["verdict"]]]


def time_row(result: Result) -> list[str]:
    reached = [result[side]["seconds_to_target"] for side in SIDES]
    return [
        result["title"],
        *(with_range(seconds, median, ".1f") if seconds else "**never**" for seconds in reached),
        f"{result['speedup']:.2f}×" if result["speedup"] else "",
        *(f"{median(result[side]['whole_seconds']):.1f}" for side in SIDES),
    ]


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def tables(results: list[Result]) -> str:
    scores = ["Case", "Score", "Untrained", "PyTorch", "graft", "graft is"]
    times = ["Case", "PyTorch, s to the target", "graft, s", "Speed-up", "PyTorch, s in all", "graft, s"]
    parts = [table(scores, list(map(score_row, results))), table(times, list(map(time_row, results)))]
    for result in results:
        if seconds := result["export_seconds"]:
            parts.append(f"{result['title']}: exporting the model for graft took {seconds:.1f} s more, once.")
        if not result["has_learnt"]:
            parts.append(f"{result['title']}: untrained weights score as well, so this result shows nothing.")
    return "\n\n".join(parts)
