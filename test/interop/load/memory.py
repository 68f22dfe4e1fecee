"""What the kernel says of a peer's memory."""

from pathlib import Path


def memory_kib(peer, field):
    """`field` is one of /proc/PID/status, such as VmHWM."""
    words = Path(f"/proc/{peer.process.pid}/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1])
