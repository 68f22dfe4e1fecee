"""rtpskit-perf against Cyclone's ddsperf."""

import json
import re

import pytest
from harness.peer import program

SIZES = [32, 1024]
RATE = 2000


def start_perf(network, *arguments):
    return network.a.start(
        "perf", program("perf"), *arguments, "--range=subnet", "--seconds=2")


@pytest.mark.parametrize("size", SIZES)
def test_ddsperf_counts_what_we_publish(network, size):
    ddsperf = network.b.start("ddsperf", "ddsperf", "-D60", "sub")
    perf = start_perf(network, "pub", f"--size={size}", f"--rate={RATE}")
    assert perf.wait() == 0

    def totals():
        pattern = rf"size {size} total (\d+) lost (\d+)"
        return [(int(total), int(lost)) for total, lost
                in re.findall(pattern, "\n".join(ddsperf.lines))]

    ddsperf.until(lambda: any(total >= RATE for total, _ in totals()),
                  f"total of {RATE}")
    assert ddsperf.terminate() == 0
    assert totals()[-1][1] == 0


@pytest.mark.parametrize("size", SIZES)
def test_we_count_what_ddsperf_publishes(network, size):
    ddsperf = network.b.start(
        "ddsperf", "ddsperf", "-D60", "pub", f"{RATE}Hz", "size", str(size))
    perf = start_perf(network, "sub")
    assert perf.wait() == 0
    ddsperf.kill()

    result = json.loads(perf.lines[-1])
    assert result["samples"] >= RATE / 4
    assert result["lost"] == 0
    bytes_per_sample = 1e6 * result["mb_per_s"] / result["samples_per_s"]
    assert bytes_per_sample == pytest.approx(size, rel=0.01)
