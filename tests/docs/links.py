"""Finds links to files and headings that do not exist. It follows none that leaves the repository."""

import re
from collections.abc import Iterator
from pathlib import Path

from pages import place_of, prose_of


def _anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    text = prose_of(page)
    for link in re.finditer(r"\]\((?!https?:)([^)\s]+)\)", text):
        name, _, anchor = link[1].partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in _anchors(target)):
            yield f"{place_of(page, text, link.start())}: the link {link[1]} leads nowhere"
