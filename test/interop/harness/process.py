"""A child process whose output can be waited for."""

import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it is generous.
PATIENCE = 40.0


class Process:
    """Standard output goes to `lines` and, with standard error, to `log`."""

    def __init__(self, command: list[str], log: Path) -> None:
        self.log = log
        self.lines: list[str] = []
        self._changed = threading.Condition()
        self._ended = False
        with log.open("a") as errors:
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=errors, text=True, errors="replace")
        self.pid = self._child.pid
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self._child.stdout
        with self._child.stdout as output, self.log.open("a", 1) as log:
            for line in output:
                log.write(line)
                with self._changed:
                    self.lines.append(line.rstrip("\n"))
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def send(self, line: str) -> None:
        print(line, file=self._child.stdin, flush=True)

    def until(self, found: Callable[[], T | None], what: str,
              timeout: float = PATIENCE) -> T:
        """Waits for the output to make `found` true, and returns its value."""
        with self._changed:
            self._changed.wait_for(lambda: found() or self._ended, timeout)
            if value := found():
                return value
            why = "it ended" if self._ended else f"{timeout} s passed"
        raise AssertionError(f"{self.log.stem}: {why} with no {what}")

    def wait(self, timeout: float = PATIENCE) -> int:
        status = self._child.wait(timeout)
        self._reader.join()
        return status

    def running(self) -> bool:
        return self._child.poll() is None

    def terminate(self) -> int:
        self._child.terminate()
        return self.wait()

    def kill(self) -> None:
        self._child.kill()
        self.wait()
        assert self._child.stdin
        try:
            self._child.stdin.close()
        except BrokenPipeError:
            pass


def poll_until(holds: Callable[[], object], what: str) -> None:
    """For the few conditions that nothing announces."""
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
