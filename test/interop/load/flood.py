"""A reader under a flood of malformed datagrams and invented participants."""

import os
import resource
import time
from pathlib import Path

from harness.peer import DURABLE, Peer, program, wait_matched
from memory import memory_kib

# The default is for CI, and still fills the table of participants twice.
INVENTED = int(os.environ.get("FLOOD_PARTICIPANTS", 10_000))
MALFORMED = 10 * INVENTED
TIME_LIMIT = 150 + INVENTED / 150
MEMORY_CAP = 256 << 20
SIZE = 2000  # In two fragments.


def udp_counter(peer, name):
    """Of its host."""
    table = Path(f"/proc/{peer.process.pid}/net/snmp").read_text().splitlines()
    names, values = (row.split() for row in table if row.startswith("Udp:"))
    return int(values[names.index(name)])


def test_stream_loses_nothing_and_newcomers_are_discovered(bare_network):
    a, b = bare_network.hosts
    subscriber = Peer("rtpskit", a)
    pid = subscriber.process.pid
    resource.prlimit(pid, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    reader = subscriber.reader()
    writer = Peer("rtpskit", b).writer()
    wait_matched(writer, reader)

    start = time.monotonic()
    flood = b.start("flood", program("flood"), a.address, str(pid),
                    str(MALFORMED), str(INVENTED))
    while flood.running():
        assert subscriber.process.running(), "the reader has ended"
        assert time.monotonic() < start + TIME_LIMIT, "the reader is too slow"
        writer.write(50, size=SIZE)
        time.sleep(0.05)
    end = time.monotonic()
    assert flood.wait() == 0
    # The flood did reach the reader. Each sample is another datagram or two.
    overflowed = udp_counter(subscriber, "RcvbufErrors")
    assert overflowed < MALFORMED / 100
    assert udp_counter(subscriber, "InDatagrams") >= (
        MALFORMED + INVENTED + writer.written)

    reader.expect(1, writer.written, size=SIZE)
    assert not reader.events("unmatched") and not writer.events("unmatched")
    times = [start, *(run["at"] for run in reader.events("received"))]
    pause = max(later - earlier for earlier, later in zip(times, times[1:]))
    assert pause < 5, "the stream stalled"

    for vendor in ("rtpskit", "cyclone", "fastdds"):
        greeted = subscriber.reader(topic=vendor, **DURABLE)
        Peer(vendor, b).writer(topic=vendor, **DURABLE).write()
        greeted.expect(1, 1)

    print(f"{writer.written} samples in {end - start:.1f} s,",
          f"longest pause {pause:.2f} s;",
          f"{overflowed} datagrams overflowed;",
          f"three newcomers in {time.monotonic() - end:.1f} s;",
          f"at most {memory_kib(subscriber, 'VmHWM')} KiB resident",
          f"and {memory_kib(subscriber, 'VmPeak')} KiB mapped")
    subscriber.close()
