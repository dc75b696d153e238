"""The package in python/. These tests need PyTorch: run them in tests/crosscheck/environment.yml."""

import collections
import copy
import dataclasses
import inspect
import random
import sys
from pathlib import Path

import pytest
import yaml

torch = pytest.importorskip("torch")
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import graft  # noqa: E402

nn = torch.nn


class Net(nn.Module):
    """A linear layer, and then any function."""

    def __init__(self, function=lambda x: x):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.function = function

    def forward(self, x):
        return self.function(self.linear(x))


def classifier():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3),
        nn.BatchNorm2d(4),
        nn.Dropout(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4, 5),
    )


def config_of(files):
    return yaml.safe_load(files.config.read_text())


def loaded(path):
    return torch.export.load(path).module()


@pytest.mark.parametrize("batch_size", [1, 3])
def test_both_graphs_are_the_module_at_another_batch_size(tmp_path, batch_size):
    module = classifier().eval()
    files = graft.export(module, torch.randn(batch_size, 3, 8, 8), tmp_path / "new folder/net.pt2")
    x = torch.randn(7, 3, 8, 8)
    assert set(torch.export.load(files.path).state_dict) == set(module.state_dict())
    for path, training in [(files.eval_path, False), (files.path, True)]:
        graph = loaded(path)
        torch.manual_seed(0)
        got = graph(x)
        torch.manual_seed(0)
        assert torch.equal(got, module.train(training)(x))
    assert sorted(each.name for each in files.path.parent.iterdir()) == [
        "net-eval.pt2",
        "net.pt2",
        "net.yaml",
    ]


@pytest.mark.filterwarnings("ignore:The tensor attribute")
@pytest.mark.parametrize("fails", [False, True])
def test_the_module_is_left_as_it_was(tmp_path, fails):
    class Caching(nn.Sequential):
        def forward(self, x):
            self.cache = x * 2
            self[0].register_forward_hook(lambda *_: None)
            return super().forward(x if not fails or x.sum() > 0 else -x)

    module = Caching(*classifier())
    module[1].eval()
    state, generator = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    try:
        graft.export(module, torch.ones(2, 3, 8, 8), tmp_path / "net.pt2")
    except graft.ExportError:
        assert not list(tmp_path.iterdir())
    assert (tmp_path / "net.pt2").exists() != fails
    assert [each.training for each in module.modules()] == [True, True, False, True, True, True, True]
    assert not hasattr(module, "cache") and not module._forward_hooks and not module[0]._forward_hooks
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generator)


def test_an_edited_config_is_kept_and_any_other_is_replaced(tmp_path):
    files = graft.export(Net(), torch.ones(2, 4), tmp_path / "net.pt2", task="classification")
    graft.export(Net(), torch.ones(2, 4), tmp_path / "net.pt2", task="regression")
    assert config_of(files)["model"]["task"] == "regression"
    for edited in [files.config.read_text().replace("3 epochs", "9 epochs"), "seed: 1\n"]:
        files.config.write_text(edited)
        with pytest.warns(UserWarning, match="has your edits"):
            graft.export(Net(), torch.ones(2, 4), tmp_path / "net.pt2")
        assert files.config.read_text() == edited


def test_names_stay_text_in_the_configs(tmp_path):
    names = ["no", 'a "b" \\ #c: d', "two\nlines", "é\u00a0😀"]
    files = graft.export(
        classifier(), torch.ones(2, 3, 8, 6), tmp_path / "a: #b.v1", class_names=names, data="/my #1: photos"
    )
    config = config_of(files)
    assert config["model"]["path"] == "a: #b.v1.pt2"
    assert config["data"]["train"]["path"] == config["data"]["val"]["path"] == "/my #1: photos"
    assert config["data"]["train"]["size"] == [8, 6]
    assert yaml.safe_load(files.classes_config.read_text()) == {
        "extends": "a: #b.v1.yaml",
        "data": {"train": {"source": "synthetic"}, "val": None},
        "model": {"class_names": names},
    }


