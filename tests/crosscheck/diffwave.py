"""Checks the SaShiMi vocoder against its definition in float64, with dense state matrices.

It covers what the golden cases do not: 16,000 samples, mel conditioning, `unet: false`, and a .pkl of the
original trainer whose S4 layers have never run. It needs PyTorch and safetensors.

    python tests/crosscheck/diffwave.py [build/bin/graft]
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

LENGTH, POOL, BANDS, FACTORS, STEPS = 16000, 4, 5, (4, 16), 50
CONFIG = f"""
model:
  plugin: diffwave
  backbone: sashimi
  sashimi: {{width: 6, blocks: 1, pool: [{POOL}]}}
  step_embed_dims: [8, 8, 8]
  mel_upsample: {list(FACTORS)}
data:
  train: {{source: synthetic, content: audio, length: {LENGTH}, mel: {{bands: {BANDS}, hop: 64}}}}
train: {{steps: 1, threads: 1}}
"""


def full_vector(parts: Any) -> Any:
    z = torch.view_as_complex(parts)
    return torch.cat([z, z.conj()], -1)


class Reference:
    def __init__(self, state: dict[str, Any], unet: bool, truncate: bool) -> None:
        self.w = {name: t.double().requires_grad_() for name, t in state.items() if t.is_floating_point()}
        self.unet, self.truncate = unet, truncate

    def normed(self, name: str) -> Any:
        v = self.w[f"{name}.weight_v"]
        return v * self.w[f"{name}.weight_g"] / v.square().sum(tuple(range(1, v.dim())), True).sqrt()

    def conv(self, name: str, x: Any) -> Any:
        weight = self.w[f"{name}.weight"] if f"{name}.weight" in self.w else self.normed(name)
        return functional.conv1d(x, weight, self.w[f"{name}.bias"])

    def linear(self, name: str, x: Any) -> Any:
        return functional.linear(x, self.w[f"{name}.weight"], self.w[f"{name}.bias"])

    def norm(self, name: str, x: Any) -> Any:
        deviation, mean = torch.std_mean(x, 1, correction=0, keepdim=True)
        return self.w[f"{name}.s"] * (x - mean + self.w[f"{name}.m"]) / deviation

    def kernel(self, name: str, length: int) -> Any:
        """C A^l B by repeated doubling. Gradients are by the folded C, which replaces the file's."""
        w, dt = self.w, self.w[f"{name}.log_dt"].exp()[:, None, None]
        poles = full_vector(torch.stack([-w[f"{name}.inv_w_real"].exp(), w[f"{name}.w_imag"]], -1))
        p, b = (full_vector(w[f"{name}.{key}"])[0, ..., None] for key in "PB")
        half, eye = (torch.diag_embed(poles) - p @ p.mH) * dt / 2, torch.eye(64)
        a, states = torch.linalg.solve(eye - half, eye + half), torch.linalg.solve(eye - half, dt * b)
        fold = eye - torch.linalg.matrix_power(a, length)
        folded = (full_vector(w[f"{name}.C"]).transpose(0, 1) @ fold)[..., :32].transpose(0, 1)
        w[f"{name}.C"] = torch.view_as_real(folded).detach().contiguous().requires_grad_()
        readout = full_vector(w[f"{name}.C"]).transpose(0, 1) @ torch.linalg.inv(fold)
        while states.size(2) < length:
            states, a = torch.cat([states, a @ states], 2), a @ a
        return (readout @ states).real[..., :length].unbind(1)

    def condition(self, name: str, mel: Any, length: int) -> Any:
        x = mel[:, None]
        for i, s in enumerate(FACTORS):
            layer = f"{name}.upsample_conv2d.{i}"
            x = functional.conv_transpose2d(
                x, self.normed(layer), self.w[f"{layer}.bias"], (1, s), (1, s // 2)
            )
            x = functional.leaky_relu(x, 0.4)
        x = x[:, 0, :, :LENGTH]
        x = x[..., :length] if self.truncate else x.unflatten(2, (length, -1)).mean(3)
        return self.conv(f"{name}.mel_conv.conv", x)

    def block(self, name: str, x: Any, embedding: Any, mel: Any) -> Any:
        n = x.size(2)
        u = self.norm(f"{name}.norm1", x) + self.linear(f"{name}.fc_t", embedding)[..., None]
        past, future = self.kernel(f"{name}.layer.kernel.kernel", n)

        def causal(taps: Any, signal: Any) -> Any:
            return torch.fft.irfft(torch.fft.rfft(taps, 2 * n) * torch.fft.rfft(signal, 2 * n))[..., :n]

        ahead = functional.pad(causal(future, u.flip(2)).flip(2)[..., 1:], (0, 1))
        y = functional.gelu(causal(past, u) + ahead + self.w[f"{name}.layer.D"][..., None] * u)
        x = (
            x
            + functional.glu(self.conv(f"{name}.layer.output_linear.0", y), 1)
            + self.condition(name, mel, n)
        )
        hidden = functional.gelu(self.conv(f"{name}.ff.ff.0.conv", self.norm(f"{name}.norm2", x)))
        return x + self.conv(f"{name}.ff.ff.2.conv", hidden)

    def __call__(self, noisy: Any, steps: Any, mel: Any) -> Any:
        angles = steps[:, None] * 10000 ** -(torch.arange(4).double() / 3)
        e = functional.silu(self.linear("fc_t1", torch.cat([angles.sin(), angles.cos()], 1)))
        e = functional.silu(self.linear("fc_t2", e))
        stem = self.conv("init_conv.0.conv", noisy).relu()
        top = self.block("d_layers.0", stem, e, mel) if self.unet else stem
        folded = top.unflatten(2, (-1, POOL)).transpose(2, 3).flatten(1, 2)
        x = self.conv(f"d_layers.{int(self.unet)}.linear.conv", folded)
        x = self.conv("u_layers.0.linear.conv", x + self.block("c_layers.0", x, e, mel))
        x = self.block("u_layers.1", x.unflatten(1, (-1, POOL)).transpose(2, 3).flatten(2) + top, e, mel)
        x = self.norm("norm", x + stem if self.unet else x)
        return self.conv("final_conv.2.conv", self.conv("final_conv.0.conv", x).relu())


def error(got: Any, expected: Any) -> float:
    return float((got - expected.detach()).norm() / expected.detach().norm())


def check(graft: str, folder: Path, unet: bool, truncate: bool) -> bool:
    def run(command: str, *arguments: str) -> None:
        options = [f"model.sashimi.unet={unet}", f"model.sashimi.truncate_mel={truncate}"]
        line = [graft, command, "config.yaml", *options, *arguments]
        subprocess.run(line, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    (folder / "config.yaml").write_text(CONFIG)
    run("export", "--out", "initial.safetensors")
    state = load_file(folder / "initial.safetensors")
    state = {
        name: t + 0.1 * torch.randn_like(t) if t.is_floating_point() else t * 0 for name, t in state.items()
    }
    torch.save({"model_state_dict": state, "optimizer_state_dict": {"state": {}}}, folder / "0.pkl")
    audio, noise = torch.rand(1, 1, LENGTH) - 0.5, torch.randn(1, 1, LENGTH)
    mel, steps = torch.randn(1, BANDS, 1 + LENGTH // math.prod(FACTORS)), torch.tensor([17])
    save_file({"audio": audio, "noise": noise, "mel": mel, "timestep": steps}, folder / "batch.safetensors")
    run("probe", "--weights", "0.pkl", "--batch", "batch.safetensors", "--out", "got.safetensors")
    got = load_file(folder / "got.safetensors")

    reference = Reference(state, unet, truncate)
    kept = (1 - torch.linspace(1e-4, 0.05, STEPS).double()).cumprod(0)[17]
    estimate = reference(kept.sqrt() * audio.double() + (1 - kept).sqrt() * noise, steps, mel.double())
    (estimate - noise).square().mean().backward()
    output = error(got["output.noise"], estimate)
    gradient = max(error(got[f"grad.model.{k}"], t.grad) for k, t in reference.w.items() if ".kernel." in k)
    print(f"unet {unet}, truncate_mel {truncate}: output {output:.1e}, worst S4 gradient {gradient:.1e}")
    return output < 1e-4 and gradient < 1e-2


def main() -> int:
    graft = str(Path(sys.argv[1] if len(sys.argv) > 1 else "build/bin/graft").resolve())
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        results = [check(graft, Path(folder), unet, not unet) for unet in (True, False)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
