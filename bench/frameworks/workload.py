"""What a framework load provides."""

from collections.abc import Callable
from dataclasses import dataclass


class UnavailableError(Exception):
    """The framework is installed but cannot use a GPU."""


@dataclass(frozen=True)
class Workload:
    version: str
    # Does a fixed amount of work and waits for it.
    step: Callable[[], object]
    # What the steps so far computed: the same bytes in every run.
    result: Callable[[], bytes]
    # Gives back cached memory, so that many loads can wait on one card.
    release: Callable[[], object] = lambda: None
