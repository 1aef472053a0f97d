"""Writes what each check gave to the file that OUTCOMES names."""

import hashlib
import json
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Check = Callable[[], object]
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")


def note(name: str, kind: str, detail: str = "") -> None:
    """`kind` is passed, failed or skipped. Addresses differ between any two runs."""
    line = _ADDRESS.sub("0x", json.dumps({"name": name, "kind": kind, "detail": detail}))
    with open(os.environ["OUTCOMES"], "a", encoding="utf-8") as file:
        print(line, file=file)


def digest(arrays: Iterable[Any]) -> str:
    """Of the bytes of NumPy arrays."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(array.tobytes())
    return state.hexdigest()


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


def error_of(action: Check) -> str:
    """For a check whose result is an error."""
    try:
        action()
    except Exception as error:
        return first_line(error)
    raise AssertionError("there was no error")


def run_checks(checks: Mapping[str, Check]) -> None:
    """Runs those that the command line names."""
    for name in sys.argv[1:]:
        try:
            note(name, "passed", str(checks[name]()))
        except Exception as error:
            traceback.print_exc()
            note(name, "failed", first_line(error))
