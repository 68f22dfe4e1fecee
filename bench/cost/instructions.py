"""Counts the instructions that a sample takes, writer and reader together, and holds each to its ceiling."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# About 15% above the counts with g++ 12 on x86-64. Lower one when its count falls.
CEILINGS = {
    "32 B, one at a time": 6_900,
    "32 B stream": 2_700,
    "1 KiB stream": 4_100,
    "64 KiB stream": 154_000,
    "10 topics, written in turn": 5_300,
    "400 topics, written in turn": 5_300,
    "10 topics, each at 5 Hz": 15_500,
    "400 topics, each at 5 Hz": 15_500,
    "400 topics, all but one silent": 6_900,
    "100 instances": 3_800,
    "100,000 instances": 3_800,
    "depth 10": 3_750,
    "depth 10,000": 3_750,
}
FUNCTION = "counted_exchange"
# Callgrind counts each byte of a `rep movsb`, which glibc uses on some processors only.
TUNABLES = "glibc.cpu.x86_rep_movsb_threshold=0x10000000:glibc.cpu.x86_rep_stosb_threshold=0x10000000"


def count(program: Path, profiles: Path) -> dict[str, float]:
    output = subprocess.check_output(
        ["valgrind", "--quiet", "--tool=callgrind", f"--toggle-collect={FUNCTION}",
         f"--dump-after={FUNCTION}", f"--callgrind-out-file={profiles}/callgrind.out", program],
        env=os.environ | {"GLIBC_TUNABLES": TUNABLES}, text=True)
    counts = {}
    for place, line in enumerate(output.splitlines(), 1):
        name, samples = line.split("\t")
        profile = (profiles / f"callgrind.out.{place}").read_text()
        [total] = re.findall(r"^totals: (\d+)", profile, re.MULTILINE)
        counts[name] = int(total) / int(samples)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the path of rtpskit-hot-path")
    parser.add_argument("--profiles", type=Path,
                        help="a folder to keep them in, for `callgrind_annotate --threshold=100`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        profiles = arguments.profiles or Path(scratch)
        profiles.mkdir(parents=True, exist_ok=True)
        counts = count(arguments.program.absolute(), profiles)
    print("| Exchange | Instructions for a sample | Ceiling | |\n|---|--:|--:|---|")
    failed = counts.keys() != CEILINGS.keys()
    for name, value in counts.items():
        ceiling = CEILINGS[name]
        # A ceiling far above its count would guard nothing.
        fault = "TOO MANY" if value > ceiling else "LOWER THE CEILING" if value < ceiling / 2 else ""
        failed |= bool(fault)
        print(f"| {name} | {value:,.0f} | {ceiling:,} | {fault} |")
    sys.exit(failed)


if __name__ == "__main__":
    main()
