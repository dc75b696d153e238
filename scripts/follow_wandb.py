#!/usr/bin/env python3
"""Follows a graft run folder and logs its config, scalars, images and audio to one W&B run.

Start it beside the trainer, or after it. It ends when the run has finished, stopped or failed; start
it again after a resume, or pass --forever. It keeps its place in RUN/wandb.json.
"""

import argparse
import json
import re
import time
import uuid
from pathlib import Path
from typing import Any

import wandb
import yaml

SAMPLE = re.compile(r"(?P<name>[^.].*)-step-(?P<step>\d+)(?P<part>-\d+)?\.(?P<kind>png|wav)")


def read_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


class Follower:
    def __init__(self, folder: Path, project: str, entity: str | None) -> None:
        self.folder = folder
        self.place_file = folder / "wandb.json"
        self.place = read_json(self.place_file) or {"id": uuid.uuid4().hex, "step": -1, "sample_step": -1}
        self.run = wandb.init(
            project=project, entity=entity, name=folder.name, id=self.place["id"], resume="allow", dir=folder
        )
        # W&B's own counter cannot go back, and samples arrive apart from their step's scalars.
        self.run.define_metric("*", step_metric="step")
        self.config_text = ""
        self.metrics_offset = 0
        self.last_line = b""

    def new_lines(self) -> list[dict[str, Any]]:
        path = self.folder / "metrics.jsonl"
        if not path.exists():
            return []
        with path.open("rb") as file:
            file.seek(self.metrics_offset - len(self.last_line))
            if file.read(len(self.last_line)) != self.last_line:  # A resume has cut the file back.
                self.metrics_offset, self.last_line = file.seek(0), b""
            whole = [line for line in file if line.endswith(b"\n")]
        if whole:
            self.metrics_offset += sum(map(len, whole))
            self.last_line = whole[-1]
        return [line for line in map(json.loads, whole) if line["step"] > self.place["step"]]

    def new_samples(self, up_to: int) -> list[dict[str, Any]]:
        by_step: dict[int, dict[str, Any]] = {}
        for path in (self.folder / "samples").glob("*"):
            match = SAMPLE.fullmatch(path.name)
            if match and self.place["sample_step"] < int(match["step"]) <= up_to:
                media = wandb.Image if match["kind"] == "png" else wandb.Audio
                entry = by_step.setdefault(int(match["step"]), {"step": int(match["step"])})
                entry[f"sample/{match['name']}{match['part'] or ''}"] = media(str(path))
        return [by_step[step] for step in sorted(by_step)]

    def catch_up(self) -> bool:
        """Logs what is new, and returns whether the trainer has ended."""
        status = read_json(self.folder / "status.json")
        text = (self.folder / "config.yaml").read_text(encoding="utf-8")
        if text != self.config_text:
            config: Any = self.run.config  # Its update() has no type annotations.
            config.update(yaml.safe_load(text), allow_val_change=True)
            self.config_text = text
        for line in self.new_lines():
            self.run.log(line)
            self.place["step"] = line["step"]
        # The samples of the step that the trainer is at may not all be there yet.
        finished = status.get("state") == "finished"
        for entry in self.new_samples(status.get("step", 0) - (0 if finished else 1)):
            self.run.log(entry)
            self.place["sample_step"] = entry["step"]
        partial = self.place_file.with_suffix(".partial")
        partial.write_text(json.dumps(self.place))
        partial.replace(self.place_file)
        return status.get("state") in ("finished", "stopped", "failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run folder")
    parser.add_argument("--project", default="graft")
    parser.add_argument("--entity")
    parser.add_argument("--interval", type=float, default=5, help="seconds between looks")
    parser.add_argument("--forever", action="store_true", help="wait for resumes, until Ctrl-C")
    args = parser.parse_args()

    if not (args.run / "config.yaml").exists():
        print(f"waiting for a run to begin in {args.run}", flush=True)
    while not (args.run / "config.yaml").exists():
        time.sleep(args.interval)
    follower = Follower(args.run.resolve(), args.project, args.entity)
    with follower.run:
        while not follower.catch_up() or args.forever:
            time.sleep(args.interval)


if __name__ == "__main__":
    main()
