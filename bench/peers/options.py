"""What compare.py tells each of its PyTorch programs."""

import argparse
import sys
from pathlib import Path
from typing import Any

import torch

from .base import COMPILE_MODES


def _set_up_compiler() -> None:
    from torch._inductor import config, cpu_vec_isa

    if (own := Path(sys.executable).with_name("g++")).exists():
        config.cpp.cxx = (str(own),)
    if not cpu_vec_isa.pick_vec_isa():
        sys.exit(
            "bench: torch.compile would use no vector instructions with this compiler; set CXX to another"
        )


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Also sets PyTorch up as they say."""
    parser.add_argument("--variant", choices=["eager", "tuned", *COMPILE_MODES], default="eager")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--faster-products", action="store_true", help="see peers/products.py")
    parser.add_argument("--every", type=int, default=1, help="steps from line to line, after the first")
    parser.add_argument("--export", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    if options.variant in COMPILE_MODES and options.device == "cpu":
        _set_up_compiler()
    if options.faster_products:
        from .products import use_faster_products

        use_faster_products(compiled=options.variant in COMPILE_MODES)
    return options


def precision_of(options: argparse.Namespace) -> Any:
    """The context of a forward pass."""
    return torch.autocast(options.device, torch.bfloat16, enabled=options.precision == "bf16")
