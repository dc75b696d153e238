"""graft.open and graft.open_training: a session of <graft/embed.h>, on NumPy's arrays."""

import json
import operator
import os
import weakref
from typing import Any, TypeVar

import numpy

from .arguments import (
    AnyPath,
    Overrides,
    PluginPath,
    Resume,
    optional_word,
    override_words,
    plugin_words,
    resume_word,
    word,
)
from .arrays import Array, batches, columns_of, from_results, one_batch, raw_fields, row_count
from .errors import InputError
from .library_process import LibraryProcess
from .runs import Run

_Self = TypeVar("_Self", bound="Model")


class Model:
    """A model with its weights, from `graft.open`. Threads may share it; their calls take turns."""

    def __init__(self, process: LibraryProcess) -> None:
        self._process = process
        self._description: dict[str, str] | None = None
        weakref.finalize(self, process.begin_closing)

    def predict(self, inputs: Any = None, /, **fields: Any) -> dict[str, Array]:
        """Returns the outputs of `graft predict`, each with a row for each sample.

        Give the model's one input, a mapping of fields, or fields by name. Each is an array, a tensor, a
        nested list, or a list of PIL pictures or of arrays, with a row for each sample. PIL pictures and
        uint8 [N, H, W, C] get the run's preprocessing; all else is taken as the loader would give it.
        Any number of rows may come at once: they go through the model in batches of `eval.batch_size`.
        """
        columns = columns_of(inputs, fields)
        if not columns:
            raise InputError("a prediction needs at least one field")
        outputs: dict[str, Array] = {}
        done = 0
        for batch in batches(columns, self._prediction_batch_size()):
            made = from_results(self._process.call("predict", raw_fields(batch)))
            if done == 0:
                total = row_count(columns)
                outputs = {name: numpy.empty((total, *a.shape[1:]), a.dtype) for name, a in made.items()}
            if _row_shapes(made) != _row_shapes(outputs):
                raise InputError(
                    f"the outputs of sample 0 are {_row_shapes(outputs)} and those of sample {done} are "
                    f"{_row_shapes(made)}, which no array can hold; predict them in separate calls"
                )
            end = done + row_count(dict(batch))
            for name, array in made.items():
                outputs[name][done:end] = array
            done = end
        return outputs

    def sample(self, count: int, first: int = 0, **fields: Any) -> dict[str, Any]:
        """Makes the samples `first` to `first + count - 1`, in one batch.

        Their draws follow from the seed and those numbers. Fields are as for `predict`: the model's input,
        or stand-ins for its draws of their names. Returns the model's artefacts: pictures as [N, C, H, W] in
        [0, 1], audio as [N, C, L] in [-1, 1], other arrays, and texts as `str`.
        """
        first, count = operator.index(first), operator.index(count)
        if max(abs(first), abs(count)) >= 2**63:
            raise InputError(f"cannot make {count} samples from number {first} on")
        batch = raw_fields(one_batch(columns_of(None, fields)))
        return from_results(self._process.call("sample", first, count, batch))

    @property
    def name(self) -> str:
        """That of the model's plugin."""
        return self._describe("model")

    @property
    def device(self) -> str:
        return self._describe("device")

    @property
    def step(self) -> int:
        """The steps that the weights have had."""
        return self._status("step")

    @property
    def config(self) -> dict[str, Any]:
        """A copy of the config in effect, with its defaults."""
        return dict(json.loads(self._describe("config")))

    @property
    def data(self) -> dict[str, Any]:
        """The description of the data: "shape.<field>", "mean", "std", "sample_rate" and so on."""
        return dict(json.loads(self._describe("data")))

    @property
    def classes(self) -> list[str]:
        """Their names in the order of the labels, if there are any."""
        return list(self.data.get("classes", []))

    def close(self) -> None:
        """Frees the model's memory. The end of a `with` block and the garbage collector do so too."""
        self._process.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _describe(self, key: str) -> str:
        self._description = description = self._description or from_results(self._process.call("describe"))
        return description[key]

    def _status(self, key: str) -> int:
        return int(self._process.call("status")[key])

    def _prediction_batch_size(self) -> int:
        config = self.config
        whole, micro = config["train"]["batch_size"], config["train"].get("micro_batch_size")
        return int(config["eval"].get("batch_size") or min(whole, micro or whole))


class Trainer(Model):
    """A run that takes its steps when it is told to, from `graft.open_training`. Closing it saves it."""

    def __init__(self, process: LibraryProcess) -> None:
        super().__init__(process)
        self.run = Run(self._describe("run_dir"))

    def train_step(self, batch: Any = None, /, **fields: Any) -> dict[str, float]:
        """Takes one step, then validates, samples, logs and saves as far as each is due. Returns its losses.

        The fields stand for what the loader would give, and have `batch_size` rows. With none, the step
        takes the config's own data.
        """
        self._description = None  # `graft set` may change the config.
        metrics = self._process.call("step", raw_fields(one_batch(columns_of(batch, fields))))
        return {name: float(value) for name, value in from_results(metrics).items()}

    def set(self, settings: Overrides) -> None:
        """Changes settings from the next step on, as `graft set` does: all of them, or none."""
        self._description = None
        self._process.call("set", override_words(settings), os.getcwdb())

    def save(self) -> None:
        """Returns once the run has a checkpoint of the steps so far."""
        self._process.call("save")

    @property
    def is_over(self) -> bool:
        """Whether no step can follow: the last is done, or the run has ended early or been stopped."""
        return bool(self._status("is_over"))

    @property
    def batch_size(self) -> int:
        """The rows that a step takes."""
        return self._status("batch_size")


def _row_shapes(outputs: dict[str, Array]) -> dict[str, tuple[int, ...]]:
    return {name: array.shape[1:] for name, array in outputs.items()}


def _start(source: bytes, trains: bool, **options: object) -> LibraryProcess:
    process = LibraryProcess(trains)
    try:
        process.call("open", source, trains, options)
    except BaseException:
        process.begin_closing()
        raise
    return process


def open(
    run: AnyPath,
    overrides: Overrides = None,
    *,
    weights: AnyPath | None = None,
    ema: bool = True,
    plugin_path: PluginPath = None,
) -> Model:
    """Opens a run, a checkpoint or a config to predict and sample. It writes nothing.

    Args:
        overrides: New values for config keys, as for `graft.train`.
        weights: Other weights: safetensors, a torch.save file, a Hugging Face folder, a checkpoint or a run.
        ema: False takes a checkpoint's plain weights, even if it has EMA ones.
        plugin_path: Folders or files to look for plugins in first.
    """
    process = _start(
        word(run, "run"),
        trains=False,
        overrides=override_words(overrides),
        plugin_path=plugin_words(plugin_path),
        weights=optional_word(weights, "weights"),
        ema=ema,
    )
    return Model(process)


def open_training(
    config: AnyPath,
    overrides: Overrides = None,
    *,
    run_dir: AnyPath | None = None,
    resume: Resume = None,
    ema: bool = True,
    plugin_path: PluginPath = None,
) -> Trainer:
    """Starts or resumes a run as `graft.train` does, up to its first step. `ema` is as for `graft.open`."""
    process = _start(
        word(config, "config"),
        trains=True,
        overrides=override_words(overrides),
        plugin_path=plugin_words(plugin_path),
        run_dir=optional_word(run_dir, "run_dir"),
        resume=resume_word(resume),
        ema=ema,
    )
    return Trainer(process)
