"""A `tranche exporter` on the loopback interface, and the samples on its page."""

import contextlib
import re
import socket
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .job import Job, LoadError

_SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.M)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_PATIENCE_S = 10
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def fetch(url: str) -> str:
    with _DIRECT.open(url, timeout=_PATIENCE_S) as reply:
        return str(reply.read().decode())


@dataclass(frozen=True)
class Page:
    text: str

    def value(self, name: str, **labels: str) -> float | None:
        """Of the first sample with at least these labels."""
        for found, pairs, value in _SAMPLE.findall(self.text):
            if found == name and labels.items() <= dict(_LABEL.findall(pairs)).items():
                return float(value)
        return None


@dataclass(frozen=True)
class Exporter:
    url: str
    first_page: Page
    # From just before its process was started.
    first_page_s: float
    pid: int

    def scrape(self) -> Page:
        return Page(fetch(self.url))


@contextlib.contextmanager
def exporting(program: Sequence[str], env: Mapping[str, str], *flags: str) -> Iterator[Exporter]:
    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}/metrics"
    with contextlib.closing(Job([*program, "exporter", "-a", address, *flags], env)) as job:
        page = None
        while page is None:
            try:
                page = Page(fetch(url))
            except OSError as error:
                if time.monotonic() > job.started_s + _PATIENCE_S:
                    raise LoadError(f"the exporter does not answer: {job.last_words()}") from error
                time.sleep(0.002)
        yield Exporter(url, page, time.monotonic() - job.started_s, job.pid)
