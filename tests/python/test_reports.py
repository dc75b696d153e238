"""graft's reports, read by the programs that they are for. `./run test` builds what this needs."""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.internal.datastore import DataStore

ROOT = Path(__file__).resolve().parents[2]
CLASSIFIER = [ROOT / "tests/plugins/classifier.yaml", "sample.every=4", "eval.every=4", "checkpoint.every=4"]


def train_command(run, *arguments):
    plugins = ["--plugin-path", ROOT / "build/tests/plugins/good"]
    return [ROOT / "build/bin/graft", "train", *arguments, *plugins, "--run-dir", run, "--resume", "auto"]


def train(run, *arguments):
    subprocess.run(train_command(run, *arguments), check=True)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_tensorboard_reads_every_kind_and_each_step_once(tmp_path):
    train(tmp_path, *CLASSIFIER, "train.steps=6")
    (tmp_path / "checkpoints/step-00000006").rename(tmp_path / "lost")
    train(tmp_path, *CLASSIFIER, "train.steps=8")
    events = EventAccumulator(str(tmp_path / "tensorboard"), size_guidance={"histograms": 0}).Reload()

    logged = [line["loss/class"] for line in read_lines(tmp_path / "metrics.jsonl")[1:]]
    assert [event.step for event in events.Scalars("loss/class")] == list(range(1, 9))
    assert [event.value for event in events.Scalars("loss/class")] == pytest.approx(logged)
    means = [sum(logged[:4]) / 4, sum(logged[4:]) / 4]
    assert [event.value for event in events.Scalars("epoch/loss/class")] == pytest.approx(means)
    assert [line["loss/class"] for line in read_lines(tmp_path / "epochs.jsonl")] == pytest.approx(means)

    picture = events.Images("sample/input")[-1]
    assert (
        Image.open(io.BytesIO(picture.encoded_image_string)).size
        == (picture.width, picture.height)
        == (22, 22)
    )
    sound = events.Audio("sample/tone/0")[-1]
    assert (sound.sample_rate, sound.length_frames, sound.encoded_audio_string[:4]) == (8000, 800, b"RIFF")
    assert events.Tensors("sample/note")[-1].tensor_proto.string_val == [b"step 8"]
    histogram = events.Histograms("grad/model.head.weight")[-1].histogram_value
    assert histogram.num == sum(histogram.bucket) == 160
    assert histogram.min < 0 < histogram.max == histogram.bucket_limit[-1]


def test_the_animation_shows_the_grids(tmp_path):
    train(tmp_path, ROOT / "configs/dcgan/smoke.yaml")
    animation = Image.open(tmp_path / "samples/grid.gif")
    assert animation.n_frames == 3
    animation.seek(2)
    last = Image.open(tmp_path / "samples/grid-step-00000060.png").tobytes()
    errors = [abs(a - b) for a, b in zip(animation.convert("RGB").tobytes(), last, strict=True)]
    assert sum(errors) / len(errors) < 4


def wandb_records(run):
    for path in sorted(run.glob("wandb/offline-run-*/*.wandb")):
        store = DataStore()
        store.open_for_scan(str(path))
        while (data := store.scan_data()) is not None:
            yield Record.FromString(data)


def test_wandb_follows_one_run_live_and_across_a_resume(tmp_path):
    run = tmp_path / "run"
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(tmp_path)}
    follow = [sys.executable, ROOT / "scripts/follow_wandb.py", run, "--interval", "0.1"]
    with subprocess.Popen(train_command(run, *CLASSIFIER, "sample.seconds=2", "train.steps=1e6")) as trainer:
        follower = subprocess.Popen(follow, env=os.environ | offline)
        try:
            deadline = time.monotonic() + 120
            place = run / "wandb.json"
            while not place.exists() or json.loads(place.read_text())["step"] < 1:
                assert time.monotonic() < deadline and follower.poll() is None
                time.sleep(0.1)
        finally:
            trainer.terminate()
            assert follower.wait(60) == 0
    steps = json.loads((run / "status.json").read_text())["step"] + 4
    train(run, *CLASSIFIER, f"train.steps={steps}")
    subprocess.run(follow, env=os.environ | offline, check=True)

    records = list(wandb_records(run))
    assert len({record.run.run_id for record in records if record.HasField("run")}) == 1
    rows = [
        {item.key or item.nested_key[0]: item.value_json for item in record.history.item}
        for record in records
        if record.HasField("history")
    ]
    assert [int(row["step"]) for row in rows if "loss/class" in row] == list(range(1, steps + 1))
    pictures = sorted((run / "samples").glob("input-*.png"))
    assert sum("sample/input" in row and "sample/tone" in row for row in rows) == len(pictures) > 0
    configs = [item.value_json for record in records for item in record.config.update if item.key == "train"]
    assert json.loads(configs[-1])["steps"] == steps
