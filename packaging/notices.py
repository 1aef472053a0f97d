"""Usage: notices.py OUTPUT PACKAGE=FILE...

Joins the licences of the libraries that are linked into the program, as the build host has them.
"""

import re
import sys
from pathlib import Path

COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")
RULE = "=" * 79


def section(title: str, path: Path) -> str:
    return f"{RULE}\n{title}\n{RULE}\n\n{path.read_text('utf-8', 'replace').strip()}\n"


def notices(files: dict[str, Path]) -> str:
    parts = [
        section(package, path) if path.is_file() else f"{package}: no notice on the build host\n"
        for package, path in sorted(files.items())
    ]
    # Debian's files only point to the common licences, which another system does not have.
    cited = sorted({Path(name) for part in parts for name in COMMON_LICENCE.findall(part)})
    parts += [section(f"Cited above as {path}", path) for path in cited if path.is_file()]
    return "\n".join(["The tranche program holds code from these libraries.\n", *parts])


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    pairs = (word.split("=", 1) for word in sys.argv[2:])
    Path(sys.argv[1]).write_text(notices({name: Path(path) for name, path in pairs}), "utf-8")
