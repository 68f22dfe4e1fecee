"""Remote control of a peer program, whichever vendor's it is."""

import json
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from .network import Host
from .process import PATIENCE, poll_until

Event = dict[str, Any]

DURABLE = {"durability": "transient_local"}


def program(name: str) -> str:
    variable = f"INTEROP_{name.upper()}"
    assert variable in os.environ, f"{variable} is unset: use `meson test`"
    return os.environ[variable]


def flags(options: dict[str, object]) -> list[str]:
    """best_effort=True becomes --best-effort, and depth=3 --depth=3."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in options.items() if value is not False]


def quoted(flag: str) -> str:
    name, _, value = flag.partition("=")
    return f'{name} "{value}"' if " " in value else flag


class Peer:
    """One participant. Options are those of the program's --help."""

    def __init__(self, vendor: str, host: Host, **options: object) -> None:
        self.vendor = vendor
        self.host = host
        self.process = host.start(vendor, program(vendor), *flags(options))
        self.ended = False
        self._events: list[Event] = []
        self._endpoints = 0
        self._commands = 0
        self.wait("ready")

    def newest_first(self, name: str, **fields: object) -> Iterator[Event]:
        self._events += map(json.loads, self.process.lines[len(self._events):])
        wanted = dict(fields, event=name).items()
        return (e for e in reversed(self._events) if wanted <= e.items())

    def events(self, name: str, **fields: object) -> list[Event]:
        return list(self.newest_first(name, **fields))[::-1]

    def wait(self, name: str, times: int = 1, timeout: float = PATIENCE,
             **fields: object) -> Event:
        """Returns the event's `times`-th occurrence since the start."""
        return self.process.until(
            lambda: self.events(name, **fields)[times - 1:],
            f"{name} {fields or ''} number {times}", timeout)[0]

    def send(self, command: str, **options: object) -> None:
        self._commands += 1
        self.process.send(" ".join([command, *map(quoted, flags(options))]))

    def finish_commands(self) -> None:
        self.wait("done", self._commands)

    def writer(self, **qos: object) -> "Writer":
        return Writer(self, self._create("writer", qos))

    def reader(self, **qos: object) -> "Reader":
        return Reader(self, self._create("reader", qos))

    def _create(self, kind: str, qos: dict[str, object]) -> int:
        self.send(kind, **qos)
        self.finish_commands()
        self._endpoints += 1
        return self._endpoints - 1

    def kill(self) -> float:
        """Returns the time by which it was dead."""
        self.ended = True
        self.process.kill()
        return time.monotonic()

    def close(self) -> None:
        self.ended = True
        if self.process.running():
            self.process.send("close")
        assert self.process.wait() == 0, self.process.log.read_text()[-4000:]


class Endpoint:
    def __init__(self, peer: Peer, number: int) -> None:
        self.peer = peer
        self.number = number

    def events(self, name: str) -> list[Event]:
        return self.peer.events(name, endpoint=self.number)

    def wait(self, name: str, times: int = 1, **fields: Any) -> Event:
        return self.peer.wait(name, times, endpoint=self.number, **fields)

    def do(self, command: str, **options: object) -> None:
        self.peer.send(command, endpoint=self.number, **options)


class Writer(Endpoint):
    written = 0

    def write(self, count: int = 1, **options: object) -> None:
        """Returns at once; `Peer.finish_commands` waits for the writing."""
        self.written += count
        self.do("write", count=count, **options)


class Reader(Endpoint):
    def counters(self) -> list[int]:
        """Of every sample so far, in order of delivery."""
        runs = self.events("received")
        damaged = [run for run in runs if not run["intact"]]
        assert not damaged, f"wrong payloads: {damaged[:5]}"
        return [counter for run in runs
                for counter in range(run["first"], run["last"] + 1)]

    def _latest_counter(self) -> int:
        runs = self.peer.newest_first("received", endpoint=self.number)
        return next((int(run["last"]) for run in runs), 0)

    def wait_for_counter(self, counter: int) -> None:
        """Until that sample or a later one is the latest. A stream may be as
        slow as the machine makes it, but must not stall."""
        while (latest := self._latest_counter()) < counter:
            self.peer.process.until(lambda: self._latest_counter() > latest,
                                    f"sample after {latest} of {counter}")

    def expect(self, first: int, last: int, size: int = 16) -> None:
        """Exactly these samples arrive: all, once, in order and intact."""
        self.wait_for_counter(last)
        runs = self.events("received")
        complete = self.counters() == list(range(first, last + 1))
        assert complete, f"got {[(r['first'], r['last']) for r in runs]}"
        assert {run["size"] for run in runs} == {size}


def repeat(action: Callable[[], object], seconds: float) -> float:
    """Ten times a second. Returns the time just before the last."""
    end = time.monotonic() + seconds
    while True:
        last = time.monotonic()
        action()
        if last >= end:
            return last
        time.sleep(0.1)


def wait_matched(*endpoints: Endpoint, times: int = 1) -> None:
    for endpoint in endpoints:
        endpoint.wait("matched", times)


def write_until_received(writer: Writer, reader: Reader) -> None:
    """For a volatile reader whose stream has no exact start: until the first
    HEARTBEAT, it cannot tell new samples from old ones."""
    before = writer.written

    def has_begun() -> bool:
        writer.write()
        return any(counter > before for counter in reader.counters())

    poll_until(has_begun, "any new sample")
