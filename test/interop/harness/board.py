"""Firmware in QEMU. Host A becomes a switch between it and host B."""

import os
import time
from pathlib import Path

from .network import LINK, Network

ADDRESS = "10.77.0.9"
EMULATE = Path(__file__).parents[3] / "examples/firmware/emulate"


class Board:
    """Runs one of test/lwip/images."""

    def __init__(self, network: Network, image: str) -> None:
        self.image = image
        self._switch = network.a
        self._switch.run("ip", "-batch", "-", stdin=f"""
            address flush dev {LINK}
            tuntap add tap0 mode tap
            link add switch type bridge mcast_snooping 0
            link set {LINK} master switch
            link set tap0 master switch up
            link set switch up""")
        # The board checks checksums, so host B must really compute them.
        network.b.run("ethtool", "-K", LINK, "tx", "off")
        self.process = self._switch.start(
            "qemu", str(EMULATE), f"{os.environ['INTEROP_FIRMWARE']}/{image}")
        self.wait("up")

    def count(self, line: str) -> int:
        return self.process.lines.count(line)

    def wait(self, line: str, times: int = 1) -> None:
        self.process.until(lambda: self.count(line) >= times,
                           f"{line} number {times}")

    def reset(self) -> float:
        """Returns a time just before the reset."""
        before = time.monotonic()
        boots = self.count("up")
        self.process.send("r")
        self.wait("up", boots + 1)
        return before

    def counters(self) -> dict[str, int]:
        seen = len(self.process.lines)
        self.process.send("s")
        line, = self.process.until(
            lambda: [line for line in self.process.lines[seen:]
                     if line.startswith("counters")], "counters")
        fields = (field.split("=") for field in line.split()[1:])
        return {name: int(value) for name, value in fields}

    def lose(self, percent: int) -> None:
        """Of the UDP frames, each way."""
        self._switch.run("nft", """
            add table bridge link
            add chain bridge link loss {
                type filter hook forward priority 0; }""")
        for port in (LINK, "tap0"):
            self._switch.run("nft", f"""
                add counter bridge link {port}
                add rule bridge link loss iifname {port} ip protocol udp \
                    numgen random mod 100 < {percent} counter name {port} drop""")

    def dropped(self) -> list[int]:
        """The frames that were lost on their way to it, and from it."""
        listings = (self._switch.run("nft", f"list counter bridge link {port}")
                    for port in (LINK, "tap0"))
        return [int(text.split("packets")[1].split()[0]) for text in listings]
