"""graft.open, graft.train and graft.Run, against build/ or else $GRAFT_HOME."""

import gc
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "python"))

import graft  # noqa: E402
from graft import installation  # noqa: E402

HOME = Path(os.environ.get("GRAFT_HOME", ROOT / "build")).absolute()
CLASSIFIER = ROOT / "configs/exported/smoke.yaml"
GAN = ROOT / "configs/dcgan/smoke.yaml"
SHORT = {"train": {"steps": 4, "threads": 1}, "log.every": 1, "eval.every": 2}
ENDLESS = {"train": {"steps": 10**6, "threads": 1}, "checkpoint.every": 0, "sample.every": 0}
PICTURES = numpy.random.default_rng(0).integers(0, 256, (37, 20, 24, 3), numpy.uint8)


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAFT_HOME", str(HOME))
        patch.setenv("PYTHONPATH", str(ROOT / "python"))
        yield


@pytest.fixture(autouse=True)
def ctrl_c():
    """A shell's background job starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def run(environment, tmp_path_factory):
    return graft.train(CLASSIFIER, SHORT, run_dir=tmp_path_factory.mktemp("classifier"))


@pytest.fixture(scope="module")
def model(run):
    with graft.open(run) as opened:
        yield opened


@pytest.fixture(scope="module")
def gan(environment, tmp_path_factory):
    return graft.train(GAN, SHORT, run_dir=tmp_path_factory.mktemp("gan"))


def python(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def output_of(code, *arguments):
    process = python(code, *arguments)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return output


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def child_of(model):
    return model._process._child.pid


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def checkpoints(folder):
    return sorted(path.name for path in Path(folder).glob("checkpoints/step-????????"))


def assert_same(outputs, expected):
    assert list(outputs) == list(expected)
    for name, array in expected.items():
        assert_array_equal(outputs[name], array, strict=True)


def predicted_by_command(run, folder):
    out = folder.with_suffix(".jsonl")
    subprocess.run([HOME / "bin/graft", "predict", run, "--input", folder, "--out", out], check=True)
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    return [row["label"] for row in rows], numpy.float32([[*row["probabilities"].values()] for row in rows])


def test_predictions_are_those_of_the_command(run, model, tmp_path):
    (tmp_path / "in").mkdir()
    for number, pixels in enumerate(PICTURES):
        Image.fromarray(pixels).save(tmp_path / f"in/{number:02}.png")
    labels, probabilities = predicted_by_command(run, tmp_path / "in")
    outputs = model.predict(PICTURES)
    assert [model.classes[label] for label in outputs["label"]] == labels
    assert_array_equal(outputs["probabilities"], probabilities, strict=True)
    assert len(numpy.unique(probabilities, axis=0)) == 37


def test_pil_pictures_are_read_as_their_files_are(run, model, tmp_path):
    (tmp_path / "in").mkdir()
    for number, mode in enumerate(["RGB", "RGBA", "L", "LA", "P", "1"]):
        Image.fromarray(PICTURES[number, number:]).convert(mode).save(tmp_path / f"in/{number}.png")
    Image.fromarray(PICTURES[6, :, :, 0].astype(numpy.uint16) * 251).save(tmp_path / "in/6.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(PICTURES[7]).save(tmp_path / "in/7.png", exif=turned)
    pictures = [Image.open(path) for path in sorted((tmp_path / "in").iterdir())]
    expected = predicted_by_command(run, tmp_path / "in")[1]
    assert model.predict(pictures)["probabilities"] == pytest.approx(expected, abs=1e-6)
    assert model.predict(pictures[0])["probabilities"] == pytest.approx(expected[:1], abs=1e-6)


def test_every_form_of_an_array_gives_the_same(model):
    floats = numpy.random.default_rng(1).normal(size=(18, 3, 16, 16)).astype(numpy.float32)

    class HasArray:
        def __array__(self, dtype=None, copy=None):
            return floats

    class HasDLPack:
        __dlpack__ = floats.__dlpack__
        __dlpack_device__ = floats.__dlpack_device__

    expected = model.predict(floats)
    reversed_view = floats[::-1].copy()[::-1]
    layouts = [numpy.asfortranarray(floats), reversed_view, floats.astype(">f4"), floats.astype(float)]
    for form in [*layouts, floats.tolist(), list(floats), HasArray(), HasDLPack(), {"image": floats}]:
        assert_same(model.predict(form), expected)
    assert_same(model.predict(image=floats), expected)


@pytest.mark.parametrize(
    ("overrides", "sizes"),
    [(None, [16, 16, 5]), ("eval.batch_size=30", [30, 7]), ("train.micro_batch_size=8", [8, 8, 8, 8, 5])],
)
def test_large_inputs_go_in_batches(run, overrides, sizes, monkeypatch):
    seen = []
    convert = graft.model.raw_fields
    monkeypatch.setattr(graft.model, "raw_fields", lambda b: seen.append(len(b[None])) or convert(b))
    with graft.open(run, overrides) as model:
        assert model.predict(PICTURES)["label"].shape == (37,)
    assert seen == sizes


def test_the_model_describes_itself(model):
    assert (model.name, model.step, model.config["train"]["steps"]) == ("exported", 4, 4)
    assert (model.data["shape.image"], len(model.classes)) == ([3, 16, 16], 10)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (None, "at least one field"),
        (3, "a row for each sample"),
        (PICTURES[:0], "a row for each sample"),
        (PICTURES[0], "also when N is 1"),
        (["cat.png"], "open files first"),
        ([[1], [1, 2]], "is no array"),
        (Image.new("F", (4, 4)), "mode F"),
        ({"imgae": PICTURES}, "Did you mean 'image'"),
        ({"image": PICTURES, "label": [1]}, "'image' has 37, the field 'label' has 1"),
        (numpy.zeros((2, 5, 16, 16)), r"a sample of the model's data is \[3, 16, 16\]"),
    ],
)
def test_bad_input_is_named_and_the_model_goes_on(model, inputs, message):
    with pytest.raises(graft.InputError, match=message):
        model.predict(inputs)
    assert model.predict(PICTURES[:1])["label"].shape == (1,)


def test_a_bad_run_is_named(run, tmp_path):
    with pytest.raises(graft.InputError, match="absent"):
        graft.open(tmp_path / "absent")
    with pytest.raises(graft.InputError, match="NUL"):
        graft.open(f"{run}\0more")


def test_samples_follow_from_their_numbers(gan, tmp_path):
    subprocess.run([HOME / "bin/graft", "sample", gan, "--out", tmp_path, "--separate", "sample.count=5"])
    files = numpy.stack([Image.open(path) for path in sorted(tmp_path.rglob("*.png"))])
    with graft.open(gan) as model:
        grid = model.sample(5)["grid"]
        assert grid.transpose(0, 2, 3, 1) * 255 == pytest.approx(files, abs=0.501)
        assert model.sample(2, first=3)["grid"] == pytest.approx(grid[3:], abs=1e-6)
        assert not numpy.allclose(grid[:2], grid[3:], atol=1e-5)
        with pytest.raises(graft.InputError, match="no predict hook, but it can sample"):
            model.predict(PICTURES)
        with pytest.raises(graft.InputError, match="cannot make"):
            model.sample(2**64 + 1)


def test_threads_get_their_own_answers(model):
    parts = [PICTURES[start : start + 3] for start in range(24)]
    with ThreadPoolExecutor(6) as pool:
        for part, outputs in zip(parts, pool.map(model.predict, parts), strict=True):
            assert_same(outputs, model.predict(part))


def interrupt_a_call(model):
    """The child is held still meanwhile, and the request is too large for the socket's buffer."""
    os.kill(child_of(model), signal.SIGSTOP)
    threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.predict(numpy.zeros((4, 500, 500, 3), numpy.uint8))


