"""Runs one case once."""

import json
import os
import signal
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness.network import LINK, Host, Network
from harness.process import Process

from .cases import Case
from .works import Link

Figures = dict[str, float]

WARM_UP = 0.2
ROUDI_CONFIG = "bench/rivals/same_host/roudi.toml"
PROGRAMS = {
    "rtpskit": "rtpskit-perf",
    "cyclone": "rivals/cyclone/cyclone-perf",
    "fastdds": "rivals/fastdds/fastdds-perf",
    "udp": "rivals/udp-perf",
    "iceoryx": "rivals/same_host/iceoryx-perf",
    "zenoh": "rivals/same_host/zenoh-perf",
    "ring": "rivals/same_host/ring-perf",
}


class Failed(Exception):
    """A trial gave no result."""


class Testbed:
    def __init__(self, network: Network, programs: Path, seconds: float) -> None:
        self._network = network
        self._programs = programs
        self._seconds = seconds
        self._link: Link | None = None
        cores = sorted(os.sched_getaffinity(0))
        self._cores = {"pub": cores[0], "pong": cores[0], "sub": cores[-1], "ping": cores[-1]}
        for host in network.hosts:
            # The peers send datagrams above the MTU. Under loss their remains would fill the kernel's
            # reassembly memory for 30 s, and hold up the trials that follow.
            host.run("sysctl", "net.ipv4.ipfrag_time=1", f"net.ipv4.ipfrag_high_thresh={256 << 20}")

    def run(self, case: Case) -> Figures:
        work = case.work
        self._shape(work.link)
        seconds = self._seconds * work.length
        modes = ("pong", "ping") if work.kind == "round trip" else ("pub", "sub")
        with ExitStack() as cleanup:
            flags = self._prepare(case.writer, cleanup)
            second_host = self._network.a if work.link.one_host else self._network.b
            # One end measures. The other outlasts it, so that its leaving is not measured.
            other = self._start(case, case.writer, modes[0], self._network.a, seconds + 10, flags)
            cleanup.callback(other.kill)
            measuring = self._start(case, case.reader, modes[1], second_host, seconds, flags)
            cleanup.callback(measuring.kill)
            try:
                for end in (other, measuring):
                    end.until(lambda: "matched" in end.lines, "match", 12)
                # Discovery is spared the loss, which the peers take many seconds to get through.
                if work.link.loss_percent:
                    self._network.lose(work.link.loss_percent)
                    cleanup.callback(self._network.mend)
                for end in (other, measuring):
                    os.kill(end.pid, signal.SIGUSR1)
                figures = json_of(measuring, seconds + 10)
                if (counts_repeats(case) or not other.running()) and other.terminate() != 0:
                    raise Failed(f"see {other.log}")
                if work.link.one_host:
                    # Fast DDS leaves files in /dev/shm if it is killed.
                    other.terminate()
                    measuring.wait()
                if counts_repeats(case):
                    figures["sent_twice"] = json_of(other, 10)["sent_twice"]
            except AssertionError as error:
                raise Failed(str(error)) from None
        return figures

    def _prepare(self, program: str, cleanup: ExitStack) -> list[str]:
        """Provides what both ends of that program need, and returns their flags for it."""
        if program == "iceoryx":
            daemon = self._network.a.start("roudi", "stdbuf", "-oL", "iox-roudi", "-c", ROUDI_CONFIG)
            cleanup.callback(daemon.terminate)
            daemon.until(lambda: any("ready" in line for line in daemon.lines), "RouDi")
        if program != "ring":
            return []
        memory = os.memfd_create("ring")
        cleanup.callback(os.close, memory)
        return [f"--memory=/proc/{os.getpid()}/fd/{memory}"]

    def _shape(self, link: Link) -> None:
        if link == self._link:
            return
        self._link = link
        queue = f"tbf rate {link.mbit}mbit burst 16k latency 20ms" if link.mbit else "noqueue"
        for host in self._network.hosts:
            host.run("ethtool", "-K", LINK, "tx-udp-segmentation", "on" if link.offload else "off")
            host.run("tc", "qdisc", "replace", "dev", LINK, "root", *queue.split())

    def _start(self, case: Case, program: str, mode: str, host: Host, seconds: float,
               more: list[str]) -> Process:
        work = case.work
        flags = [f"--size={work.size}", f"--seconds={seconds}", f"--warm-up={WARM_UP * work.length}",
                 "--cue", "--check", *more]
        flags += ["--range=subnet", "--domain=0"] if program == "rtpskit" else [f"--address={host.address}"]
        if program == "udp":
            flags += [f"--peer={other.address}" for other in self._network.hosts if other is not host]
        if program != "rtpskit" and case.configuration == "tuned":
            flags.append(f"--tuned-for={work.link.kind}")
        if mode == "pub" and counts_repeats(case):
            flags.append("--count-repeats")
        if work.unbatched:
            flags.append("--unbatched")
        if work.loan:
            flags.append("--loan")
        if work.fill:
            flags.append("--fill")
        if work.spin:
            flags.append("--spin")
        if work.kind == "fairness":
            flags.append("--control")
        return host.start(f"{program}-{mode}", "taskset", "-c", str(self._cores[mode]),
                          str(self._programs / PROGRAMS[program]), mode, *flags)


def counts_repeats(case: Case) -> bool:
    """Counting slows the writer a little, so it is left out where the writer sets the pace."""
    return case.writer == "rtpskit" and (case.is_mixed or case.work.link.kind in ("lossy", "slow"))


def json_of(end: Process, timeout: float) -> dict[str, Any]:
    line = end.until(lambda: next((line for line in end.lines if line.startswith("{")), None),
                     "result", timeout)
    return dict(json.loads(line))
