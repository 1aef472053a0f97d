"""A pytest plugin that notes each test's outcome, and gives numba's tests what they need."""

from typing import Any

import numpy
import pytest
from outcomes import note

# numba-cuda 0.30 compiles nothing without this alias, which NumPy 2.5 dropped.
vars(numpy).setdefault("row_stack", numpy.vstack)


def _no_dumps(request: Any) -> None:
    request.cls._dump_failed_filechecks = False


# numba's tests ask for this, and its wheel lacks the conftest.py that gives it.
initialize_from_pytest_config = pytest.fixture(_no_dumps, name="initialize_from_pytest_config")


def pytest_runtest_logreport(report: Any) -> None:
    if report.when != "call" and report.passed:
        return
    crash = getattr(report.longrepr, "reprcrash", None)
    detail = crash.message.splitlines()[0] if report.failed and crash else ""
    note(f"{report.nodeid} ({report.when})", report.outcome, detail)


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        note(f"{report.nodeid} (collection)", "failed", str(report.longrepr).splitlines()[-1])
