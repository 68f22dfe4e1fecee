"""Compares the streams of rtpskit-perf and ddsperf, in interleaved runs."""

import argparse
import json
import re
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness.network import LINK, Network, Unavailable

SECONDS = 3


def ours(network: Network, perf: str, size: int) -> float:
    flags = ["--range=subnet", "--domain=0", f"--seconds={SECONDS}"]
    sub = network.b.start("sub", "taskset", "-c", "1", perf, "sub", *flags)
    pub = network.a.start("pub", "taskset", "-c", "0", perf, "pub", *flags,
                          f"--size={size}")
    if sub.wait() != 0 or pub.wait() != 0:
        sys.exit(sub.log.read_text() + pub.log.read_text())
    result = json.loads(sub.lines[-1])
    if result["lost"] != 0:
        sys.exit(f"rtpskit-perf lost samples: {result}")
    return float(result["samples_per_s"])


def cyclone(network: Network, size: int) -> float:
    """Its best whole second, which leaves out its start."""
    duration = f"-D{SECONDS + 1}"
    sub = network.b.start(
        "sub", "taskset", "-c", "1", "ddsperf", duration, "sub")
    pub = network.a.start(
        "pub", "taskset", "-c", "0", "ddsperf", duration, "pub", "size",
        str(size))
    sub.wait()
    pub.wait()
    rates = re.findall(r"rate ([\d.]+) kS/s", "\n".join(sub.lines))
    if not rates:
        sys.exit(sub.log.read_text())
    return 1000 * max(map(float, rates))


def compare(network: Network, perf: str, runs: int) -> None:
    print("| Sample | Offload | rtpskit, samples/s | ddsperf | Ratio |")
    print("|---|---|---|---|---|")
    for offload in ("on", "off"):
        for host in network.hosts:
            host.run("ethtool", "-K", LINK, "tx-udp-segmentation", offload)
        for size in (32, 1024):
            rates = [(ours(network, perf, size), cyclone(network, size))
                     for _ in range(runs)]
            mine = statistics.median(pair[0] for pair in rates)
            theirs = statistics.median(pair[1] for pair in rates)
            print(f"| {size} B | {offload} | {mine:,.0f} | {theirs:,.0f} "
                  f"| {mine / theirs:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perf", help="the path of rtpskit-perf")
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=3,
                        help="of each, whose median is shown")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as logs, ExitStack() as cleanup:
        try:
            network = Network(Path(logs), cleanup)
        except Unavailable as error:
            sys.exit(f"cannot make network namespaces: {error}")
        compare(network, arguments.perf, arguments.runs)


if __name__ == "__main__":
    main()
