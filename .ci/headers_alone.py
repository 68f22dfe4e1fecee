"""Checks that each header compiles alone. The arguments are the compiler and its flags.

Most of the time would go to parsing the same few headers. So those are precompiled, and each header starts
from the largest of them that it includes anyway, which shows it no name that it would lack.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from layers import ROOT, included

FOLDER = Path("build-headers")
# The slowest to parse come first.
PRECOMPILED = [
    "ros2/threaded/node.hpp", "threads/io_thread.hpp", "transport/udp/socket.hpp", "transport/udp/retry.hpp",
    "ros2/exchange.hpp", "endpoint/default_features.hpp", "dispatch/dispatcher.hpp",
    "reliability/message_sink.hpp", "cdr/description.hpp", "core/bytes.hpp",
]


@cache
def reached_from(header: str) -> set[str]:
    direct = (included(header, line) for line in (ROOT / header).read_text().splitlines())
    return {header}.union(*(reached_from(each) for each in direct if each))


def wrapper_of(header: str) -> Path:
    return FOLDER / header.replace("/", "_")


def compiles(*arguments: str | Path) -> bool:
    return subprocess.run([*sys.argv[1:], *arguments]).returncode == 0


def precompile(header: str) -> bool:
    wrapper = wrapper_of(header)
    wrapper.write_text(f"#include <rtpskit/{header}>\n")
    return compiles("-x", "c++-header", wrapper, "-o", f"{wrapper}.gch")


def compiles_alone(header: str) -> bool:
    bases = [f"-include{wrapper_of(each)}" for each in PRECOMPILED if each in reached_from(header)]
    return compiles("-fsyntax-only", "-Winvalid-pch", "-x", "c++", os.devnull, *bases[:1],
                    f"-includertpskit/{header}")


def main() -> int:
    headers = sorted(str(path.relative_to(ROOT)) for path in ROOT.rglob("*.hpp"))
    FOLDER.mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(precompile, PRECOMPILED)) + list(pool.map(compiles_alone, headers))
    for header in PRECOMPILED:
        Path(f"{wrapper_of(header)}.gch").unlink(missing_ok=True)
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
