"""The parts of the manual page that come from the help, in roff."""

import re

from help_text import Block, Command


def escape(text: str) -> str:
    for plain, escaped in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")):
        text = text.replace(plain, escaped)
    return rf"\&{text}" if text.startswith(".") else text


def styled(syntax: str) -> str:
    """Bold for what is typed as it stands, and italics for placeholders."""

    def style(word: re.Match[str]) -> str:
        return rf"\f{'I' if word[0][0].isupper() else 'B'}{escape(word[0])}\fR"

    return re.sub(r"[\w-]+", style, syntax)


def block_lines(block: Block) -> list[str]:
    lines = [".PP", escape(block.heading or block.prose)] if block.heading or block.prose else []
    for option in block.options:
        lines += [".TP", styled(option.forms), escape(option.text)]
    if block.lines:
        lines += [".PP", ".RS 2", ".EX", *map(escape, block.lines), ".EE", ".RE"]
    return lines


def usage_lines(commands: list[Command]) -> list[str]:
    return [line for command in commands for usage in command.usages for line in synopsis(usage)]


def synopsis(usage: str) -> list[str]:
    return [".in +4n", ".ti -4n", styled(usage), ".in"]


def body_lines(command: Command) -> list[str]:
    return [line for block in command.blocks for line in block_lines(block)]


def parts(top: Command, commands: list[Command]) -> dict[str, list[str]]:
    sections = []
    for command in commands:
        sections += [f".SS {escape(command.name)}", *usage_lines([command]), *body_lines(command)]
    return {
        "SYNOPSIS": usage_lines(commands),
        "DESCRIPTION": body_lines(top)[1:],
        "COMMANDS": sections,
    }
