"""Reads the project's tables through the compiler."""

import subprocess
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[2] / "src"


def output_of(*command, text=None):
    words = [str(word) for word in command]
    done = subprocess.run(words, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def table_rows(header, table, parameters, fields):
    """Expands an X-macro table, and returns the chosen fields of each row as text."""
    text = f'#include "{header}"\n#define ROW({parameters}) @ {" | ".join(fields)}\n{table}(ROW)\n'
    expanded = output_of("cc", "-E", "-P", f"-I{SOURCE}", "-x", "c", "-", text=text)
    return [[field.strip() for field in row.split("|")] for row in expanded.split("@")[1:]]


class Hook(NamedTuple):
    symbol: str
    base: str
    since: int
    per_thread: bool
    params: str


def nvml_hooks():
    """(symbol, params) for each row."""
    fields = ["symbol", "params"]
    return table_rows("driver/nvml_hooks.h", "NVML_HOOKS", "kind, symbol, params, ...", fields)


def hooks():
    rows = table_rows(
        "driver/hooks.h",
        "HOOKS",
        "kind, symbol, base, since, stream0, params, ...",
        ["symbol", "base", "since", "stream0", "params"],
    )
    return [
        Hook(symbol, base, int(since), stream0 == "PER_THREAD", params)
        for symbol, base, since, stream0, params in rows
    ]
