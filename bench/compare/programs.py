"""The ordinary programs: what people write who have never read how the library's loop works."""

from dataclasses import dataclass
from typing import Literal

from .works import KIB, MIB


@dataclass(frozen=True)
class Behaviour:
    """Each field is a flag of both ends, and bench/ordinary/main.cpp describes it. Times are in seconds."""
    size: int
    depth: int = 10
    topics: int = 1
    best_effort: bool = False
    skips_match: bool = False
    computing: float = 0
    rounds: int = 1
    burst: int = 1
    pause: Literal["sleep", "poll", "run"] = "sleep"
    period: float = 0
    last_wait: float = 0
    callback: float = 0


@dataclass(frozen=True)
class Program:
    title: str
    behaviour: Behaviour
    loss_percent: int = 0
    # A program that writes one sample is started several times, so that a share means something.
    starts: int = 1
    # It keeps a core busy, so nothing else may run beside it.
    is_heavy: bool = False

    @property
    def name(self) -> str:
        return f"ordinary: {self.title}"


KEEP_ALL = 0
FRAME = 640 * 480 * 3

PROGRAMS = [
    Program("publish and sleep, 4 KiB at 100 Hz", Behaviour(4 * KIB, rounds=300, period=0.01)),
    Program("the same, with no wait for a match",
            Behaviour(4 * KIB, rounds=300, period=0.01, skips_match=True)),
    Program("publish, poll and sleep, 30 kB at 30 Hz",
            Behaviour(30_000, rounds=90, pause="poll", period=1 / 30)),
    Program("publish, poll and sleep, 900 kB at 30 Hz",
            Behaviour(FRAME, rounds=90, pause="poll", period=1 / 30), is_heavy=True),
    Program("bursts of 100 x 4 KiB",
            Behaviour(4 * KIB, rounds=5, burst=100, pause="run", period=0.2), is_heavy=True),
    Program("two topics, then a sleep", Behaviour(32, topics=2, rounds=20, period=0.1)),
    Program("compute for 12 s, then write 100",
            Behaviour(32, KEEP_ALL, computing=12, burst=100, last_wait=5)),
    Program("compute for 12 s, then write one", Behaviour(32, KEEP_ALL, computing=12, last_wait=5)),
    Program("a callback of 20 ms, and a backlog of 2,000",
            Behaviour(32, KEEP_ALL, burst=2000, last_wait=60, callback=0.02)),
    Program("write 1 MiB and return", Behaviour(MIB, KEEP_ALL), starts=5),
    Program("write 1 MiB and return, 1% loss", Behaviour(MIB, KEEP_ALL), loss_percent=1, starts=10),
    Program("best-effort frames, 900 kB at 30 Hz",
            Behaviour(FRAME, 5, best_effort=True, rounds=90, pause="run", period=1 / 30), is_heavy=True),
]
