"""Checks one step of the WGAN-GP example against PyTorch in float64, with the CPU kernels and without.

Run it after `./run test -R WganGp`, which builds the example.
"""

import itertools
import json
import sys
import tempfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from probe_run import Tensors, graft, relative_error, report
from safetensors.torch import load_file, save_file
from torch import nn

LATENT, WIDTH, CHANNELS, SIDE = 32, 32, 3, 16
BATCH, CRITIC_UPDATES = 4, 5
# With the usual eps, Adam's first update is a gradient's sign, and so only rounding where that is near 0.
ADAM: dict[str, Any] = {"lr": 1e-3, "betas": (0.0, 0.9), "eps": 1e-3}
TOLERANCE = 1e-4
# A ReLU's input that is nearer to 0 may round to the other side, which changes gradients by a hundredth, also
# between PyTorch's own float32 and float64. Cases that have one are passed over.
MARGIN = 1e-6
CASES = 3


def networks() -> Any:
    seed = (4 * WIDTH, SIDE // 8, SIDE // 8)
    features = seed[0] * seed[1] * seed[2]
    generator = OrderedDict(
        project=nn.Linear(LATENT, features),
        shape=nn.Unflatten(1, seed),
        relu0=nn.ReLU(),
        up1=nn.ConvTranspose2d(4 * WIDTH, 2 * WIDTH, 4, 2, 1, bias=False),
        norm1=nn.BatchNorm2d(2 * WIDTH),
        relu1=nn.ReLU(),
        up2=nn.ConvTranspose2d(2 * WIDTH, WIDTH, 4, 2, 1, bias=False),
        norm2=nn.BatchNorm2d(WIDTH),
        relu2=nn.ReLU(),
        up3=nn.ConvTranspose2d(WIDTH, CHANNELS, 4, 2, 1),
        tanh=nn.Tanh(),
    )
    critic = OrderedDict(
        down1=nn.Conv2d(CHANNELS, WIDTH, 4, 2, 1),
        leaky1=nn.LeakyReLU(0.2),
        down2=nn.Conv2d(WIDTH, 2 * WIDTH, 4, 2, 1),
        leaky2=nn.LeakyReLU(0.2),
        down3=nn.Conv2d(2 * WIDTH, 4 * WIDTH, 4, 2, 1),
        leaky3=nn.LeakyReLU(0.2),
        flat=nn.Flatten(),
        score=nn.Linear(features, 1, bias=False),
    )
    return nn.ModuleDict({"generator": nn.Sequential(generator), "critic": nn.Sequential(critic)})


def pytorch_step(nets: Any, data: Tensors) -> dict[str, Any]:
    """Algorithm 1 of arXiv:1704.00028. It leaves the last gradients, and returns the mean losses."""
    optimizers = {name: torch.optim.Adam(net.parameters(), **ADAM) for name, net in nets.items()}

    def update(name: str, loss: Any) -> None:
        optimizers[name].zero_grad()
        loss.backward(inputs=list(nets[name].parameters()))
        optimizers[name].step()

    losses: dict[str, Any] = {"critic": 0, "penalty": 0}
    for real, z, mix in zip(
        *(data[key].double().split(BATCH) for key in ("image", "critic_z", "mix")), strict=True
    ):
        fake = nets.generator(z).detach()
        between = (real + mix[..., None, None] * (fake - real)).requires_grad_()
        (gradient,) = torch.autograd.grad(nets.critic(between).sum(), between, create_graph=True)
        penalty = ((gradient.flatten(1).norm(dim=1) - 1) ** 2).mean()
        critic = nets.critic(fake).mean() - nets.critic(real).mean()
        update("critic", critic + 10 * penalty)
        losses["critic"] += critic / CRITIC_UPDATES
        losses["penalty"] += penalty / CRITIC_UPDATES
    losses["generator"] = -nets.critic(nets.generator(data["z"][-BATCH:].double())).mean()
    update("generator", losses["generator"])
    return losses


def graft_step(folder: Path, kernels: str) -> tuple[Tensors, Tensors, dict[str, float]]:
    """Returns the weights, the optimizers' state and the logged metrics."""
    config = {
        "model": {"plugin": "wgan_gp", "latent_dim": LATENT, "width": WIDTH},
        "init": "weights.safetensors",
        "data": {"train": {"source": "tensors", "path": "data.safetensors"}, "shuffle": False},
        "optim": {"generator": ADAM, "critic": ADAM},
        "train": {"steps": 1, "batch_size": BATCH, "kernels": kernels, "threads": 1},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    run = folder / kernels
    graft("train", folder / "config.yaml", "--run-dir", run)
    checkpoint = run / "checkpoints/step-00000001"
    metrics = json.loads((run / "metrics.jsonl").read_text())
    return (
        load_file(checkpoint / "model.safetensors"),
        load_file(checkpoint / "optimizer.safetensors"),
        metrics,
    )


def check(seed: int) -> bool | None:
    """None if the case is too near a kink."""
    torch.manual_seed(seed)
    nets = networks()
    count = CRITIC_UPDATES * BATCH
    # A field of the data stands in for the plugin's draw of that name.
    data = {
        "image": torch.rand(count, CHANNELS, SIDE, SIDE) * 2 - 1,
        "critic_z": torch.randn(count, LATENT),
        "z": torch.randn(count, LATENT),
        "mix": torch.rand(count, 1),
    }
    start = {name: value.clone() for name, value in nets.state_dict().items()}
    margins: list[float] = []
    for layer in nets.modules():
        if isinstance(layer, nn.ReLU | nn.LeakyReLU):
            layer.register_forward_pre_hook(lambda _, x: margins.append(float(x[0].detach().abs().min())))
    losses = pytorch_step(nets.double(), data)
    if min(margins) < MARGIN:
        return None

    with tempfile.TemporaryDirectory() as name:
        save_file(start, Path(name) / "weights.safetensors")
        save_file(data, Path(name) / "data.safetensors")
        results = {kernels: graft_step(Path(name), kernels) for kernels in ("cpu_kernels", "none")}

    passed = True
    for kernels, (weights, moments, metrics) in results.items():
        errors = {
            "losses": max(relative_error(torch.tensor(metrics[f"loss/{n}"]), x) for n, x in losses.items()),
            # With a first beta of 0, Adam's first moment is the last gradient.
            "gradients": max(
                relative_error(moments[f"{n}.exp_avg"], x.grad) for n, x in nets.named_parameters()
            ),
            "updates": max(
                relative_error(weights[n].double() - start[n], x - start[n])
                for n, x in nets.state_dict().items()
            ),
        }
        passed &= report(f"seed {seed}, train.kernels={kernels}:", errors, TOLERANCE)
    if torch.equal(*(weights["critic.down2.weight"] for weights, _, _ in results.values())):
        print("FAIL both runs gave the same bits, so no kernel was used")
        return False
    return passed


def main() -> int:
    verdicts = (verdict for verdict in map(check, itertools.count()) if verdict is not None)
    return 0 if all(list(itertools.islice(verdicts, CASES))) else 1


if __name__ == "__main__":
    sys.exit(main())
