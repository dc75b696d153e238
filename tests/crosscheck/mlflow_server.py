"""Checks the reporter `mlflow` against MLflow's own server and client, and prints what a server costs a run.

Run it after `./run build`, in the environment of mlflow.yml. All servers are on the loopback interface.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EXPERIMENT = "a&b=c #%2F é"
# A class's name, say, may be any text. The second is what MLflow gets.
ODD_NAME, ODD_KEY = "../a,b//é.", "_2e./a_2cb/_2f_c3_a9."
Series = dict[str, list[tuple[int, float]]]


def bound_socket() -> socket.socket:
    """It refuses connections until it listens."""
    bound = socket.socket()
    bound.bind(("127.0.0.1", 0))
    return bound


def address_of(bound: socket.socket) -> str:
    return f"http://127.0.0.1:{bound.getsockname()[1]}"


@contextlib.contextmanager
def live_server(folder: Path) -> Iterator[str]:
    with bound_socket() as free:
        uri, port = address_of(free), free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri=sqlite:///{folder}/db", f"--artifacts-destination={folder}/artefacts"]
    with (folder / "server.txt").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True)
    try:
        deadline = time.monotonic() + 300
        while server.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), urllib.request.urlopen(uri + "/health", timeout=5):
                break
            time.sleep(0.5)
        else:
            raise SystemExit((folder / "server.txt").read_text())
        yield uri
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def train(run: Path, uri: str | None, *overrides: str) -> tuple[float, str]:
    """Trains or resumes. Returns the wall time and the warnings."""
    reporters = [{"use": "mlflow", "uri": uri, "experiment": EXPERIMENT}] if uri else []
    command = [f"{ROOT}/build/bin/graft", "train", f"{ROOT}/configs/dcgan/smoke.yaml", "--run-dir", str(run)]
    command += ["--resume", "auto", "train.threads=1", f"log.reporters={json.dumps(reporters)}", *overrides]
    start = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return time.monotonic() - start, done.stderr


def logged(run: Path) -> Series:
    series: Series = defaultdict(list)
    for text in (run / "metrics.jsonl").read_text().splitlines():
        line = json.loads(text)
        step = line.pop("step")
        for name, value in line.items():
            series[ODD_KEY if name == ODD_NAME else name].append(
                (step, float("nan" if value is None else value))
            )
    return series


def comparable(series: Series) -> dict[str, list[tuple[int, str]]]:
    """A step that is done again keeps its first timings."""
    return {
        name: sorted((step, "" if name.startswith("perf/") else repr(value)) for step, value in points)
        for name, points in series.items()
    }


def report(case: str, passed: bool) -> bool:
    print("ok  " if passed else "FAIL", case, flush=True)
    return passed


def check(folder: Path, uri: str) -> bool:
    from mlflow import MlflowClient  # Only now, since it reads the environment.

    client = MlflowClient(uri)
    run = folder / "run"
    results = []

    def job(case: str, steps: int) -> Any:
        _, warnings = train(
            run, uri, f"train.steps={steps}", "log.reporter_timeout=120s", "checkpoint.keep=9"
        )
        (found,) = client.search_runs([client.get_experiment_by_name(EXPERIMENT).experiment_id])
        series = {
            name: [(point.step, point.value) for point in client.get_metric_history(found.info.run_id, name)]
            for name in found.data.metrics
        }
        count = sum(map(len, series.values()))
        same = comparable(series) == comparable(logged(run))
        results.append(report(f"{case}: {count} values of {len(series)} metrics, each once", same))
        results.append(
            report(f"{case}: finished {warnings}", found.info.status == "FINISHED" and not warnings)
        )
        return found

    job("first job", 60)
    job("resume", 120)
    for checkpoint in (run / "checkpoints").glob("step-*"):
        if int(checkpoint.name.removeprefix("step-")) > 60:
            shutil.rmtree(checkpoint)
    found = job("resume from before the server's last step", 180)

    wanted = {"model.plugin": "dcgan", "model.latent_dim": "16", "train.steps": "60"}
    has_config = (
        wanted.items() <= found.data.params.items() and found.data.tags["changed.train.steps"] == "180"
    )
    results.append(report(f"{len(found.data.params)} parameters, and a tag for one that changed", has_config))
    copies = Path(client.download_artifacts(found.info.run_id, "", str(folder / "copies")))
    pictures = [file.relative_to(run) for file in run.glob("**/*.png")]
    same = all((copies / name).read_bytes() == (run / name).read_bytes() for name in pictures)
    results.append(report(f"{len(pictures)} pictures", same and bool(pictures)))

    client.delete_run(found.info.run_id)
    history = (run / "metrics.jsonl").read_text()
    (run / "metrics.jsonl").write_text(history.replace("{", f"{{{json.dumps(ODD_NAME)}:null,", 1))
    job("resume after the server's run was deleted, with an odd name and a NaN", 210)
    return all(results)


def measure(folder: Path, uri: str, steps: int, rounds: int) -> None:
    with bound_socket() as dead, bound_socket() as stalled:
        stalled.listen(64)
        servers = {"none": None, "live": uri, "dead": address_of(dead), "stalled": address_of(stalled)}
        walls, step_times = defaultdict(list), defaultdict(list)
        for index in range(rounds):
            for name, address in servers.items():
                run = folder / f"{name}-{index}"
                rarely = [f"{section}.every={steps}" for section in ("eval", "sample", "checkpoint")]
                wall, _ = train(run, address, f"train.steps={steps}", *rarely)
                walls[name].append(wall)
                # From the first validation to the last checkpoint, so with all that lies between the steps.
                start = (run / "validation/step-00000000/grid.png").stat().st_mtime
                end = (run / f"checkpoints/step-{steps:08}").stat().st_mtime
                step_times[name].append((end - start) / steps)
    print(f"{steps} steps, medians of {rounds} rounds; the ratios are to no reporter")
    for name in servers:
        wall, step = statistics.median(walls[name]), statistics.median(step_times[name])
        print(
            f"{name:8} wall {wall:6.2f} s, x{wall / statistics.median(walls['none']):.2f}",
            f"  step {1000 * step:5.2f} ms, x{step / statistics.median(step_times['none']):.2f}",
            f"({1000 * min(step_times[name]):.2f} to {1000 * max(step_times[name]):.2f} ms)",
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1500, help="of each timed run")
    parser.add_argument("--rounds", type=int, default=3, help="of timed runs; 0 for none")
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        del os.environ[name]
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true",
        DO_NOT_TRACK="true",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
        no_proxy="127.0.0.1",
    )
    with tempfile.TemporaryDirectory() as name, live_server(Path(name)) as uri:
        os.environ["MLFLOW_TRACKING_URI"] = uri  # The client looks there for the artefacts.
        passed = check(Path(name), uri)
        if arguments.rounds > 0:
            measure(Path(name), uri, arguments.steps, arguments.rounds)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
