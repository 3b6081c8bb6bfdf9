#!/usr/bin/python3
"""Checks that each relative link in the Markdown files given leads to a file, and to a heading."""

import re
import sys
from functools import cache
from pathlib import Path

FENCED = re.compile(r"^```.*?^```", re.S | re.M)
CODE_OR_LINK = re.compile(r"^\n(?: {4}.*\n)+|`[^`]*`|\]\(([^)\s]+)\)", re.M)


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text())


@cache
def anchors_of(page: Path) -> set[str]:
    """As GitHub names them: a heading that repeats gets -1, -2 and so on."""
    anchors: set[str] = set()
    for heading in re.findall(r"^#+ (.*)", prose_of(page), re.M):
        name = re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-")
        anchor, repeats = name, 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{name}-{repeats}"
        anchors.add(anchor)
    return anchors


def fault_of(page: Path, link: str) -> str | None:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not target.exists():
        return "no such file"
    if anchor and target.suffix == ".md" and anchor not in anchors_of(target):
        return "no such heading"
    return None


def main() -> int:
    status = 0
    for page in map(Path, sys.argv[1:]):
        for link in CODE_OR_LINK.findall(prose_of(page)):
            if link and not re.match(r"\w+:", link) and (fault := fault_of(page, link)):
                print(f"{page}: {link}: {fault}")
                status = 1
    return status


sys.exit(main())
