"""Turns a case's times and scores into results, by the definitions in docs/quality.md."""

from statistics import mean, median
from typing import Any

from .cases import SIDES, Case

Result = dict[str, Any]


def curves(runs: list[dict[str, Any]], averaged: bool) -> dict[str, list[list[float]]]:
    """By snapshot, each seed's seconds and score. The averaged weights are a run's only snapshot."""

    def by_snapshot(kind: str) -> list[list[float]]:
        seeds = [[run[kind]["average"]] if averaged else run[kind]["snapshots"] for run in runs]
        return [list(each) for each in zip(*seeds, strict=True)]

    return {"seconds": by_snapshot("times"), "scores": by_snapshot("scores")}


def compare(case: Case, figures: dict[str, Any], averaged: bool) -> Result:
    sign = 1 if case.is_accuracy else -1
    sides: dict[str, dict[str, Any]] = {side: dict(curves(figures[side], averaged)) for side in SIDES}
    ranked = sorted(sides["pytorch"]["scores"][-1], reverse=not case.is_accuracy)
    worst, best = ranked[0], ranked[-1]

    def reaches(scores: list[float]) -> bool:
        return bool(sign * (mean(scores) - worst) >= 0)

    for side, each in sides.items():
        snapshots = zip(each["seconds"], each["scores"], strict=True)
        each["seconds_to_target"] = next((times for times, scores in snapshots if reaches(scores)), None)
        each["final_scores"] = each["scores"][-1]
        each["whole_seconds"] = [run["times"]["whole"] for run in figures[side]]
        each["steps"] = figures[side][0]["times"]["steps"][-len(each["scores"]) :]

    ours, theirs = (sides[side]["seconds_to_target"] for side in ("graft", "pytorch"))
    final = sides["graft"]["final_scores"]
    is_better = sign * (mean(final) - best) > 0
    return {
        "case": case.name,
        "averaged": averaged,
        "title": case.title + (", averaged" if averaged else ""),
        "score": case.score,
        "higher_is_better": case.is_accuracy,
        "untrained": figures["untrained"],
        "target": worst,
        "verdict": "better" if is_better else "within" if reaches(final) else "worse",
        "speedup": median(theirs) / median(ours) if ours else None,
        "has_learnt": all(sign * (worst - score) > 0 for score in figures["untrained"]),
        "export_seconds": figures["export_seconds"],
        **sides,
    }


def summarise(case: Case, figures: dict[str, Any]) -> list[Result]:
    """One result, and a second for the averaged weights if the recipe makes them."""
    averages = "average" in figures["graft"][0]["times"]
    return [compare(case, figures, averaged) for averaged in ([False, True] if averages else [False])]
