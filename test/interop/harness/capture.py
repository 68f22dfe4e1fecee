"""Records a host's traffic, and has Wireshark's dissector judge ours."""

import re
import subprocess
from pathlib import Path

from .network import Host
from .process import poll_until
from .wire import Submessage, submessages

MARKER_PORT = 9
END_MARKER = b"end of capture"

# Between hosts, ours is whatever comes from our address. On loopback it is
# all but the peers' messages, known by their vendor ids, and the single byte
# with which Cyclone wakes its own threads.
OURS = """(udp || ip.flags.mf == 1) && !icmp && (ip.src == {address} ||
    (ip.src == 127.0.0.1 && udp.dstport != {marker} && udp.length > 9 &&
     udp.payload[6:2] != 01:10 && udp.payload[6:2] != 01:0f))"""

FIELDS = ["frame.number", "ip.flags.mf", "rtps.sm.id", "_ws.malformed",
          "_ws.expert.severity", "_ws.expert.message",
          "rtps.data_frag.number"]
WARNING = 0x600000

# The dissector reads the first fragment of an announcement as a whole list of
# parameters. A test shows that it says the same of both peers' fragments.
CUT_PARAMETER = "Not enough bytes to read the parameter value"


class Capture:
    def __init__(self, host: Host, file: Path) -> None:
        self.file = file
        self._host = host
        self._stopped = False
        self._dumpcap = host.start(
            "dumpcap", "dumpcap", "-q", "-i", "any", "-f", "ip proto 17 or ip6 proto 17",
            "-B", "64", "-w", str(file))
        poll_until(self._started, "dumpcap to start")

    def _started(self) -> bool:
        log = self._dumpcap.log.read_text()
        assert self._dumpcap.running(), log
        return "File: " in log

    def _holds_end_marker(self, start: int) -> bool:
        with self.file.open("rb") as file:
            file.seek(start)
            return END_MARKER in file.read()

    def stop(self) -> None:
        """Call when the programs have ended."""
        if self._stopped:
            return
        self._stopped = True
        start = self.file.stat().st_size
        # dumpcap discards what it has not read yet when it is stopped.
        self._host.run(
            "bash", "-c", f"cat >/dev/udp/127.0.0.1/{MARKER_PORT}",
            stdin=END_MARKER.decode())
        poll_until(lambda: self._holds_end_marker(start),  "the capture to catch up")
        self._dumpcap.terminate()
        log = self._dumpcap.log.read_text()
        assert re.search(r"received/dropped.*: \d+/0 ", log), log

    def _rows(self, condition: str, fields: list[str]) -> list[str]:
        return subprocess.run(
            ["tshark", "-n", "-r", str(self.file), "-T", "fields",
             "-o", "udp.try_heuristic_first:TRUE",
             "-Y", " ".join(condition.split()), *(f"-e{f}" for f in fields)],
            check=True, capture_output=True, text=True).stdout.splitlines()

    def values(self, condition: str, field: str) -> list[str]:
        """Of a dissector's field, in the frames that pass a display filter."""
        return [value for row in self._rows(condition, [field])
                for value in row.split(",") if value]

    def sent_by(self, host: Host) -> list[Submessage]:
        rows = self._rows(f"rtps && ip.src == {host.address}",
                          ["ip.dst", "udp.payload"])
        return [submessage for to, payload in map(str.split, rows)
                for submessage in submessages(to, bytes.fromhex(payload))]

    def faults(self) -> list[str]:
        """What is wrong with each of our datagrams that is not clean RTPS."""
        ours = OURS.format(address=self._host.address, marker=MARKER_PORT)
        rows = self._rows(ours, FIELDS)
        if not rows:
            return ["nothing from us was captured"]
        return [fault for row in rows if (fault := _fault(row))]


def _fault(row: str) -> str | None:
    frame, fragment, kinds, malformed, levels, notes, pieces = row.split("\t")
    severity = max(int(level or 0) for level in levels.split(","))
    if fragment == "1":
        return f"frame {frame}: larger than the MTU"
    excused = notes.split(",") == pieces.split(",").count("1") * [CUT_PARAMETER]
    if malformed or (severity >= WARNING and not excused):
        return f"frame {frame}: malformed: {notes}"
    if not kinds:
        return f"frame {frame}: not RTPS"
    return None
