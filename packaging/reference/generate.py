"""Usage: generate.py PROGRAM DIRECTORY

Writes the manual page and the shells' completions, from the templates here and the program's help.
"""

import re
import sys
from pathlib import Path

import help_text
import manual
import shells

TEMPLATES = {
    "tranche.1": manual.parts,
    "tranche.bash": shells.bash,
    "tranche.zsh": shells.zsh,
    "tranche.fish": shells.fish,
}


def fill(template: str, parts: dict[str, list[str]]) -> str:
    """A comment that holds only @NAME@ gives way to that part, at the same indentation."""
    return re.sub(
        r'^( *)(?:#|\.\\") @(\w+)@\n',
        lambda mark: "".join(f"{mark[1]}{line}\n" for line in parts[mark[2]]),
        template,
        flags=re.M,
    )


def main(program: Path, directory: Path) -> None:
    top, commands = help_text.read(program)
    version = help_text.output_of(program, "--version").split()[-1]
    for name, parts_of in TEMPLATES.items():
        template = (Path(__file__).parent / name).read_text().replace("@VERSION@", version)
        (directory / name).write_text(fill(template, parts_of(top, commands)))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
