"""The rows of the benchmark, and what each must reach."""

from dataclasses import dataclass
from typing import Literal

KIB = 1024
MIB = KIB * KIB
SIZE_NAMES = {32: "32 B", 64: "64 B", KIB: "1 KiB", 64 * KIB: "64 KiB", MIB: "1 MiB", 4 * MIB: "4 MiB"}
MOST_SENT_TWICE_ON_SLOW_LINK = 0.05
MOST_CONTROL_P99_US = 30_000


@dataclass(frozen=True)
class Link:
    offload: bool = False
    loss_percent: int = 0
    mbit: int | None = None
    # Both ends are on one host, so there is no link.
    one_host: bool = False

    @property
    def kind(self) -> str:
        """What the peers are tuned for."""
        if self.one_host:
            return "host"
        return "slow" if self.mbit else "lossy" if self.loss_percent else "clean"


@dataclass(frozen=True)
class Goal:
    """A bound on the ratio to a reference: the least for a rate, the most for a time."""
    ratio: float
    reference: Literal["the best peer", "bare UDP", "the bare ring", "the link"]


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
    rivals: tuple[str, ...] = ("cyclone", "fastdds", "udp")
    # Samples are filled and read in place.
    loan: bool = False
    # Every byte is written and read.
    fill: bool = False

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


def loaned_round_trip(size: int) -> Work:
    return Work(f"one host, {SIZE_NAMES[size]} loaned, round trip, waiting", size, HOST, peer(1.1),
                "round trip", rivals=LENDERS, loan=True)


def loaned_stream(size: int) -> Work:
    return Work(f"one host, {SIZE_NAMES[size]} loaned, each byte written and read", size, HOST,
                Goal(0.9, "the bare ring"), unbatched=True, rivals=LENDERS, loan=True, fill=True)


HOST = Link(one_host=True)
LENDERS = ("iceoryx", "ring")
OFFLOAD = Link(offload=True)
SLOW = Link(mbit=20)
BOTH = ("default", "tuned")

WORKS = [
    unbatched("offload on", OFFLOAD),
    stream(32, "batched, offload on", OFFLOAD, peer(10), BOTH),
    stream(KIB, "offload on", OFFLOAD, peer(10), BOTH),
    stream(64 * KIB, "offload on", OFFLOAD, peer(10), BOTH),
    stream(MIB, "offload on", OFFLOAD, peer(10), BOTH),
    unbatched("offload off", Link()),
    stream(32, "batched, offload off", Link(), None),
    stream(KIB, "offload off", Link(), peer(2)),
    stream(64 * KIB, "offload off", Link(), None),
    stream(MIB, "offload off", Link(), Goal(0.7, "bare UDP")),
    Work("32 B round trip, waiting", 32, OFFLOAD, peer(1), "round trip"),
    Work("32 B round trip, spinning", 32, OFFLOAD, Goal(1.2, "bare UDP"), "round trip", spin=True),
    stream(KIB, "1% loss", Link(loss_percent=1), peer(5), ("tuned",)),
    stream(KIB, "10% loss", Link(loss_percent=10), peer(5), ("tuned",)),
    stream(MIB, "10% loss", Link(loss_percent=10), peer(2), ("tuned",)),
    stream(KIB, "20 Mbit/s", SLOW, Goal(0.85, "the link"), ("tuned",)),
    stream(64 * KIB, "20 Mbit/s", SLOW, Goal(0.85, "the link")),
    Work("fairness: 100 Hz beside 64 KiB, 20 Mbit/s", 64 * KIB, SLOW, kind="fairness"),
    Work("one host, 64 B round trip, spinning", 64, HOST, peer(0.5), "round trip", spin=True, rivals=LENDERS),
    *map(loaned_round_trip, (64, 64 * KIB, 4 * MIB)),
    Work("one host, 4 MiB by write, round trip", 4 * MIB, HOST, peer(0.5), "round trip", rivals=("fastdds",)),
    *map(loaned_stream, (64 * KIB, 4 * MIB)),
    Work("one host, 64 B, unbatched", 64, HOST, peer(4), unbatched=True, rivals=("zenoh", *LENDERS)),
    Work("one host, 64 B, batched", 64, HOST, peer(2), rivals=("zenoh",)),
]