def test_an_interrupted_call_disturbs_neither_the_next_nor_the_close(run):
    with graft.open(run) as model:
        expected = model.predict(PICTURES)
        interrupt_a_call(model)
        os.kill(child_of(model), signal.SIGCONT)
        assert_same(model.predict(PICTURES), expected)
        interrupt_a_call(model)
    assert is_gone(child_of(model))
    with pytest.raises(graft.Error, match="closed"):
        model.predict(PICTURES)


def test_a_crash_is_an_error_with_the_signal(run):
    with graft.open(run) as model:
        os.kill(child_of(model), signal.SIGKILL)
        for _ in range(2):
            with pytest.raises(graft.CrashError, match="signal 9"):
                model.predict(PICTURES)


def test_a_collected_model_ends_its_process(run):
    pid = child_of(graft.open(run))
    gc.collect()
    wait_for(lambda: is_gone(pid))


def test_a_fork_neither_uses_nor_closes_the_model(run):
    code = """
        import os, sys, graft
        model = graft.open(sys.argv[1])
        if os.fork() == 0:
            try:
                model.step
            except graft.Error as error:
                print(error)
            model.close()
            sys.exit()
        os.wait()
        print(model.step, "torch" in sys.modules, "libgraft" in open("/proc/self/maps").read())
    """
    refusal, after = output_of(code, run).splitlines()
    assert "before a fork" in refusal
    assert after == "4 False False"


