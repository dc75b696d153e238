"""What is compared. Each case's recipe is in bench/configs/quality."""

from dataclasses import dataclass

SIDES = ("pytorch", "graft")
LABELS = {"pytorch": "PyTorch", "graft": "graft"}
RESNET = "resnet18.a1_in1k"  # timm's. It is fine-tuned, and gives the features of the Fréchet distance.


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    score: str
    is_accuracy: bool  # In percent. Any other score is a distance, so lower is better.
    needs_resnet: bool = False


CASES = {
    case.name: case
    for case in [
        Case("dcgan", "DCGAN", "Fréchet distance", is_accuracy=False, needs_resnet=True),
        Case("vqgan", "VQGAN", "Fréchet distance", is_accuracy=False, needs_resnet=True),
        Case("diffwave", "DiffWave", "Mel distance", is_accuracy=False),
        Case("mae", "MAE", "Linear probe, %", is_accuracy=True),
        Case("averaging", "ViT classifier", "Accuracy, %", is_accuracy=True),
        Case("finetune", "ResNet-18 fine-tune", "Accuracy, %", is_accuracy=True, needs_resnet=True),
    ]
}
