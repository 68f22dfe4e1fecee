"""Checks that each layer includes only those before it, and that Asio stays in the UDP transport."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("include/rtpskit")
TOP = "the top level"
LAYERS = [
    "core", "cdr", "filter", "wire", "qos", "xtypes", "history", "congestion", "reliability", "fragments",
    "transport", "dispatch", "endpoint", "features", "discovery", "type_lookup", "graph", TOP, "threads",
    "ros2",
]
INCLUDE = re.compile(r'\s*#\s*include\s*(?:<rtpskit/(.+?)>|"(.+?)")')
ASIO = re.compile(r"boost/asio|\basio::|::asio\b")


def layer(header: str) -> str:
    if header.startswith("delivery/"):
        # These are the dispatcher's parts that only a host has, so the two folders are one layer.
        return "dispatch"
    if header.startswith("loans/"):
        # These are the parts of writers and readers for samples that stay in place.
        return "endpoint"
    if header in ("ros2.hpp", "threads.hpp"):
        return header.removesuffix(".hpp")
    return header.partition("/")[0] if "/" in header else TOP


def is_udp(header: str) -> bool:
    return header.startswith("transport/udp")


def brings_asio(header: str) -> bool:
    return is_udp(header) or header.startswith(("threads", "ros2/environment", "ros2/thread"))


def included(header: str, line: str) -> str | None:
    match = INCLUDE.match(line)
    if not match:
        return None
    if match[1]:
        return os.path.normpath(match[1])
    if match[2].startswith("rtpskit/"):
        return os.path.normpath(match[2].removeprefix("rtpskit/"))
    return os.path.normpath(Path(header).parent / match[2])


def problems(header: str) -> Iterator[str]:
    if layer(header) not in LAYERS:
        yield f"1: {layer(header)} is not among the layers in .ci/layers.py"
        return
    allowed = LAYERS[: LAYERS.index(layer(header)) + 1]
    if header == "endpoint/default_features.hpp":
        # This is the one place that names the features which an endpoint on the heap has unasked.
        allowed.append("features")
    for number, line in enumerate((ROOT / header).read_text().splitlines(), 1):
        other = included(header, line)
        if other and layer(other) not in allowed:
            yield f"{number}: {layer(header)} may not include {other}"
        names_asio = ASIO.search(line.partition("//")[0]) and not is_udp(header)
        if names_asio or (other and brings_asio(other) and not brings_asio(header)):
            yield f"{number}: Asio belongs in the UDP transport alone"


def main() -> int:
    headers = sorted(str(path.relative_to(ROOT)) for path in ROOT.rglob("*") if path.is_file())
    if not headers:
        sys.exit(f"there is no header in {ROOT}")
    found = [f"{ROOT / header}:{problem}\n" for header in headers for problem in problems(header)]
    sys.stderr.writelines(found)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
