"""The log-mel spectrogram that docs/formats.md describes."""

import math

import torch
from peers.base import Config


def mel_of(hertz: float) -> float:
    return 3 * hertz / 200 if hertz < 1000 else 15 + 27 * math.log(hertz / 1000) / math.log(6.4)


class LogMel:
    def __init__(self, options: Config, rate: int) -> None:
        self.fft, self.hop, self.floor = options["fft"], options["hop"], options["floor"]
        self.window = torch.hann_window(options.get("window", self.fft))
        highest = options.get("max_frequency", min(8000, rate / 2))
        mels = torch.linspace(mel_of(options["min_frequency"]), mel_of(highest), options["bands"] + 2)[
            :, None
        ]
        edges = torch.where(mels < 15, 200 * mels / 3, 1000 * 6.4 ** ((mels - 15) / 27))
        low, peak, high = edges[:-2], edges[1:-1], edges[2:]
        hertz = torch.fft.rfftfreq(self.fft, 1 / rate)
        triangles = torch.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).relu()
        self.filters = triangles * 2 / (high - low)

    def __call__(self, audio: torch.Tensor) -> torch.Tensor:
        """[N, 1, samples] -> [N, bands, frames]"""
        spectra = torch.stft(
            audio[:, 0], self.fft, self.hop, len(self.window), self.window, return_complex=True
        )
        return (self.filters @ spectra.abs()).clamp_min(self.floor).log()
