"""Who writes and who reads in a test."""

from .network import Network
from .peer import Peer, Reader, Writer, wait_matched

US = "rtpskit"
OTHERS = ["cyclone", "fastdds"]
DIRECTIONS = [pair for other in OTHERS for pair in ((US, other), (other, US))]


class Pairing:
    """Starts the two sides: rtpskit on host A and the other vendor on B."""

    def __init__(self, network: Network, writing: str, reading: str) -> None:
        self.network = network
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

    def close(self) -> None:
        """Every survivor must still be able to shut down cleanly."""
        self.network.mend()
        for peer in self._peers:
            if not peer.ended:
                peer.close()
