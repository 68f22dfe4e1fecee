"""Who does each work."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from .works import BOTH, Work

NAMES = {"rtpskit": "rtpskit", "cyclone": "Cyclone DDS", "fastdds": "Fast DDS", "udp": "bare UDP"}
PEERS = ("cyclone", "fastdds")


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
        return f"{ends}, {self.configuration}" if {self.writer, self.reader} & set(PEERS) else ends


def cases_of(work: Work, contenders: Collection[str], mixed: bool) -> Iterator[Case]:
    if "rtpskit" in contenders:
        yield Case(work, "rtpskit", "rtpskit")
    if "udp" in contenders and work.kind != "fairness":
        yield Case(work, "udp", "udp")
    for peer in PEERS:
        # Neither peer can poll without pause.
        if peer not in contenders or work.spin:
            continue
        for configuration in BOTH:
            yield Case(work, peer, peer, configuration)
            if mixed and "rtpskit" in contenders and configuration in work.mixed:
                yield Case(work, "rtpskit", peer, configuration)
                yield Case(work, peer, "rtpskit", configuration)
