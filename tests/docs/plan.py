"""Which of the manual's commands are run, why the others are not, and what each page takes for granted.

Patterns are regular expressions for the beginning of a command.
"""

import re
from dataclasses import dataclass

from pages import Block

SHOWN_ONLY = {"cmake", "cpp", "text", "yaml"}

# A block of Python is run too. Anything else must be in NOT_RUN, which comes first.
RUN = (
    r"(graft|\./run|python|cd|cmake|cc) ",
    r"pip install '?\./python",
    r"torchrun ",
    r"for digit in ",
)

NOT_RUN = {
    r"\./run gpu-check": "needs a GPU, or makes the kit for one",
    r"\./run (build|configure|exec|test)|cmake -B build -DTorch_ROOT": "builds graft",
    r"\./run bench": "builds graft, and times it for minutes",
    r"\.ci/(lint|run)": "is CI itself",
    r"pip (install \"|wheel )|packaging/conda/build|micromamba create": "builds a package; see .ci/packages",
    r"export PKG_CONFIG_PATH=": "needs the wheel installed",
    r"docker ": "needs Docker",
    r"srun ": "needs SLURM",
    r"mpirun ": "needs MPI; see .ci/launchers",
    r"scripts/follow_wandb\.py": "needs the service; tests/python runs it offline",
    r"python -m graft export torchvision:": "downloads from PyTorch's own server",
    r"LD_PRELOAD=\S+simulated_cuda": "needs the build of the tests, which use that device",
    r"tests/|(python=|\$python )": "starts a check of its own",
    r"source scripts/environment\.sh|\"\$\(ensure_environment": "rewrites a reference of the tests",
}


def is_run(block: Block, command: str) -> bool:
    known = block.language == "python" or any(re.match(pattern, command) for pattern in RUN)
    return known and not reason_against(command)


def reason_against(command: str) -> str | None:
    return next((reason for pattern, reason in NOT_RUN.items() if re.match(pattern, command)), None)


@dataclass(frozen=True)
class Scene:
    """What a page's reader has already, besides the files of stand_ins.py."""

    before: tuple[str, ...] = ()  # Shell commands that make it.
    variables: str = ""  # Python that comes before each of the page's blocks.
    job: str | None = None  # The pattern of a command that trains, unshortened, while the page goes on.


def _trained(config: str, run: str, overrides: str = "") -> str:
    return f"graft train {config} {overrides} --run-dir {run}"


def _compiled(kind: str, name: str, version: str = "0.1.0") -> str:
    return (
        f"(graft new {kind} {name} --lang c && cd {name} && sed -i s/0.1.0/{version}/ CMakeLists.txt"
        f" && cmake -B build && cmake --build build && cp build/{name}.so ../build)"
    )


_PACKAGE = "pip install ./python"
_ON_A_TABLE = (
    "data.train='{source: manifest, path: test.csv, fields: {image: {column: file}, label: {column: kind}}}'"
)

SCENES = {
    "changes": Scene(job=r"graft train "),
    "check": Scene(
        (_compiled("model", "my_model"), _compiled("loss", "my_loss"), "cp my_model/config.yaml .")
    ),
    "checkpoints": Scene((_trained("configs/dcgan/smoke.yaml", "runs/demo"),)),
    "config": Scene(job=r"graft train my\.yaml log\.reporters"),
    "embedding": Scene(('ln -s "$GRAFT_HOME" FOLDER',)),
    "exported": Scene(
        ("mkdir pictures && cp -r photos pictures/train && cp -r photos pictures/val",),
        variables="import torch\n"
        "module = torch.nn.Sequential(torch.nn.AvgPool2d(56), torch.nn.Flatten(), torch.nn.Linear(48, 2))\n"
        "images = torch.zeros(2, 3, 224, 224)",
    ),
    "mae": Scene((_trained("configs/mae/smoke.yaml", "RUN"),)),
    "metrics": Scene((_trained("my.yaml", "RUN"),)),
    "optimizers": Scene((_trained("my.yaml", "RUN"),)),
    "predict": Scene(
        (
            _trained("my.yaml", "runs/pets", f"{_ON_A_TABLE} data.val=null"),
            _trained("configs/vqgan/smoke.yaml", "runs/vq"),
            _trained(
                "configs/dcgan/smoke.yaml",
                "runs/gan",
                "data.train.size=8 data.val.size=8 eval.batch_size=500",
            ),
        )
    ),
    "python": Scene(
        variables="import torch\n"
        "model = torch.nn.Sequential(torch.nn.AvgPool2d(56), torch.nn.Flatten(), torch.nn.Linear(48, 2))"
    ),
    "report": Scene(
        (
            _trained("my.yaml", "runs/baseline"),
            _trained("my.yaml", "runs/wider", "model.width=32"),
            "graft sweep my.yaml seed=1,2 --out runs/grid",
        )
    ),
    "shipping": Scene((_compiled("model", "my_gan", "1.2.0"),)),
    "text": Scene((_PACKAGE,)),
    "vqgan": Scene(("graft export configs/vqgan/taming.yaml data.train.source=synthetic --out model.pt",)),
}
