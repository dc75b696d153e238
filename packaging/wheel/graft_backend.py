"""The PEP 517 back end of the repository's root: python/'s package, with a whole installation inside it.

setuptools builds the package and its metadata, from python/pyproject.toml. ./run builds the installation.
The one config setting is `compression`, deflate's level from 0 to 9.
"""

import base64
import contextlib
import csv
import hashlib
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from setuptools import build_meta

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

Settings = dict[str, str] | None


@contextlib.contextmanager
def _inside_python_project() -> Iterator[None]:
    """Works in a copy of python/ that also declares the `graft` command, which would hide a real one."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        leftovers = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
        shutil.copytree(ROOT / "python", folder, ignore=leftovers, dirs_exist_ok=True)
        with Path(folder, "pyproject.toml").open("a") as project:
            project.write('\n[project.scripts]\ngraft = "graft.installation:main"\n')
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


def _run(*arguments: str | Path, capture: bool = False) -> str:
    """Calls ./run, without the paths by which pip isolates a build: they would reach conda's own Python."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    output = subprocess.PIPE if capture else None
    done = subprocess.run([ROOT / "run", *arguments], env=environment, stdout=output, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"graft: `./run {arguments[0]}` has failed; the cause is above.")
    return done.stdout or ""


def _install(prefix: Path) -> None:
    _run("build")
    _run("exec", "cmake", "--install", ROOT / "build", "--prefix", prefix, capture=True)
    # A wheel cannot hold the link that -lgraft finds. A linker script does the same.
    link = prefix / "lib/libgraft.so"
    target = link.readlink()
    link.unlink()
    link.write_text(f"INPUT({target})\n")
    if links := [str(path) for path in prefix.rglob("*") if path.is_symlink()]:
        raise SystemExit(f"graft: a wheel cannot hold these links: {', '.join(links)}")


def _platform_tag(prefix: Path) -> str:
    """The installation carries every library but glibc, so the newest glibc that it asks for decides."""
    binaries = [*prefix.glob("bin/*"), *prefix.glob("lib/*.so.*"), *prefix.glob("lib/graft/*/*.so*")]
    headers = _run("exec", "objdump", "-p", *binaries, capture=True)
    headers = headers.replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36")
    minor = max(map(int, re.findall(r"\bGLIBC_2\.(\d+)", headers)))
    return f"manylinux_2_{minor}_{platform.machine()}"


def _pack(tree: Path, dist_info: Path, wheel: Path, level: int) -> None:
    """Writes RECORD, and zips the tree with the metadata last."""
    record = dist_info / "RECORD"
    files = [path for path in tree.rglob("*") if path.is_file() and path != record]
    files.sort(key=lambda path: (dist_info in path.parents, path))
    with record.open("w", newline="") as text:
        table = csv.writer(text, lineterminator="\n")
        for path in files:
            content = path.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            table.writerow([path.relative_to(tree), f"sha256={digest}", len(content)])
        table.writerow([record.relative_to(tree), "", ""])
    with zipfile.ZipFile(
        wheel, "w", zipfile.ZIP_DEFLATED, compresslevel=level, strict_timestamps=False
    ) as archive:
        for path in [*files, record]:
            archive.write(path, path.relative_to(tree))


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    destination = os.path.abspath(metadata_directory)
    with _inside_python_project():
        return str(build_meta.prepare_metadata_for_build_wheel(destination))


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    level = (config_settings or {}).get("compression", "6")
    if not re.fullmatch("[0-9]", str(level)):
        raise SystemExit(f"graft: the config setting `compression` must be from 0 to 9, but it is {level!r}.")

    (ROOT / "build").mkdir(exist_ok=True)  # The installation has over a gigabyte, and /tmp may be in memory.
    with tempfile.TemporaryDirectory(prefix="wheel-", dir=ROOT / "build") as folder:
        tree = Path(folder, "tree")
        with _inside_python_project():
            shutil.unpack_archive(Path(folder, build_meta.build_wheel(folder)), tree, "zip")
        (dist_info,) = tree.glob("*.dist-info")

        prefix = tree / "graft/_installation"
        _install(prefix)
        cmake_package = dist_info.with_suffix(".data") / "data/share/cmake/graft"
        cmake_package.mkdir(parents=True)
        shutil.copy(HERE / "graftConfig.cmake", cmake_package)
        shutil.copy(prefix / "lib/cmake/graft/graftConfigVersion.cmake", cmake_package)

        tag = f"py3-none-{_platform_tag(prefix)}"
        (dist_info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: {__name__}\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
        wheel = Path(folder, f"{dist_info.stem}-{tag}.whl")
        _pack(tree, dist_info, wheel, int(level))
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    """The files that git tracks, as they are now."""
    tracked = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True, check=False)
    if not tracked.stdout:
        raise SystemExit(f"graft: a source distribution is made from a git checkout, and {ROOT} is none.")
    with tempfile.TemporaryDirectory() as folder:
        dist_info = Path(folder, prepare_metadata_for_build_wheel(folder))
        name = f"{dist_info.stem}.tar.gz"
        with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
            archive.add(dist_info / "METADATA", f"{dist_info.stem}/PKG-INFO")
            for file in tracked.stdout.rstrip("\0").split("\0"):
                archive.add(ROOT / file, f"{dist_info.stem}/{file}")
    return name
