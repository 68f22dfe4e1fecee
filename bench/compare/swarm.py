"""Starts many participants at once over two hosts, and measures their discovery."""

import json
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness.network import LINK, Host, Network
from harness.process import Process

from .cases import NAMES, PEERS
from .tables import number, table
from .trial import Failed, Figures

PROGRAMS = {
    "rtpskit": "rtpskit-swarm",
    "cyclone": "rivals/cyclone/cyclone-swarm",
    "fastdds": "rivals/fastdds/fastdds-swarm",
}
MIXED = "mixed"
PATIENCE = 120
# What is sent this long after the last match still counts as discovery.
SETTLING = 3
# One shell for each host starts its members: entering the namespace for each would take longer than they do.
LAUNCHER = 'n=$1; shift; echo ready; read -r go; for program; do "$program" "$n" & done; wait'


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    # rtpskit must need no more than one part in so many of what the better peer does.
    goal: int
    scale: float = 1


ROWS = [
    Row("seconds", "Time, s", 5),
    Row("datagrams", "Datagrams", 6),
    Row("bytes", "MB", 3, 1e-6),
    Row("idle_datagrams_per_s", "Idle datagrams a second", 8),
    Row("member_bytes", "Anonymous memory of a member, MB", 3, 1e-6),
]


class Swarm:
    def __init__(self, network: Network, programs: Path, members: int, idle_seconds: float) -> None:
        self._network = network
        self._programs = programs
        self._members = members
        self._idle_seconds = idle_seconds

    def run(self, contender: str) -> Figures:
        kinds = list(PROGRAMS) if contender == MIXED else [contender]
        programs = [str(self._programs / PROGRAMS[kinds[index % len(kinds)]])
                    for index in range(self._members)]
        with ExitStack() as cleanup:
            shares = dict(zip(self._network.hosts, (programs[::2], programs[1::2])))
            launchers = {self._prepare(host, share, cleanup): len(share) for host, share in shares.items()}
            start = time.time()
            for launcher in launchers:
                launcher.send("go")
            try:
                for launcher, count in launchers.items():
                    launcher.until(lambda: len(launcher.lines) > count, "match of all members",
                                   start + PATIENCE - time.time())
            except AssertionError as error:
                raise Failed(str(error)) from None
            end = max(float(line) for launcher in launchers for line in launcher.lines[1:])
            time.sleep(SETTLING)
            datagrams, size = self._count()
            idle_from = time.monotonic()
            time.sleep(self._idle_seconds)
            idle = (self._count()[0] - datagrams) / (time.monotonic() - idle_from)
            memory = statistics.median(size for launcher in launchers for size in member_memory(launcher.pid))
        return {"seconds": end - start, "datagrams": datagrams, "bytes": size, "idle_datagrams_per_s": idle,
                "member_bytes": memory}

    def _prepare(self, host: Host, programs: list[str], cleanup: ExitStack) -> Process:
        # Each frame counts once, where it arrives, and not the copy of a multicast that its own host gets.
        host.run("nft", f"""
            add table ip swarm
            add counter ip swarm frames
            add chain ip swarm in {{ type filter hook prerouting priority -440; }}
            add rule ip swarm in meta l4proto udp iifname lo counter name frames
            add rule ip swarm in meta l4proto udp iifname {LINK} \
                ip saddr != {host.address} counter name frames""")
        cleanup.callback(host.run, "nft", "delete table ip swarm")
        launcher = host.start("swarm", "env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "unshare", "--pid",
                              "--kill-child", "sh", "-c", LAUNCHER, "sh", str(self._members), *programs)
        cleanup.callback(launcher.kill)
        launcher.until(lambda: launcher.lines, "launcher")
        return launcher

    def _count(self) -> tuple[int, int]:
        listings = [host.run("nft", "--json", "list counter ip swarm frames") for host in self._network.hosts]
        counters = [json.loads(listing)["nftables"][-1]["counter"] for listing in listings]
        return sum(one["packets"] for one in counters), sum(one["bytes"] for one in counters)


def children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def member_memory(launcher: int) -> Iterator[int]:
    for member in children(children(launcher)[0]):
        status = Path(f"/proc/{member}/status").read_text()
        yield int(status.partition("RssAnon:")[2].split()[0]) * 1024


def swarm_table(members: int, trials: dict[str, list[Figures]]) -> str:
    rows = []
    for row in ROWS:
        medians = {contender: statistics.median(one[row.key] for one in runs) * row.scale
                   for contender, runs in trials.items()}
        best = min((medians[peer] for peer in PEERS if peer in medians), default=0)
        verdict = ["", ""]
        if best and medians.get("rtpskit"):
            parts = best / medians["rtpskit"]
            verdict = [f"1/{parts:.1f}; needs 1/{row.goal}", "yes" if parts >= row.goal else "NO"]
        rows.append([row.title, *map(number, medians.values()), *verdict])
    return table([f"{members} members", *(NAMES.get(contender, "All three") for contender in trials),
                  "Against the better peer", "Met"], rows)
