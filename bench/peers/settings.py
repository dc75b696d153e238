"""What a section of `optim` means for one weight, and for one step."""

import math
from fnmatch import fnmatchcase

from .base import Config


def decay_of(settings: Config, name: str, rank: int) -> float:
    groups = [
        group
        for group in settings.get("groups", {}).values()
        if rank <= group.get("max_rank", math.inf)
        and any(fnmatchcase(name, pattern) for pattern in group.get("match") or ["*"])
    ]
    return float([settings, *groups][-1].get("weight_decay", 0))


def rate_at(settings: Config, step: int, length: int) -> float:
    """Steps count from 1, and the schedule's lengths are in steps."""
    schedule, peak = settings.get("schedule", {"use": "constant"}), float(settings["lr"])
    warmup = int(schedule.get("warmup", 0))
    if schedule["use"] == "cyclic_warmup":
        if (cycle := int(schedule.get("cycle", 0))) and step > (first := int(schedule["first_cycle"])):
            step = warmup + (step - first - 1) % cycle
        return peak * (min(step, warmup) / max(step, warmup))
    if step <= warmup:
        return peak * ((step - 1) / warmup)
    done = (step - 1 - warmup) / (length - warmup)
    left = {"constant": 1.0, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
    floor = float(schedule.get("floor", 0))
    return floor + (peak - floor) * left[schedule["use"]]