def test_a_trainer_saves_when_its_caller_dies_and_a_fork_lives_on(tmp_path):
    code = """
        import os, sys, graft
        trainer = graft.open_training(sys.argv[1], run_dir=sys.argv[2])
        trainer.train_step()
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        print(trainer._process._child.pid, flush=True)
        os.kill(os.getpid(), 9)
    """
    with python(code, CLASSIFIER, tmp_path, stdin=subprocess.PIPE) as caller:
        pid = int(caller.stdout.readline())
        wait_for(lambda: is_gone(pid))
    assert checkpoints(tmp_path) == ["step-00000001"]


def test_steps_give_the_weights_of_the_command(run, tmp_path):
    with graft.open_training(CLASSIFIER, SHORT, run_dir=tmp_path) as trainer:
        while not trainer.is_over:
            trainer.train_step()
        with pytest.raises(graft.StoppedError):
            trainer.train_step()
    ours, theirs = (
        {file.name: file.read_bytes() for file in folder.glob("checkpoints/step-00000004/*.safetensors")}
        for folder in (tmp_path, run.folder)
    )
    assert ours and ours == theirs


def test_a_trainer_learns_the_callers_batches(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "graft")
    with graft.open_training(CLASSIFIER, ENDLESS, run_dir="run") as trainer:
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
        image = numpy.random.default_rng(2).normal(size=(trainer.batch_size, 3, 16, 16))
        trainer.set({"optim.model.lr": 0.02})
        steps = [trainer.train_step(image=image, label=numpy.full(16, 7, numpy.uint16)) for _ in range(30)]
        loss = next(name for name in steps[0] if name.startswith("loss/"))
        assert steps[-1][loss] < steps[0][loss] / 2
        assert set(trainer.predict(image)["label"]) == {7}
        with pytest.raises(graft.InputError, match="lacks the field 'label'"):
            trainer.train_step(image=image)
        trainer.save()
        assert checkpoints(tmp_path / "run") == ["step-00000030"]
    assert trainer.run.folder == tmp_path / "run"
    assert trainer.run.metrics()["lr/model"][-1] == pytest.approx(0.02)
    assert any(message.startswith("step 30/") for message in caplog.messages)


def test_train_shows_its_output_and_finds_its_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("--my é.yaml").write_text(f"extends: {GAN}")
    run = graft.train("--my é.yaml", ["train.steps=1"])
    assert [run.folder] == list(tmp_path.glob("runs/*"))
    assert "finished step 1" in capsys.readouterr().out
    assert graft.train(run, {"train.steps": numpy.int64(2)}, resume=1, quiet=True).folder == run.folder
    assert graft.train(run, resume="auto", quiet=True).folder == run.folder
    assert capsys.readouterr().out == ""
    assert checkpoints(run)[-1] == "step-00000002"


@pytest.mark.parametrize(
    "text", ["null", "~", "[a, b]", "{a: b} # c", "--help", "'\"\\ \U0001f600\x85", "a=b"]
)
def test_the_values_of_a_mapping_stay_data(text):
    with pytest.raises(graft.InputError, match="train.steps") as caught:
        graft.train(GAN, {"train": {"steps": text}})
    assert text.replace("\x85", "\\u0085") in str(caught.value)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.stepz": 1}, "^the command line: unknown key 'train.stepz'"),
        ({"--run-dir": "x"}, "unknown key '--run-dir'"),
        (["--archive"], "is not an override"),
        ({"seed=1": 2}, "is not a config key"),
        ({"seed": {1, 2}}, "seed: a config cannot hold a set"),
    ],
)
def test_bad_overrides_are_named(overrides, message):
    with pytest.raises(graft.InputError, match=message):
        graft.train(GAN, overrides)


