"""The tables of commands and flags that each shell's completion works from."""

import re
from shlex import quote

from help_text import Command, Flag, Kind

ZSH_ACTIONS: dict[Kind, str] = {
    "text": "value: ",
    "file": "file:_files",
    "directory": "directory:_files -/",
    "user": "user:_users",
    "tenant": "tenant:_tranche_tenants",
}
FISH_ACTIONS: dict[Kind, str] = {
    "none": "",
    "text": "-x",
    "file": "-r -F",
    "directory": "-x -a '(__fish_complete_directories)'",
    "user": "-x -a '(__fish_complete_users)'",
    "tenant": "-x -a '(__tranche_tenants)'",
}


def bash(top: Command, commands: list[Command]) -> dict[str, list[str]]:
    rows = {"commands": " ".join(command.name for command in commands)}
    for command in (top, *commands):
        rows[f"flags {command.name}"] = " ".join(flag.name for flag in command.flags)
        rows[f"operand {command.name}"] = command.operand
        for flag in command.flags:
            if flag.kind != "none":
                rows[f"value {command.name} {flag.name}"] = " ".join([flag.kind, *flag.choices])
    return {"TABLE": [f"[{quote(key)}]={quote(value)}" for key, value in rows.items()]}


def zsh_flag(flag: Flag) -> str:
    summary = re.sub(r"[][\\]", r"\\\g<0>", flag.summary)
    if flag.kind == "none":
        return f"{flag.name}[{summary}]"
    action = f"value:({' '.join(flag.choices)})" if flag.choices else ZSH_ACTIONS[flag.kind]
    return f"{flag.name}{'=' if flag.name.startswith('--') else '+'}[{summary}]:{action}"


def zsh_specs(command: Command) -> str:
    specs = [zsh_flag(flag) for flag in command.flags]
    if command.operand == "command":
        specs.append("(-)*:::command:_tranche_hand_over")
    elif command.operand != "none":
        specs.append(f"1:{ZSH_ACTIONS[command.operand]}")
    return " ".join(map(quote, specs))


def zsh(top: Command, commands: list[Command]) -> dict[str, list[str]]:
    return {
        "COMMANDS": [quote(f"{command.name}:{command.summary}") for command in commands],
        "FLAGS": [zsh_specs(top)],
        "CASES": [f"{command.name}) specs=({zsh_specs(command)}) ;;" for command in commands],
    }


def fish_quote(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def fish_flag(command: Command, flag: Flag) -> str:
    spelling = f"{'-l' if flag.name.startswith('--') else '-s'} {flag.name.lstrip('-')}"
    action = f"-x -a '{' '.join(flag.choices)}'" if flag.choices else FISH_ACTIONS[flag.kind]
    condition = f"__tranche_takes_flags {command.name}".strip()
    return f"complete -c tranche -n '{condition}' {spelling} -d {fish_quote(flag.summary)} {action}"


def fish(top: Command, commands: list[Command]) -> dict[str, list[str]]:
    lines = [fish_flag(top, flag) for flag in top.flags]
    for command in commands:
        valued = (flag.name for flag in command.flags if flag.kind != "none")
        lines += [
            f"set -g __tranche_{command.name.replace('-', '_')} {command.operand} "
            + " ".join(valued),
            f"complete -c tranche -n __tranche_takes_command -a {command.name} "
            f"-d {fish_quote(command.summary)}",
            *(fish_flag(command, flag) for flag in command.flags),
        ]
    return {"TABLE": [line.rstrip() for line in lines]}
