"""Measures how `rtpskit-spy record` keeps up with a stream from its own host.

The sources are ddsperf, and `play` with files that this makes. All run in a network namespace of their own.
"""

import argparse
import json
import random
import struct
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "test/interop"))

from harness.network import Host, Network  # noqa: E402
from harness.puppet import parameters, string  # noqa: E402

SAMPLE_BYTES = 1_000_000
# How many bits of each byte are random.
CONTENTS = {"noise, as in an image": 4, "random bytes": 8}


def mcap_record(opcode: int, *fields: bytes) -> bytes:
    return struct.pack("<BQ", opcode, sum(map(len, fields))) + b"".join(fields)


def sized(content: bytes) -> bytes:
    return struct.pack("<I", len(content)) + content


def write_source(path: Path, bits: int, rate: int, seconds: int) -> None:
    """A reliable keep-all writer's samples, without chunks, so that `play` has little to do."""
    announcement = parameters((0x5a, bytes(12) + b"\0\0\1\3"), (0x05, string(b"bulk")),
                              (0x07, string(b"Bulk")), (0x40, struct.pack("<II", 1, 1)))
    metadata = sized(b"rtps_writer_data") + sized(announcement.hex().encode())
    low_bits = bytes(byte % 2**bits for byte in range(256))
    content = b"\0\1\0\0" + random.randbytes(SAMPLE_BYTES - 4).translate(low_bits)
    channel = mcap_record(4, struct.pack("<HH", 1, 0), sized(b"bulk"), sized(b"cdr"), sized(metadata))
    with path.open("wb") as file:
        file.write(b"\x89MCAP0\r\n" + mcap_record(1, sized(b""), sized(b"")) + channel)
        for number in range(rate * seconds):
            # zstd finds no repeats, since at these levels it looks back less than one sample.
            file.write(mcap_record(5, struct.pack("<HIQQ", 1, number, number * 10**9 // rate, 0), content))


def measure(host: Host, spy: str, file: Path, name: str, source: list[str]) -> None:
    recorder = host.start("record", spy, "record", "bulk", "DDSPerfRDataKS", "-o", str(file), "--json",
                          "--range=subnet", "--seconds=600")
    host.start("source", *source).wait(600)
    recorder.terminate()
    *progress, total = map(json.loads, recorder.lines)
    # The first and the last second with samples are not whole.
    busy = [one for one in progress if 0 < one["bytes"] < total["bytes"]]
    rate = (busy[-1]["bytes"] - busy[0]["bytes"]) / (busy[-1]["seconds"] - busy[0]["seconds"])
    print(f"| {name} | {rate / 1e6:.0f} MB/s | {total['lost']} | {total['dropped']} | "
          f"{total['file_bytes'] / total['bytes']:.0%} |", flush=True)
    file.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spy", help="an optimized rtpskit-spy")
    parser.add_argument("--rate", type=int, default=500, help="MB/s; else 500")
    parser.add_argument("--seconds", type=int, default=10, help="of each stream; else 10")
    parser.add_argument("--folder", help="on the disk to record to; else the temporary one")
    given = parser.parse_args()
    with ExitStack() as cleanup:
        memory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        file = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=given.folder))) / "recording.mcap"
        host = Network(memory, cleanup).a
        # The tests turn offload off, which a host has on.
        host.run("ethtool", "-K", "lo", "tx-udp-segmentation", "on")
        print("| Source | Recorded | Lost | Dropped | File's size |\n|---|--:|--:|--:|--:|")
        measure(host, given.spy, file, "`ddsperf`, constant bytes",
                ["ddsperf", f"-D{given.seconds}", "pub", f"{given.rate}Hz", "size", str(SAMPLE_BYTES)])
        for name, bits in CONTENTS.items():
            write_source(memory / "source.mcap", bits, given.rate, given.seconds)
            measure(host, given.spy, file, f"`play`, {name}",
                    [given.spy, "play", str(memory / "source.mcap"), "--range=subnet"])


if __name__ == "__main__":
    main()
