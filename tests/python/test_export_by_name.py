"""`python -m graft export`, on models that need no download. Run in tests/crosscheck/environment.yml."""

import json
import sys
from pathlib import Path

import pytest
import yaml

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
timm = pytest.importorskip("timm")
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

from graft.__main__ import main  # noqa: E402

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(*arguments):
    assert main(["export", *arguments, "--out", "net.pt2"]) == 0
    return yaml.safe_load(Path("net.yaml").read_text())


def edit_config(**keys):
    path = Path("saved/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def test_timm_brings_its_preprocessing_and_keeps_its_names():
    train = export("timm:test_resnet.r160_in1k", "--random-weights", "--size", "38")["data"]["train"]
    expected = {"size": [38, 38], "resize": 40, "filter": "bilinear", "mean": [0.5] * 3, "std": [0.5] * 3}
    assert train.items() >= expected.items()
    assert set(torch.export.load("net.pt2").state_dict) == set(timm.create_model("test_resnet").state_dict())


def test_torchvision_brings_its_preprocessing():
    train = export("torchvision:squeezenet1_1", "--random-weights")["data"]["train"]
    assert train.items() >= {"size": [224, 224], "resize": 256, "filter": "bilinear", **IMAGENET}.items()


def test_a_transformers_classifier_brings_its_weights_preprocessing_and_classes():
    config = transformers.ViTConfig(image_size=16, patch_size=8, id2label={0: "no", 1: "yes"}, **SMALL)
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained("saved")
    transformers.ViTImageProcessor(size=16, image_mean=[0.25] * 3).save_pretrained("saved")
    edit_config(attn_implementation="./kernel", _attn_implementation_internal="./kernel")  # Not to be loaded.

    train = export("hf:saved", "--data", "photos")["data"]["train"]
    expected = {"path": str(Path("photos").absolute()), "size": [16, 16], "crop": "none", "mean": [0.25] * 3}
    assert train.items() >= expected.items()
    assert yaml.safe_load(Path("net-classes.yaml").read_text())["model"]["class_names"] == ["no", "yes"]
    x = torch.randn(3, 3, 16, 16)
    logits = torch.export.load("net-eval.pt2").module()(pixel_values=x)["logits"]
    torch.testing.assert_close(logits, model(x).logits)


@pytest.mark.parametrize(
    ("saved_as", "task", "inputs"),
    [
        ("BertForMaskedLM", "loss", ["input_ids", "attention_mask", "labels"]),
        ("BertModel", "classification", ["input_ids", "attention_mask"]),
    ],
)
def test_a_text_model_gets_the_task_of_its_head(saved_as, task, inputs):
    getattr(transformers, saved_as)(transformers.BertConfig(vocab_size=9, **SMALL)).save_pretrained("saved")
    model = export("hf:saved")["model"]
    assert (model["task"], model["inputs"]) == (task, inputs)


def test_code_that_comes_with_a_model_is_not_run(capsys):
    transformers.BertConfig().save_pretrained("saved")
    edit_config(model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    Path("saved/custom.py").write_text("open('ran', 'w').close()")
    assert main(["export", "hf:saved"]) == 2
    assert "never runs" in capsys.readouterr().err
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("resnet18", "must be timm:NAME"),
        ("timm:resnet17", "timm has no model 'resnet17'"),
        ("torchvision:ssd300_vgg16", "for classification or segmentation"),
        ("torchvision:resnet18.V9", "it has IMAGENET1K_V1"),
    ],
)
def test_a_wrong_name_is_refused(capsys, model, words):
    assert main(["export", model]) == 2
    assert words in capsys.readouterr().err


def test_a_mixture_of_experts_is_not_refused_for_its_operator():
    config = transformers.MixtralConfig(vocab_size=9, num_key_value_heads=1, num_local_experts=2, **SMALL)
    transformers.MixtralModel(config).save_pretrained("saved")
    edit_config(pad_token_id=0)
    assert export("hf:saved")["model"]["task"] == "classification"