class Words(nn.Module):
    def __init__(self, mix):
        super().__init__()
        self.embedding = nn.Embedding(9, 9)
        self.mix = mix

    def forward(self, ids):
        return self.mix(self.embedding(ids))


class Denoiser(nn.Conv2d):
    def forward(self, x, t, y):
        return super().forward(x) * (t + y)[:, None, None, None]


PICTURES, STEPS, TOKENS = torch.ones(2, 3, 8, 8), torch.ones(2).long(), torch.ones(2, 5).long()


@pytest.mark.parametrize(
    ("module", "example", "task", "inputs"),
    [
        (classifier(), PICTURES, "classification", ["image"]),
        (nn.Conv2d(3, 5, 1), PICTURES, "segmentation", ["image"]),
        (nn.Conv2d(3, 3, 1), PICTURES, "regression", ["image"]),
        (Denoiser(3, 3, 1), (PICTURES, STEPS, STEPS), "diffusion", ["image", "label"]),
        (Net(lambda x: {"logits": x, "loss": x.sum()}), torch.ones(2, 4), "loss", ["x"]),
        (Words(lambda x: x.cumsum(1)), TOKENS, "causal_lm", ["tokens"]),
        (Words(lambda x: x - x.mean(1, keepdim=True)), TOKENS, None, ["ids"]),
    ],
)
def test_the_task_is_guessed_from_the_output(tmp_path, module, example, task, inputs):
    model = config_of(graft.export(module, example, tmp_path / "net.pt2"))["model"]
    assert (model["task"], model["inputs"]) == (task, inputs)


def test_keyword_inputs_are_listed_in_the_graphs_order_and_stay_apart(tmp_path):
    class Difference(nn.Module):
        def forward(self, a, scale, b):
            return scale * (a - b).sum()

    x = torch.ones(1000, 1000)[:2]
    files = graft.export(Difference(), {"b": x, "scale": 3, "a": x}, tmp_path / "net.pt2")
    program = torch.export.load(files.path)
    assert config_of(files)["model"]["inputs"] == [
        name for name in program.graph_signature.user_inputs if isinstance(name, str)
    ]
    assert program.module()(b=x, scale=3, a=2 * x) == 6000
    assert files.path.stat().st_size < 100_000  # Without the rest of the slice's 4 MB.


Pair = collections.namedtuple("Pair", ["logits", "cache"])
Record = dataclasses.make_dataclass("Record", ["logits", "cache"])


@pytest.mark.parametrize("kind", [Pair, Record])
def test_outputs_of_the_users_own_classes_keep_their_names(tmp_path, kind):
    module, x = Net(lambda x: kind(x, object())), torch.ones(2, 4)
    assert torch.equal(
        loaded(graft.export(module, x, tmp_path / "net.pt2").path)(x)["logits"], module(x).logits
    )


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x if x.sum() > 0 else -x, "data-dependent control flow.*torch.cond"),
        (lambda x: x if torch.rand([]) < 0.1 else -x, "data-dependent control flow.*LayerDrop"),
        (lambda x: torch.from_numpy(x.detach().numpy()), "hands a tensor to NumPy"),
        (lambda x: x.view(3, 2, 2), "right for a batch of 3, but not for one of 2.*dynamic_axes"),
        (lambda x: x / len(x), "right for a batch of 3, but not for one of 2"),
        (lambda x: torch.stack([row for row in x]), "right for a batch of 3, but not for one of 2"),
        (lambda x: x if x.shape[0] % 2 else -x, "right for a batch of 3, but not for one of 2"),
        (lambda x: x @ torch.ones(5, 5), "RuntimeError.*runs on the example"),
    ],
)
def test_a_refusal_has_the_cause_and_the_users_line(tmp_path, capfd, function, words):
    with pytest.raises(graft.ExportError, match=f"(?s)^Net does not export.*{words}") as raised:
        graft.export(Net(function), torch.ones(3, 4), tmp_path / "net.pt2")
    places = [line for line in str(raised.value).splitlines() if line.startswith("  File")]
    assert places[-1].startswith(f'  File "{__file__}", line {inspect.getsourcelines(function)[1]},')
    assert all(line.endswith(("in forward", "in <lambda>")) for line in places)
    assert "def forward" not in capfd.readouterr().err


