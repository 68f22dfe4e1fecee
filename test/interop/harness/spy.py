"""Runs rtpskit-spy on a host."""

import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from . import puppet
from .network import Host
from .pairing import OTHERS, US
from .peer import Event, program
from .process import poll_until

VENDORS = [US, *OTHERS]


class Spy:
    def __init__(self, host: Host, *arguments: str,
                 reach: str = "subnet") -> None:
        self.process = host.start(
            "spy", program("spy"), *arguments, f"--range={reach}")

    def events(self, **fields: object) -> list[Event]:
        return [event for event in map(json.loads, list(self.process.lines))
                if fields.items() <= event.items()]

    def wait(self, times: int = 1, **fields: object) -> Event:
        return self.process.until(lambda: self.events(**fields)[times - 1:],
                                  f"{fields} number {times}")[0]

    def wait_to_say(self, text: str) -> None:
        """On either stream."""
        poll_until(lambda: text in self.said(), repr(text))

    def said(self) -> str:
        return self.process.log.read_text()

    def text(self, status: int = 0) -> str:
        """Its standard output, once it has ended with that status."""
        assert self.process.wait() == status, self.said()
        return "\n".join(self.process.lines)

    def json(self, status: int = 0) -> Any:
        return json.loads(self.text(status))

    def signal(self, number: int) -> None:
        os.kill(self.process.pid, number)

    def interrupt(self) -> str:
        self.signal(signal.SIGINT)
        return self.text()


def endpoints_in(listing: Any) -> list[Event]:
    return [endpoint for participant in listing["participants"]
            for endpoint in participant["endpoints"]]


def only_one(items: list[Any], holds: Callable[[Any], object]) -> Any:
    found, = filter(holds, items)
    return found


def role(topic: bytes, name: bytes = b"T",
         qos: dict[int, bytes] | None = None) -> dict[str, object]:
    """A puppet's endpoint. `name` is that of its type and its partition."""
    return {"topic": topic.hex(), "name": name.hex(),
            "qos": [(pid, value.hex()) for pid, value in (qos or {}).items()]}


def start_puppet(host: Host, name: bytes = b"puppet", **part: object) -> None:
    part = {"name": name.hex(), "address": host.address,
            "writers": [], "readers": [], **part}
    process = host.start(
        "puppet", sys.executable, puppet.__file__, json.dumps(part))
    process.until(lambda: process.lines, "start")
