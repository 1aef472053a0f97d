"""The pages of the manual, as prose and as code."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```.*?^```|(?<=\n\n)(?: {4}[^\n]*\n)+", re.M | re.S)
SPAN = re.compile(r"`([^`]+)`")


def prose(page):
    return BLOCK.sub("", page.read_text())


def code(page):
    """Each line of a block that is not C, and each span."""
    found = (block for block in BLOCK.findall(page.read_text()) if not block.startswith("```c\n"))
    blocks = "\n".join(found).replace("\\\n", "")
    spans = [" ".join(span.split()) for span in SPAN.findall(prose(page))]
    return [line.strip() for line in blocks.splitlines()] + spans


def mentions(pattern):
    found = [
        (page.name, match)
        for page in PAGES
        for line in code(page)
        for match in re.findall(pattern, line)
    ]
    assert found
    return found