def test_a_model_that_needs_a_batch_of_one_is_told_of_the_repeat(tmp_path):
    with pytest.raises(graft.ExportError, match="(?s)batch of 1 was repeated.*dynamic_axes=\\(\\)"):
        graft.export(Net(lambda x: x.view(1, 4)), torch.ones(1, 4), tmp_path / "net.pt2")


@pytest.mark.parametrize(
    ("example", "options", "words"),
    [
        ((3,), {}, "holds no tensor"),
        ((torch.ones(2, 4), torch.ones(3)), {}, "batch as their first axis"),
        (torch.ones(2, 4), {"task": "classify"}, "no task 'classify'"),
        (torch.ones(2, 4), {"dynamic_axes": (0, 1)}, "axis 1 cannot vary"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, example, options, words):
    with pytest.raises(graft.ExportError, match=words):
        graft.export(Net(), example, tmp_path / "net.pt2", **options)


def test_limits_on_the_batch_reach_the_config(tmp_path):
    fixed = graft.export(Net(lambda x: x / len(x)), torch.ones(3, 4), tmp_path / "a.pt2", dynamic_axes=())
    assert config_of(fixed)["train"] == {"steps": "3 epochs", "batch_size": 3, "micro_batch_size": 3}
    bounded = graft.export(Net(lambda x: -x if x.shape[0] >= 64 else x), torch.ones(3, 4), tmp_path / "b.pt2")
    assert config_of(bounded)["train"]["micro_batch_size"] == 63


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if torch.rand([]) < 0.0 else -x,
        lambda x: torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,)),
    ],
)
def test_branches_that_a_graph_can_hold(tmp_path, function):
    module = Net(function)
    graph = loaded(graft.export(module, torch.ones(2, 4), tmp_path / "net.pt2").path)
    for x in (torch.full((3, 4), 9.0), torch.full((3, 4), -9.0)):
        assert torch.equal(graph(x), module(x))


def test_a_draw_in_python_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="repeats this one draw"):
        graft.export(Net(lambda x: x * random.random()), torch.ones(2, 4), tmp_path / "net.pt2")


def test_an_operator_from_outside_aten_is_refused(tmp_path):
    twice = torch.library.custom_op(
        "mine::twice", lambda x: 2 * x, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    twice.register_fake(lambda x: torch.empty_like(x))
    with pytest.raises(graft.ExportError, match="calls mine.twice.default, and graft has only ATen's"):
        graft.export(Net(twice), torch.ones(2, 4), tmp_path / "net.pt2")


def test_a_custom_backward_must_be_the_derivative(tmp_path):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x, slope):
            context.slope = slope
            return 2 * x

        @staticmethod
        def backward(context, gradient):
            return context.slope * gradient, None

    module = nn.Sequential(Net(lambda x: Double.apply(x, 2)), nn.BatchNorm1d(4), nn.Dropout())
    x = torch.randn(8, 4)
    files = graft.export(module, x, tmp_path / "net.pt2")
    assert (
        module[1].num_batches_tracked
        == torch.export.load(files.path).state_dict["1.num_batches_tracked"]
        == 0
    )
    with pytest.raises(graft.ExportError, match="autograd.Function Double, whose backward"):
        graft.export(Net(lambda x: Double.apply(x, -2)), x, tmp_path / "net.pt2")


def test_reentrant_checkpointing_is_refused(tmp_path):
    module = Net(lambda x: torch.utils.checkpoint.checkpoint(torch.sin, x, use_reentrant=True))
    with pytest.raises(graft.ExportError, match="use_reentrant=False"):
        graft.export(module, torch.ones(2, 4), tmp_path / "net.pt2")
