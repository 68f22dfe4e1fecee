"""A long-lived participant on a lossy link, among peers that keep restarting.

It has a reliable keep-all stream in each direction with one steady partner.
One visitor of each vendor at a time reads the first of these and writes a
stream of its own, then closes or is killed, and is replaced.
"""

import itertools
import json
import os
import random
import time
from collections import Counter
from statistics import median

from harness.peer import DURABLE, Peer
from memory import memory_kib

TICK = 0.25
VISIT = 3.0  # The least that a visitor lives.
VISITOR_SAMPLES = 10
STALL = 10.0
# Under loss the other vendors' discovery can take several of their periods.
VISITOR_STALL = 40.0
GROWTH_KIB = 128


class Streams:
    """Follows a peer's output, in which no stream may skip or repeat."""

    def __init__(self, peer):
        self.peer = peer
        self.last = {}
        self.counts = Counter()
        self._seen = 0

    def update(self):
        assert self.peer.process.running(), f"{self.peer.vendor} has ended"
        lines = self.peer.process.lines[self._seen:]
        self._seen += len(lines)
        for event in map(json.loads, lines):
            self.counts[event["event"]] += 1
            if event["event"] == "received":
                key = event["key"]
                before = self.last.get(key, {"last": event["first"] - 1})
                assert event["intact"], event
                assert event["first"] == before["last"] + 1, (before, event)
                self.counts[key] += event["last"] - before["last"]
                self.last[key] = event

    def silence(self, key, since):
        return time.monotonic() - self.last.get(key, {"at": since})["at"]


def visit(vendor, key, host, at_home, ending):
    """One life, a tick at a time. Returns how long it took to be served."""
    born = time.monotonic()
    peer = Peer(vendor, host, lease_ms=5000, small_datagrams=True)
    peer.reader(topic="down")
    peer.writer(topic="visits", **DURABLE).write(
        VISITOR_SAMPLES, key=key, size=random.choice([16, 1000, 5000]))
    heard = Streams(peer)
    while at_home.counts[key] < VISITOR_SAMPLES or heard.counts["1"] < 10:
        assert time.monotonic() < born + VISITOR_STALL, (
            f"{peer.process.log}: {at_home.counts[key]} samples came from it, "
            f"and {heard.counts['1']} reached it")
        yield
        heard.update()
    served = time.monotonic() - born
    while time.monotonic() < born + VISIT:
        yield
        heard.update()
    ending(peer)
    peer.process.kill()  # Frees its pipes.
    peer.process.log.unlink()
    return served


def visitors(vendor, keys, host, at_home, waits):
    while True:
        ending = random.choice([Peer.close, Peer.kill])
        waits.append((yield from visit(
            vendor, str(next(keys)), host, at_home, ending)))


def test_memory_is_flat_and_nothing_stalls(bare_network):
    seconds = float(os.environ["SOAK_SECONDS"])
    a, b = bare_network.hosts
    bare_network.lose(5)
    home, partner = Peer("rtpskit", a), Peer("rtpskit", b)
    writers = home.writer(topic="down"), partner.writer(topic="up")
    home.reader(topic="up")
    home.reader(topic="visits", **DURABLE)
    partner.reader(topic="down")
    for writer in writers:
        writer.wait("matched")

    at_home, at_partner = Streams(home), Streams(partner)
    keys = itertools.count(2)
    waits = {vendor: [] for vendor in ("rtpskit", "cyclone", "fastdds")}
    lives = [visitors(vendor, keys, b, at_home, waits[vendor])
             for vendor in waits]
    memory = []
    pause = 0.0
    start = time.monotonic()
    while time.monotonic() < start + seconds:
        for writer in writers:
            writer.write(5, size=random.choice([16, 200, 3000]))
        time.sleep(TICK)
        for streams in (at_home, at_partner):
            streams.update()
            pause = max(pause, streams.silence("1", start))
        assert pause < STALL, "a steady stream stalled"
        for life in lives:
            next(life)
        memory.append(memory_kib(home, "RssAnon"))

    deadline = time.monotonic() + STALL
    for streams, writer in zip((at_partner, at_home), writers):
        while streams.counts["1"] != writer.written:
            assert time.monotonic() < deadline, "samples are missing"
            time.sleep(TICK)
            streams.update()

    size = len(memory) // 4
    quarters = [median(memory[i * size:][:size]) for i in range(4)]
    print(f"\n{writers[0].written} samples each way, longest pause",
          f"{pause:.1f} s; {a.dropped() + b.dropped()} frames dropped")
    for vendor, times in waits.items():
        assert times, f"the run is too short for one life of {vendor}"
        print(f"{vendor}: {len(times)} lives, served in {median(times):.1f} s",
              f"(median), {max(times):.1f} s at most")
    print(f"KiB of anonymous memory, median of each quarter: {quarters}")
    assert a.dropped() > 0 and b.dropped() > 0
    # The first quarter fills the pools and the memory of departed writers.
    assert quarters[3] - quarters[1] <= GROWTH_KIB
    home.close()
