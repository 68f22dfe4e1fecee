"""Who does each work."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from .works import BOTH, LENDERS, Work

NAMES = {"rtpskit": "rtpskit", "cyclone": "Cyclone DDS", "fastdds": "Fast DDS", "iceoryx": "iceoryx",
         "zenoh": "Zenoh", "udp": "bare UDP", "ring": "a bare ring"}
PEERS = ("cyclone", "fastdds", "iceoryx", "zenoh")


@dataclass(frozen=True)
class Case:
    work: Work
    writer: str
    reader: str
    # Of the peers. rtpskit always has its defaults.
    configuration: str = "default"

    @property
    def is_mixed(self) -> bool:
        return self.writer != self.reader

    @property
    def ends(self) -> str:
        ends = f"{NAMES[self.writer]} to {NAMES[self.reader]}" if self.is_mixed else NAMES[self.writer]
        return f"{ends}, {self.configuration}" if {self.writer, self.reader} - {"rtpskit", "udp"} else ends


def configurations_of(rival: str, work: Work) -> tuple[str, ...]:
    if rival in LENDERS:
        # Their one setting is how many samples of a stream are in flight.
        return BOTH if work.kind == "stream" else ("default",)
    if rival == "udp":
        return () if work.kind == "fairness" else ("default",)
    # The rest cannot poll without pause. Fast DDS's default segment is too small for its one-host work.
    return () if work.spin else ("tuned",) if rival == "fastdds" and work.link.one_host else BOTH


def cases_of(work: Work, contenders: Collection[str], mixed: bool) -> Iterator[Case]:
    if "rtpskit" in contenders:
        yield Case(work, "rtpskit", "rtpskit")
    for peer in work.rivals:
        if peer not in contenders:
            continue
        for configuration in configurations_of(peer, work):
            yield Case(work, peer, peer, configuration)
            if mixed and "rtpskit" in contenders and configuration in work.mixed:
                yield Case(work, "rtpskit", peer, configuration)
                yield Case(work, peer, "rtpskit", configuration)
