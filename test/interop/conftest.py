"""Every test gets a network of its own, and a check of what we sent on it."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

import pytest

pytest.register_assert_rewrite("harness")

from harness.capture import Capture  # noqa: E402
from harness.network import Network, Unavailable  # noqa: E402
from harness.pairing import DIRECTIONS, Pairing  # noqa: E402

PACKAGE_OF_TOOL = {
    "unshare": "util-linux", "nsenter": "util-linux", "setpriv": "util-linux",
    "ip": "iproute2", "nft": "nftables", "ethtool": "ethtool",
    "dumpcap": "tshark", "tshark": "tshark", "ddsperf": "cyclonedds-tools",
}

# The user's own DDS settings must not reach the peers.
for variable in list(os.environ):
    if variable.startswith(("CYCLONEDDS_", "FASTRTPS_", "FASTDDS_", "ROS_", "AMENT_")):
        del os.environ[variable]
os.environ["PATH"] += ":/usr/sbin:/sbin"


def cannot_run(reason: str) -> NoReturn:
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason} (with CI=true a skip is a failure)", False)
    pytest.skip(reason)


@pytest.fixture
def bare_network(tmp_path: Path) -> Iterator[Network]:
    for tool, package in PACKAGE_OF_TOOL.items():
        if not shutil.which(tool):
            cannot_run(f"cannot run {tool}, of Debian's package {package}")
    with ExitStack() as cleanup:
        try:
            network = Network(tmp_path, cleanup)
        except Unavailable as error:
            cannot_run("cannot make a private network, which takes root or "
                       f"user namespaces, veth and nftables: {error}")
        yield network
    # pytest shows this only for a test that failed.
    for log in sorted(tmp_path.glob("*.log")):
        print(f"--- {log}", *log.read_text().splitlines()[-15:], sep="\n")


@pytest.fixture
def capture(bare_network: Network, tmp_path: Path) -> Iterator[Capture]:
    capture = Capture(bare_network.a, tmp_path / "host-a.pcapng")
    yield capture
    capture.stop()
    assert capture.faults()[:10] == [], f"see {capture.file}"


@pytest.fixture
def network(bare_network: Network, capture: Capture) -> Network:
    """A network on which all that host A sends must be clean RTPS."""
    return bare_network


@pytest.fixture(params=DIRECTIONS, ids="-to-".join)
def pairing(request: pytest.FixtureRequest, network: Network,
            capture: Capture) -> Iterator[Pairing]:
    """Runs the test with each other vendor, in both directions."""
    pairing = Pairing(network, capture, *request.param)
    yield pairing
    pairing.close()


@pytest.fixture
def foxglove() -> Callable[[Path], Any]:
    """Reads an MCAP file with Foxglove's libraries, and checks that its index agrees with its content."""
    here = Path(__file__).parent
    modules = here.parents[1] / "subprojects/foxglove/node_modules"
    if not shutil.which("node") or not modules.is_dir():
        cannot_run("cannot run Foxglove's libraries: install npm, and run scripts/get-foxglove")

    def read(file: Path) -> Any:
        found = json.loads(subprocess.check_output(
            ["node", here / "foxglove/read.cjs", file], env={**os.environ, "NODE_PATH": str(modules)}))
        if found["hasFooter"]:
            # The index gives them by time, and the file has a sample that waited for its type later.
            by_time = sorted(found["messages"], key=lambda message: message["logTime"])
            times = [message["logTime"] for message in by_time] or [0]
            assert found["index"] == {
                "sequences": [message["sequence"] for message in by_time],
                "messageCount": len(found["messages"]), "chunkCount": len(found["compressions"]),
                "messageStartTime": times[0], "messageEndTime": times[-1]}
        return found
    return read
