"""Compares the parts of the vqgan plugin that have no golden case with plain PyTorch, in float64.

Those are titok_net, the stylegan and titok discriminators, the non-saturating loss, and the quantizers at
sizes where graft works in pieces. PSNR and SSIM are compared with scikit-image.
"""

import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from probe_run import Tensors, graft, probe, relative_error, report
from safetensors.torch import save_file
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

Options = dict[str, Any]


class Layers:
    """Layers by name, which make their tensors when they are first used."""

    def __init__(self) -> None:
        self.tensors: Tensors = {}

    def get(self, name: str, *shape: int, deviation: float = 0.3, mean: float = 0) -> Any:
        if name not in self.tensors:
            self.tensors[name] = (torch.randn(shape) * deviation + mean).double().requires_grad_()
        return self.tensors[name]

    def affine(self, name: str, shape: tuple[int, ...], bias: bool) -> tuple[Any, Any]:
        weight = self.get(f"{name}.weight", *shape, deviation=math.prod(shape[1:]) ** -0.5)
        return weight, self.get(f"{name}.bias", shape[0]) if bias else None

    def linear(self, name: str, x: Any, out: int, bias: bool = True) -> Any:
        return F.linear(x, *self.affine(name, (out, x.shape[-1]), bias))

    def conv(self, name: str, x: Any, out: int, size: int, stride: int = 1, bias: bool = True) -> Any:
        weights = self.affine(name, (out, x.shape[1], size, size), bias)
        return F.conv2d(x, *weights, stride, size // 2 if stride == 1 else 0)

    def gains(self, name: str, width: int) -> tuple[Any, Any]:
        return self.get(f"{name}.weight", width, mean=1), self.get(f"{name}.bias", width)

    def layer_norm(self, name: str, x: Any) -> Any:
        return F.layer_norm(x, x.shape[-1:], *self.gains(name, x.shape[-1]))

    def blur(self, name: str, x: Any, shape: tuple[int, ...], stride: int) -> Any:
        taps = torch.tensor([1.0, 3, 3, 1], dtype=torch.float64)
        kernel = self.tensors[f"{name}.kernel"] = (taps[:, None] * taps / 64).view(shape)
        return F.conv2d(x, kernel.expand(x.shape[1], 1, 4, 4), stride=stride, groups=x.shape[1])


def transformer(net: Layers, side: str, x: Any, options: Options) -> Any:
    count, length, width = x.shape
    x = net.layer_norm(f"{side}.ln_pre", x)
    for block in (f"{side}.blocks.{i}" for i in range(options["num_layers"])):
        qkv = net.linear(f"{block}.attn.qkv", net.layer_norm(f"{block}.ln1", x), 3 * width, bias=False)
        q, k, v = (part.view(count, length, options["num_heads"], -1) for part in qkv.chunk(3, -1))
        attention = (torch.einsum("nihd,njhd->nhij", q, k) / q.shape[-1] ** 0.5).softmax(-1)
        x = x + net.linear(
            f"{block}.attn.out", torch.einsum("nhij,njhd->nihd", attention, v).flatten(2), width
        )
        hidden = F.gelu(net.linear(f"{block}.mlp.0", net.layer_norm(f"{block}.ln2", x), 4 * width))
        x = x + net.linear(f"{block}.mlp.2", hidden, width)
    return net.layer_norm(f"{side}.ln_post", x)


def encode(net: Layers, images: Any, options: Options) -> Any:
    width, patch, tokens = options["embed_dim"], options["patch_size"], options["num_tokens"]
    x = net.conv("model.encoder.patch_embed", images, width, patch, patch).flatten(2).mT
    x = x + net.get("model.encoder.patch_pos_embed", x.shape[1], width)
    latents = net.get("model.encoder.latent_token_embed", tokens, width).expand(len(x), -1, -1)
    return transformer(net, "model.encoder", torch.cat([x, latents], 1), options)[:, -tokens:].mT[:, :, None]


def decode(net: Layers, features: Any, shape: tuple[int, ...], options: Options) -> Any:
    width, patch = options["embed_dim"], options["patch_size"]
    count, channels, rows, columns = shape[0], shape[1], shape[2] // patch, shape[3] // patch
    masks = net.get("model.decoder.mask_embed", 1, width) + net.get(
        "model.decoder.mask_pos_embed", rows * columns, width
    )
    tokens = features[:, :, 0].mT + net.get("model.decoder.pos_embed", options["num_tokens"], width)
    x = transformer(net, "model.decoder", torch.cat([masks.expand(count, -1, -1), tokens], 1), options)
    x = x[:, : rows * columns].mT.reshape(count, width, rows, columns)
    x = net.conv("model.decoder.out.0", x, patch * patch * channels, 1)
    x = torch.einsum("npqchw->nchpwq", x.reshape(count, patch, patch, channels, rows, columns)).reshape(shape)
    return net.conv("model.decoder.out.2", x, channels, 3)


def quantize(net: Layers, z: Any, options: Options) -> tuple[Any, Any, Tensors]:
    """z [P, d] -> the output, the indices and the losses."""
    kind, dim = options["use"], z.shape[1]
    if kind == "lfq":
        codes = (torch.arange(2**dim)[:, None] >> torch.arange(dim) & 1).double() * 2 - 1
    else:
        codes = net.get("model.quantizer.codebook.weight", options["codebook_size"], dim, deviation=1)
    if kind == "simvq":
        codes = net.linear("model.quantizer.codebook_proj", codes.requires_grad_(False), dim)
    probes = z
    if options.get("l2_normalize"):
        probes, codes = F.normalize(z), F.normalize(codes)
    scores = probes @ codes.T * (1 if kind == "ibq" else 2)
    if kind in ("vq", "simvq"):
        scores = scores - probes.square().sum(1, keepdim=True) - codes.square().sum(1)
    indices = scores.argmax(1)
    chosen = codes[indices]
    output = z + (chosen - z).detach()
    log_p = (scores / options["entropy_temperature"]).log_softmax(1)
    shares = log_p.exp().mean(0)
    losses = {
        "commitment": F.mse_loss(z, chosen.detach()),
        "entropy": -(log_p.exp() * log_p).sum(1).mean() + (shares * (shares + 1e-5).log()).sum(),
    }
    if kind != "lfq":
        losses["codebook"] = F.mse_loss(z.detach(), chosen)
    if kind == "ibq":
        p = scores.softmax(1)
        output = (F.one_hot(indices, len(codes)) + p - p.detach()) @ codes
        losses["codebook"] = losses["codebook"] + F.mse_loss(output, z)
    return output, indices, losses


def stylegan(net: Layers, x: Any) -> Any:
    def width(side: int) -> int:
        return 512 if side <= 32 else 16384 // side

    x = F.leaky_relu(net.conv("discriminator.convs.0", x, width(x.shape[2]), 3), 0.2)
    for block in (f"discriminator.convs.{i}" for i in range(2, int(math.log2(x.shape[2])))):
        out = width(x.shape[2] // 2)
        main = F.leaky_relu(net.conv(f"{block}.conv1.0", x, x.shape[1], 3), 0.2)
        main = net.blur(f"{block}.conv2.0", F.pad(main, [2] * 4), (4, 4), 1)
        main = F.leaky_relu(net.conv(f"{block}.conv2.1", main, out, 3, 2), 0.2)
        skip = net.blur(f"{block}.skip.0", F.pad(x, [1] * 4), (4, 4), 1)
        x = (main + net.conv(f"{block}.skip.1", skip, out, 1, 2, bias=False)) / math.sqrt(2)
    x = F.leaky_relu(net.conv("discriminator.final_conv.0", x, 512, 3), 0.2).flatten(1)
    x = F.leaky_relu(net.linear("discriminator.final_linear.0", x, 512), 0.2)
    return net.linear("discriminator.final_linear.2", x, 1)


def titok(net: Layers, x: Any) -> Any:
    x = F.leaky_relu(net.conv("discriminator.block_in.0", x, 128, 5), 0.1)
    for i, width in enumerate([128, 256, 512]):
        x = net.conv(f"discriminator.blocks.{i}.0", x, width, 3)
        totals = [(math.ceil(side / 2) - 1) * 2 + 4 - side for side in (x.shape[3], x.shape[2])]
        x = F.pad(x, [part for total in totals for part in (total // 2, total - total // 2)])
        x = net.blur(f"discriminator.blocks.{i}.1", x, (1, 1, 4, 4), 2)
        x = F.leaky_relu(F.group_norm(x, 32, *net.gains(f"discriminator.blocks.{i}.2", width)), 0.1)
    x = F.leaky_relu(net.conv("discriminator.to_logits.0", F.adaptive_max_pool2d(x, 16), 512, 1), 0.1)
    return net.conv("discriminator.to_logits.2", x, 1, 5)


def gradients(net: Layers, network: str, total: Any) -> Tensors:
    names = [
        name for name, tensor in net.tensors.items() if name.startswith(network) and tensor.requires_grad
    ]
    found = torch.autograd.grad(total, [net.tensors[name] for name in names], retain_graph=True)
    return {f"grad.{name}": gradient for name, gradient in zip(names, found, strict=True)}


def step(net: Layers, images: Any, model: Options) -> Tensors:
    """What `graft probe` should find."""
    quantizer = model["quantizer"]
    features = encode(net, images, model["autoencoder"])
    z = net.conv("model.enc2code", features, quantizer.get("bits") or quantizer["codebook_dim"], 1).movedim(
        1, -1
    )
    output, indices, losses = quantize(net, z.flatten(0, 2), quantizer)
    features = net.conv("model.code2dec", output.view(z.shape).movedim(-1, 1), features.shape[1], 1)
    made = decode(net, features, images.shape, model["autoencoder"])
    losses["reconstruction"] = F.mse_loss(made, images)
    total = sum(value * {"commitment": 0.25, "entropy": 0.1}.get(name, 1) for name, value in losses.items())
    found = {"output.reconstruction": made, "output.indices": indices.view(z.shape[:3])}

    critic = {"stylegan": stylegan, "titok": titok}.get(model["discriminator"]["use"])
    if critic:
        fake, real = critic(net, made), critic(net, images)
        losses["adversarial"] = F.softplus(-fake).mean()
        losses["discriminator"] = (F.softplus(-real).mean() + F.softplus(fake).mean()) / 2
        last = net.tensors["model.decoder.out.2.weight"]
        pulls = [
            torch.autograd.grad(losses[name], last, retain_graph=True)[0].norm()
            for name in ("reconstruction", "adversarial")
        ]
        weight = (pulls[0] / (pulls[1] + 1e-4)).clamp(0, 1e4)
        total = total + 0.1 * weight * losses["adversarial"]
        found |= {"output.adaptive_weight": weight, "output.logits_fake": fake, "output.logits_real": real}
        found |= gradients(net, "discriminator", losses["discriminator"])
    return found | gradients(net, "model", total) | {f"loss.{name}": value for name, value in losses.items()}


def config_for(quantizer: Options, discriminator: str, tokens: int) -> Options:
    sizes = {"patch_size": 4, "embed_dim": 24, "num_heads": 3, "num_layers": 2, "num_tokens": tokens}
    losses: Options = {"entropy": {"use": "value", "weight": 0.1}}
    if discriminator != "none":
        losses["adversarial"] = {"use": "non_saturating", "adaptive": True}
        losses["discriminator"] = {"use": "non_saturating"}
    model = {
        "plugin": "vqgan",
        "autoencoder": {"use": "titok_net"} | sizes,
        "quantizer": {"entropy_temperature": 0.1} | quantizer,
        "discriminator": {"use": discriminator},
    }
    return {"model": model, "losses": losses}


def check_step(quantizer: Options, discriminator: str, tokens: int, shape: tuple[int, ...]) -> bool:
    torch.manual_seed(0)
    config, net, images = config_for(quantizer, discriminator, tokens), Layers(), torch.rand(shape) * 2 - 1
    expected = step(net, images.double(), config["model"])
    got = probe(config, {name: tensor.float() for name, tensor in net.tensors.items()}, images)
    worst: dict[str, float] = {}
    for name, tensor in expected.items():
        group = name.split(".")[0]
        worst[group] = max(worst.get(group, 0), relative_error(got[name], tensor))
    return report(f"{quantizer}, {discriminator}:", worst, 1e-4)


def check_validation() -> bool:
    """The images are the model's own, with noise: random ones would give an SSIM too near 0."""
    torch.manual_seed(0)
    config, net = config_for({"use": "vq", "codebook_size": 64, "codebook_dim": 4}, "none", 8), Layers()
    noise = torch.rand(5, 3, 16, 24, dtype=torch.float64) * 2 - 1
    images = (step(net, noise, config["model"])["output.reconstruction"] + noise / 4).clamp(-1, 1).detach()
    found = step(net, images, config["model"])
    made = found["output.reconstruction"].detach().clamp(-1, 1)
    pairs = list(zip(((images + 1) / 2).numpy(), ((made + 1) / 2).numpy(), strict=True))
    shares = found["output.indices"].unique(return_counts=True)[1] / found["output.indices"].numel()
    expected = {
        "psnr": sum(peak_signal_noise_ratio(*pair, data_range=1) for pair in pairs) / len(pairs),
        "ssim": sum(structural_similarity(*pair, data_range=1, channel_axis=0) for pair in pairs)
        / len(pairs),
        "codebook_usage": len(shares) / 64,
        "perplexity": float((-(shares * shares.log()).sum()).exp()),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_file({"image": images.float().contiguous()}, folder / "images.safetensors")
        save_file({key: value.detach().float() for key, value in net.tensors.items()}, folder / "weights")
        data = {"source": "tensors", "path": "images.safetensors"}
        config |= {"data": {"train": data, "val": data}, "train": {"steps": 1, "batch_size": 2}}
        (folder / "config.yaml").write_text(json.dumps(config))
        got = json.loads(graft("eval", folder / "config.yaml", "--weights", folder / "weights", "--json"))
    return report(
        "validation:", {key: abs(got[f"val/{key}"] / value - 1) for key, value in expected.items()}, 1e-4
    )


def main() -> int:
    small: Options = {"codebook_size": 64, "codebook_dim": 6}
    large: Options = {"codebook_size": 16384, "codebook_dim": 8}
    quantizers: list[Options] = [
        {"use": "vq"} | large,
        {"use": "vq", "l2_normalize": True, "entropy_temperature": 0.01} | large,
        {"use": "simvq"} | large,
        {"use": "ibq"} | large,
        {"use": "lfq", "bits": 13},
        {"use": "lfq", "bits": 1},
    ]
    # 600 vectors against 16,384 codes are three pieces, the last a short one.
    results = [
        check_step({"use": "vq", "l2_normalize": True} | small, "titok", 5, (2, 3, 20, 28)),
        check_step({"use": "vq"} | small, "stylegan", 5, (2, 3, 16, 16)),
        *(check_step(quantizer, "none", 200, (3, 3, 8, 12)) for quantizer in quantizers),
        check_validation(),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
