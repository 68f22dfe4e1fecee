"""Who writes and who reads in a test."""

import pytest

from .capture import Capture
from .network import Network
from .peer import Peer, Reader, Writer, wait_matched

US = "rtpskit"
OTHERS = ["cyclone", "fastdds"]
DIRECTIONS = [pair for other in OTHERS for pair in ((US, other), (other, US))]
FROM_US = [(US, other) for other in OTHERS]
TO_US = [(other, US) for other in OTHERS]


def with_vendor(vendor: str) -> list[tuple[str, str]]:
    return [(US, vendor), (vendor, US)]


def only(*directions: tuple[str, str]) -> pytest.MarkDecorator:
    """Limits a test to these pairs of writing and reading vendor."""
    return pytest.mark.parametrize(
        "pairing", directions, indirect=True, ids="-to-".join)


class Pairing:
    """Starts the two sides: rtpskit on host A and the other vendor on B."""

    def __init__(self, network: Network, capture: Capture,
                 writing: str, reading: str) -> None:
        self.network = network
        self._capture = capture
        self.writing = writing
        self.reading = reading
        self._peers: list[Peer] = []

    def _start(self, vendor: str, options: dict[str, object]) -> Peer:
        on_a = vendor == US or options.get("loopback")
        host = self.network.a if on_a else self.network.b
        self._peers.append(Peer(vendor, host, **options))
        return self._peers[-1]

    def publisher(self, **options: object) -> Peer:
        return self._start(self.writing, options)

    def subscriber(self, **options: object) -> Peer:
        return self._start(self.reading, options)

    def connect(self, participant: dict[str, object] | None = None,
                **qos: object) -> tuple[Writer, Reader]:
        """Both sides with the same settings, once each reports the match."""
        writer = self.publisher(**participant or {}).writer(**qos)
        reader = self.subscriber(**participant or {}).reader(**qos)
        wait_matched(writer, reader)
        return writer, reader

    def finish(self) -> Capture:
        """Ends the programs, and returns all that host A sent and heard."""
        self.close()
        self._capture.stop()
        return self._capture

    def close(self) -> None:
        """Every survivor must still be able to shut down cleanly."""
        self.network.mend()
        for peer in self._peers:
            if not peer.ended:
                peer.close()