@pytest.mark.parametrize(
    ("target", "number", "ending"),
    [
        ("caller", signal.SIGINT, "KeyboardInterrupt"),
        ("caller", signal.SIGKILL, None),
        ("job", signal.SIGTERM, "StoppedError"),
        ("job", signal.SIGKILL, "CrashError"),
    ],
)
def test_a_signal_ends_training(tmp_path, target, number, ending):
    code = """
        import json, signal, sys, graft
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            graft.train(sys.argv[1], json.loads(sys.argv[2]), run_dir=sys.argv[3])
        except BaseException as error:
            print(type(error).__name__)
    """
    with python(code, GAN, json.dumps(ENDLESS), tmp_path) as caller:
        next(line for line in caller.stdout if line.startswith("step 10/"))
        job = json.loads((tmp_path / "status.json").read_text())["pid"]
        os.kill(job if target == "job" else caller.pid, number)
        rest = caller.stdout.read().splitlines()
    if ending:
        assert rest[-1] == ending
        assert is_gone(job)
    wait_for(lambda: is_gone(job))
    assert len(checkpoints(tmp_path)) == (0 if ending == "CrashError" else 1)


def test_metrics_are_columns(run):
    lines = [json.loads(line) for line in (run.folder / "metrics.jsonl").read_text().splitlines()]
    metrics = run.metrics()
    assert_array_equal(metrics["step"], numpy.arange(5), strict=True)
    assert numpy.isnan(metrics["val/loss"]).tolist() == [False, True, False, True, False]
    assert set(metrics) == set().union(*lines)
    assert all(metrics[name][line["step"]] == value for line in lines for name, value in line.items())


def test_metrics_of_a_running_or_damaged_run(tmp_path):
    with pytest.raises(graft.InputError, match="is not a run"):
        graft.Run(tmp_path)
    (tmp_path / "run.json").touch()
    run = graft.Run(tmp_path)
    assert_same(run.epochs(), {"step": numpy.int64([])})
    torn = b'{"step":1,"a":null}\r\n\n{"step":2,"a":3}\n{"step":2,"b":0.5}\n{"step":3,"\xc3'
    (tmp_path / "metrics.jsonl").write_bytes(torn)
    columns = {"step": [1, 2], "a": [numpy.nan, 3], "b": [numpy.nan, 0.5]}
    assert_same(run.metrics(), {name: numpy.array(column) for name, column in columns.items()})
    (tmp_path / "metrics.jsonl").write_bytes(torn + b'\n{"step":4}\n')
    with pytest.raises(graft.InputError, match="metrics.jsonl:5"):
        run.metrics()


def test_the_installation_is_found_or_its_lack_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAFT_HOME", str(tmp_path))
    with pytest.raises(graft.InstallationError, match="GRAFT_HOME is .* no .*bin/graft"):
        graft.train(GAN)
    for part in ("bin/graft", "lib/libgraft.so.1"):
        (tmp_path / part).parent.mkdir()
        shutil.copy(GAN, tmp_path / part)
    with pytest.raises(graft.InstallationError, match="cannot load .*libgraft.so.1.*ELF"):
        graft.open(GAN)

    monkeypatch.delenv("GRAFT_HOME")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "python"))
    monkeypatch.setattr(installation, "_PACKAGE", tmp_path / "site-packages/graft")
    with pytest.raises(graft.InstallationError, match="only its Python package"):
        installation.find()
    (tmp_path / "graft").symlink_to(HOME / "bin/graft")
    assert installation.find().prefix == HOME.resolve()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert installation.find().prefix == tmp_path


def test_the_wheels_command_becomes_graft():
    assert "plugin ABI" in output_of("from graft.installation import main; main()", "--version")


def test_an_export_says_that_it_needs_pytorch():
    code = """
        import sys
        sys.modules["torch"] = None
        from graft import *
        try:
            from graft import export
        except ImportError as error:
            print(error)
    """
    assert "pip install 'torch" in output_of(code)


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
@pytest.mark.parametrize("first", ["import torch", "pass"])
def test_it_works_beside_pytorch(run, first):
    code = f"""
        {first}
        import sys, graft
        model = graft.open(sys.argv[1])
        import torch
        batch = torch.randn(3, 3, 16, 16).bfloat16()
        expected = model.predict(batch.float().numpy())["probabilities"]
        tracked = batch.float().requires_grad_()
        for form in (batch, tracked, list(tracked), tracked.to(memory_format=torch.channels_last)):
            assert (model.predict(form)["probabilities"] == expected).all()
        tracked.square().sum().backward()
        try:
            model.predict(batch.to("meta"))
        except graft.InputError as error:
            print(error)
    """
    assert "no array in main memory" in output_of(code, run)
