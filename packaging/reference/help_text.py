"""The program's commands and flags, read from its own --help."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Kind = Literal["none", "text", "words", "file", "directory", "user", "tenant", "command"]

_FORM = r"--?[a-zA-Z][\w-]*(?: [^\s,]+(?=, -|  |$)| [A-Z]+\b)?"
_OPTION = re.compile(rf" {{2,6}}({_FORM}(?:, {_FORM})*)(?: +(.*))?")
_CHOICE = r"[a-z][a-z-]*"
_KIND_OF_PLACEHOLDER: dict[str, Kind] = {
    "FILE": "file",
    "PAGE": "file",
    "PATH": "file",
    "SOCKET": "file",
    "DIR": "directory",
    "USER": "user",
    "NAME|UID": "user",
}


@dataclass
class Option:
    forms: str  # as the help has them: "-o, --output FILE"
    text: str

    @property
    def flags(self) -> list[str]:
        return [form.split()[0] for form in self.forms.split(", ")]

    @property
    def placeholder(self) -> str:
        return self.forms.split(", ")[-1].partition(" ")[2]

    @property
    def summary(self) -> str:
        return re.split(r";|\. | \(default", self.text)[0]

    @property
    def choices(self) -> list[str]:
        """From a placeholder such as "csv|jsonl", or a clause such as "high, normal or low"."""
        if re.fullmatch(rf"{_CHOICE}(\|[a-z+-]+)*", self.placeholder):
            return self.placeholder.split("|")
        for clause in re.split(r"[:;] ", re.sub(r" \(.*?\)", "", self.text)):
            if self.placeholder and re.fullmatch(rf"{_CHOICE}(, {_CHOICE})* or {_CHOICE}", clause):
                return re.split(", | or ", clause)
        return []


@dataclass
class Block:
    """A paragraph of prose, or a list of options or of lines to show as they are."""

    heading: str = ""
    prose: str = ""
    options: list[Option] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


@dataclass
class Flag:
    name: str
    summary: str
    kind: Kind
    choices: list[str]


@dataclass
class Command:
    name: str  # empty for the program itself
    summary: str
    usages: list[str]
    blocks: list[Block]

    @property
    def operand(self) -> Kind:
        if any("CMD" in usage for usage in self.usages):
            return "command"
        first = [*self.usages[0].split()[2:], ""][0].strip("[].")
        if first == "NAME" and "tenant" in self.summary:
            return "tenant"
        return _KIND_OF_PLACEHOLDER.get(first, "text" if first == "NAME" else "none")

    @property
    def flags(self) -> list[Flag]:
        """Each spelling once, though the help may list it with several kinds of value."""
        found: dict[str, Flag] = {}
        for option in (option for block in self.blocks for option in block.options):
            for name in option.flags:
                flag = found.setdefault(name, Flag(name, option.summary, self._kind(option), []))
                flag.choices += option.choices
                if flag.choices:
                    flag.kind = "words"
        return list(found.values())

    def _kind(self, option: Option) -> Kind:
        if not option.placeholder:
            return "none"
        if "--name" in option.flags and self.operand == "command":
            return "tenant"
        return _KIND_OF_PLACEHOLDER.get(option.placeholder, "text")


def _options(lines: list[str]) -> list[Option]:
    options: list[Option] = []
    for line in lines:
        if match := _OPTION.fullmatch(line):
            options.append(Option(match[1], match[2] or ""))
        else:
            options[-1].text = f"{options[-1].text} {line.strip()}".strip()
    return options


def _block(paragraph: str) -> Block:
    lines = paragraph.splitlines()
    first_indented = next((i for i, line in enumerate(lines) if line.startswith(" ")), None)
    if first_indented is None:
        return Block(prose=" ".join(lines))
    heading, body = " ".join(lines[:first_indented]), lines[first_indented:]
    if _OPTION.fullmatch(body[0]):
        return Block(heading, options=_options(body))
    return Block(heading, lines=[line.removeprefix("  ") for line in body])


def parse(name: str, summary: str, text: str) -> Command:
    usage, *paragraphs = text.strip().split("\n\n")
    words = " ".join(usage.removeprefix("Usage:").split())
    usages = re.split(r" (?:or: )?(?=tranche )", words)
    return Command(name, summary, usages, [_block(paragraph) for paragraph in paragraphs])


def output_of(program: Path, *words: str) -> str:
    return subprocess.run([program, *words], stdout=subprocess.PIPE, text=True, check=True).stdout


def read(program: Path) -> tuple[Command, list[Command]]:
    """The program itself, and each command that it lists."""
    top = parse("", "", output_of(program, "--help"))
    (listing,) = (block for block in top.blocks if block.heading == "Commands:")
    top.blocks.remove(listing)
    rows = (row.split(maxsplit=1) for row in re.split(r"\n(?=\S)", "\n".join(listing.lines)))
    return top, [
        parse(name, " ".join(summary.split()), output_of(program, name, "--help"))
        for name, summary in rows
    ]
