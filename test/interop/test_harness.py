"""The checks that the other tests rely on can fail."""

import sys

import pytest
from harness.capture import Capture
from harness.process import poll_until

HEADER = b"RTPS\x02\x03\x00\x00" + bytes(range(12))
HEARTBEAT = bytes.fromhex(
    "07011c00 00000000 00000102 0000000001000000 0000000000000000 01000000")

SEND = """
import socket, sys
sender = socket.socket(type=socket.SOCK_DGRAM)
for datagram in sys.argv[2:]:
    sender.sendto(bytes.fromhex(datagram), (sys.argv[1], 7411))
"""


def send(host, address, datagrams):
    host.run(sys.executable, "-c", SEND, address,
             *(datagram.hex() for datagram in datagrams))


@pytest.mark.parametrize("loopback", [False, True], ids=["link", "loopback"])
def test_capture_check_finds_bad_datagrams(bare_network, tmp_path, loopback):
    capture = Capture(bare_network.a, tmp_path / "bad.pcapng")
    send(bare_network.a, "127.0.0.1" if loopback else bare_network.b.address,
         [HEADER + HEARTBEAT, HEADER + HEARTBEAT[:-8], b"not RTPS at all"])
    capture.stop()
    assert [fault.split(": ")[:2] for fault in capture.faults()] == [
        ["frame 2", "malformed"], ["frame 3", "not RTPS"]]


def test_capture_check_finds_ip_fragments(bare_network, tmp_path):
    capture = Capture(bare_network.a, tmp_path / "large.pcapng")
    send(bare_network.a, bare_network.b.address, [HEADER + 50 * HEARTBEAT])
    capture.stop()
    assert capture.faults() == ["frame 1: larger than the MTU"]


def test_capture_check_is_not_content_with_silence(bare_network, tmp_path):
    capture = Capture(bare_network.a, tmp_path / "empty.pcapng")
    capture.stop()
    assert capture.faults() == ["nothing from us was captured"]


def test_loss_is_per_frame(bare_network):
    bare_network.cut()
    send(bare_network.a, bare_network.b.address, [bytes(4000)])
    poll_until(lambda: bare_network.b.dropped() == 3, "three dropped frames")
