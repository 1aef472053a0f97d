"""A load's process: lines go to its stdin, and JSON objects come back from its stdout."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Message = dict[str, Any]


class LoadError(Exception):
    """A load failed, or did not answer in time."""


class LoadSkippedError(LoadError):
    """A load cannot run on this machine."""


def failure(error: Exception) -> Message:
    return {"skipped" if isinstance(error, LoadSkippedError) else "error": str(error)}


class Job:
    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._messages: queue.Queue[Message | None] = queue.Queue()
        self._last_words = ""
        self.started_s = time.monotonic()
        try:
            self._process = subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                start_new_session=True,
            )
        except OSError as error:
            self._stderr.close()
            raise LoadError(f"cannot start {command[0]}: {error.strerror}") from error
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                # A limiter or a framework may print lines of its own.
                if line.startswith(b"{"):
                    with contextlib.suppress(ValueError):
                        self._messages.put(json.loads(line))
        self._messages.put(None)

    def send(self, line: str) -> None:
        """A process that has died is reported by the next `receive`."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"{line}\n".encode())

    def receive(self, timeout_s: float, meanwhile: Callable[[], object] | None = None) -> Message:
        """`meanwhile` is called over and over during the wait."""
        deadline_s = time.monotonic() + timeout_s
        while meanwhile and self._messages.empty() and time.monotonic() < deadline_s:
            meanwhile()
        try:
            message = self._messages.get(timeout=max(deadline_s - time.monotonic(), 0))
        except queue.Empty:
            raise LoadError(f"no answer in {timeout_s:.0f} s{self._cause()}") from None
        if message is None:
            self._messages.put(None)
            self._await_exit(2)
            self._kill()
            raise LoadError(f"ended with status {self._process.returncode}{self._cause()}")
        if "skipped" in message:
            raise LoadSkippedError(message["skipped"])
        return message

    def last_words(self) -> str:
        """The end of what it wrote to stderr."""
        if not self._stderr.closed:
            size = os.fstat(self._stderr.fileno()).st_size
            tail = os.pread(self._stderr.fileno(), 1500, max(size - 1500, 0))
            self._last_words = tail.decode(errors="replace").strip()
        return self._last_words

    def _cause(self) -> str:
        text = self.last_words()
        return f": {text}" if text else ""

    def _await_exit(self, timeout_s: float) -> None:
        """Leaves the process unreaped, so that its id still names its group."""
        deadline_s = time.monotonic() + timeout_s
        while self._process.returncode is None and time.monotonic() < deadline_s:
            if os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                return
            time.sleep(0.005)

    def signal_group(self, number: int) -> None:
        """As a terminal does."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def _kill(self) -> None:
        self.signal_group(signal.SIGKILL)
        self._process.wait()

    def end_input(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def await_status(self, timeout_s: float) -> int | None:
        """As a shell gives it, or None if the process still runs."""
        self._await_exit(timeout_s)
        if self._process.returncode is not None:
            code = self._process.returncode
            return code if code >= 0 else 128 - code
        ending = os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return ending.si_status + 128 * (ending.si_code != os.CLD_EXITED) if ending else None

    def close(self, patience_s: float = 0) -> None:
        """Ends the process and its children, so that none disturbs the next measurement."""
        self.end_input()
        self._await_exit(patience_s)
        self._kill()
        self.last_words()
        self._stderr.close()


def ask(command: Sequence[str], env: Mapping[str, str], timeout_s: float) -> Message:
    """Runs a command for its one message, and adds the time at which it was started."""
    with contextlib.closing(Job(command, env)) as job:
        message = job.receive(timeout_s)
        job.close(patience_s=5)
        return message | {"spawned": job.started_s}
