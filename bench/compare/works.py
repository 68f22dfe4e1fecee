"""The rows of the benchmark, and what each must reach."""

from dataclasses import dataclass
from typing import Literal

KIB = 1024
MIB = KIB * KIB
SIZE_NAMES = {32: "32 B", KIB: "1 KiB", 64 * KIB: "64 KiB", MIB: "1 MiB"}
MOST_SENT_TWICE_ON_SLOW_LINK = 0.05
MOST_CONTROL_P99_US = 30_000


@dataclass(frozen=True)
class Link:
    offload: bool = False
    loss_percent: int = 0
    mbit: int | None = None

    @property
    def kind(self) -> str:
        """What the peers are tuned for."""
        return "slow" if self.mbit else "lossy" if self.loss_percent else "clean"


@dataclass(frozen=True)
class Goal:
    """A bound on the ratio to a reference: the least for a rate, the most for a time."""
    ratio: float
    reference: Literal["the best peer", "bare UDP", "the link"]


@dataclass(frozen=True)
class Work:
    name: str
    size: int
    link: Link
    goal: Goal | None = None
    kind: Literal["stream", "round trip", "fairness"] = "stream"
    spin: bool = False
    # No contender may hold a sample back to share a datagram or a system call. Other tuning stays.
    unbatched: bool = False
    # The peers' configurations in which they also run against rtpskit.
    mixed: tuple[str, ...] = ()

    @property
    def length(self) -> int:
        """As a multiple of the usual: a slow link carries few samples, and a p99 needs hundreds."""
        return 3 if self.kind == "fairness" else 2 if self.link.mbit else 1


def stream(size: int, condition: str, link: Link, goal: Goal | None, mixed: tuple[str, ...] = ()) -> Work:
    return Work(f"{SIZE_NAMES[size]}, {condition}", size, link, goal, mixed=mixed)


def unbatched(condition: str, link: Link) -> Work:
    return Work(f"32 B, unbatched, {condition}", 32, link, peer(2), unbatched=True)


def peer(ratio: float) -> Goal:
    return Goal(ratio, "the best peer")


OFFLOAD = Link(offload=True)
SLOW = Link(mbit=20)
BOTH = ("default", "tuned")

WORKS = [
    unbatched("offload on", OFFLOAD),
    stream(32, "batched, offload on", OFFLOAD, peer(6), BOTH),
    stream(KIB, "offload on", OFFLOAD, peer(5), BOTH),
    stream(64 * KIB, "offload on", OFFLOAD, peer(4), BOTH),
    stream(MIB, "offload on", OFFLOAD, peer(4), BOTH),
    unbatched("offload off", Link()),
    stream(32, "batched, offload off", Link(), None),
    stream(KIB, "offload off", Link(), Goal(0.7, "bare UDP")),
    stream(64 * KIB, "offload off", Link(), None),
    stream(MIB, "offload off", Link(), Goal(0.7, "bare UDP")),
    Work("32 B round trip, waiting", 32, OFFLOAD, peer(1), "round trip"),
    Work("32 B round trip, spinning", 32, OFFLOAD, Goal(1.5, "bare UDP"), "round trip", spin=True),
    stream(KIB, "1% loss", Link(loss_percent=1), peer(6), ("tuned",)),
    stream(KIB, "10% loss", Link(loss_percent=10), peer(10), ("tuned",)),
    stream(MIB, "10% loss", Link(loss_percent=10), peer(2), ("tuned",)),
    stream(KIB, "20 Mbit/s", SLOW, Goal(0.85, "the link"), ("tuned",)),
    stream(64 * KIB, "20 Mbit/s", SLOW, Goal(0.85, "the link")),
    Work("fairness: 100 Hz beside 64 KiB, 20 Mbit/s", 64 * KIB, SLOW, kind="fairness"),
]
