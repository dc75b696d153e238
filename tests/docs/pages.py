"""Reads the manual's pages: their fenced blocks, and the commands in those."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

_FENCED = re.compile(
    r"(?:Save this as `(?P<file>[^`]+)`:\n\n)?"
    r"^(?P<indent> *)(?P<fence>```+|~~~+)(?P<language>.*?)\n(?P<text>.*?)^(?P=indent)(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    place: str  # Such as docs/runs.md:3.
    language: str
    text: str
    file: str | None  # The NAME of a "Save this as `NAME`:" just before it.

    @property
    def commands(self) -> list[str]:
        """A shell command is a line, with the indented ones below it. A block of Python is one command."""
        if self.file or self.language not in ("sh", "python"):
            return []
        if self.language == "python":
            return [self.text.rstrip()]
        return re.findall(r"^[^#\s].*(?:\n .*)*", self.text, re.MULTILINE)


def all_pages() -> dict[str, Path]:
    files = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
    return {file.stem: file for file in files}


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    return [
        Block(
            place_of(page, text, found.start("fence")),
            found["language"],
            re.sub(f"(?m)^{found['indent']}", "", found["text"]),
            found["file"],
        )
        for found in _FENCED.finditer(text)
    ]


def prose_of(page: Path) -> str:
    """The page with empty lines in place of its blocks."""
    return _FENCED.sub(lambda found: "\n" * found[0].count("\n"), page.read_text(encoding="utf-8"))


def place_of(page: Path, text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    return f"{page.relative_to(ROOT)}:{line}"
