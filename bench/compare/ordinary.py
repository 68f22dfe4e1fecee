"""Runs the ordinary programs on rtpskit and on Cyclone DDS, and compares what they deliver."""

import os
import re
import signal
import statistics
import subprocess
import sys
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.network import Host, Network
from harness.process import Process

from .cases import NAMES
from .programs import Program
from .tables import number, table
from .trial import Failed, json_of

EXECUTABLES = {"rtpskit": "ordinary/rtpskit-ordinary", "cyclone": "rivals/cyclone/cyclone-ordinary"}
# Each end gives up by itself before this.
PATIENCE = 200


@dataclass(frozen=True)
class Pair:
    writer: str
    reader: str
    threaded: bool = False

    @property
    def ends(self) -> str:
        return f"{NAMES[self.writer]}{' threaded' if self.threaded else ''} to {NAMES[self.reader]}"


REFERENCE = Pair("cyclone", "cyclone")
PAIRS = [*(Pair("rtpskit", reader, threaded) for threaded in (False, True) for reader in EXECUTABLES),
         REFERENCE]


def pairs_of(contenders: Collection[str], mixed: bool) -> list[Pair]:
    return [pair for pair in PAIRS if pair.writer in contenders and pair.reader in contenders
            and (mixed or pair.writer == pair.reader)]


@dataclass
class Delivery:
    """Of all starts of one program. A sample that `write` refused counts as not delivered."""
    samples: int = 0
    refused: int = 0
    longest_write_us: float = 0
    delays_us: list[float] = field(default_factory=list)

    @property
    def share(self) -> float:
        return len(self.delays_us) / self.samples

    def figures(self) -> dict[str, float | None]:
        return {"samples": self.samples, "delivered": len(self.delays_us), "share": self.share,
                "refused": self.refused, "longest_write_us": self.longest_write_us,
                "delay_median_us": statistics.median(self.delays_us) if self.delays_us else None,
                "delay_worst_us": max(self.delays_us, default=None)}

    def __str__(self) -> str:
        # Rounded down, so that 100% means all.
        share = f"{1000 * len(self.delays_us) // self.samples / 10:g}%"
        if not self.delays_us:
            return share
        median, worst = statistics.median(self.delays_us), max(self.delays_us)
        return f"{share}; {number(median / 1000)}, {number(worst / 1000)}"


class Ordinary:
    def __init__(self, executables: Path, logs: Path) -> None:
        self._executables = executables
        self._logs = logs
        self.deliveries: dict[Program, dict[Pair, Delivery]] = {}
        self.faults: list[str] = []
        self._failed: set[Program] = set()

    def measure(self, program: Program, pairs: list[Pair]) -> None:
        """Each pair has a network of its own, so those that mostly sleep run side by side."""
        pool = ThreadPoolExecutor(1 if program.is_heavy else len(pairs))
        try:
            for pair, trial in [(pair, pool.submit(self._run, program, pair)) for pair in pairs]:
                try:
                    self.deliveries.setdefault(program, {})[pair] = delivery = trial.result()
                    outcome = f"{delivery} ms" if delivery.delays_us else str(delivery)
                except Failed as error:
                    self.faults.append(f"- Fault in {program.name}, {pair.ends}: {error}\n")
                    self._failed.add(program)
                    outcome = f"FAILED: {error}"
                print(f"{program.name} | {pair.ends} | {outcome}", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)

    def verdict(self, program: Program) -> bool | None:
        """Whether each of rtpskit's writers delivered no less than Cyclone DDS did to itself, if known."""
        if program in self._failed:
            return None
        shares = {pair: delivery.share for pair, delivery in self.deliveries[program].items()}
        reference = shares.pop(REFERENCE, None)
        return min(shares.values()) >= reference if shares and reference is not None else None

    def markdown(self) -> str:
        pairs = [pair for pair in PAIRS if any(pair in row for row in self.deliveries.values())]
        words = {True: "yes", False: "NO", None: ""}
        rows = [[program.title, *(str(row.get(pair, "")) for pair in pairs), words[self.verdict(program)]]
                for program, row in self.deliveries.items()]
        heads = ["Ordinary program: delivered; median and worst delay in ms", *(pair.ends for pair in pairs),
                 "No less than Cyclone DDS"]
        return (f"\n{table(heads, rows)}\n" if rows else "") + "".join(self.faults)

    def as_json(self) -> dict[str, object]:
        return {"faults": [fault.strip("- \n") for fault in self.faults], "programs": [
            {**asdict(program), "met": self.verdict(program),
             "pairs": [asdict(pair) | delivery.figures() for pair, delivery in row.items()]}
            for program, row in self.deliveries.items()]}

    def _run(self, program: Program, pair: Pair) -> Delivery:
        logs = self._logs / re.sub(r"\W+", "-", f"{program.name} {pair.ends}")
        logs.mkdir()
        delivery = Delivery()
        with ExitStack() as cleanup:
            network = Network(logs, cleanup)
            if program.loss_percent:
                network.lose(program.loss_percent)
            try:
                for _ in range(program.starts):
                    self._run_once(network, program, pair, delivery)
            except (AssertionError, subprocess.TimeoutExpired) as error:
                raise Failed(f"{error}; see {logs}") from None
        return delivery

    def _run_once(self, network: Network, program: Program, pair: Pair, delivery: Delivery) -> None:
        reader = self._start(network.b, program, pair.reader, "sub")
        reader.until(lambda: "ready" in reader.lines, "reader")
        writer = self._start(network.a, program, pair.writer, "pub", *["--threaded"] * pair.threaded)
        await_exit(writer)
        os.kill(reader.pid, signal.SIGUSR1)
        await_exit(reader)
        written, read = json_of(writer, 0), json_of(reader, 0)
        if read["corrupt"] or read["repeated"]:
            raise Failed(f"{read['corrupt']} samples were corrupt, and {read['repeated']} came twice")
        delivery.samples += written["samples"]
        delivery.refused += written["refused"]
        delivery.longest_write_us = max(delivery.longest_write_us, written["longest_write_us"])
        delivery.delays_us += read["delays_us"]

    def _start(self, host: Host, program: Program, implementation: str, mode: str, *flags: str) -> Process:
        behaviour = [f"--{name.replace('_', '-')}={value}"
                     for name, value in asdict(program.behaviour).items()]
        return host.start(f"{implementation}-{mode}", str(self._executables / EXECUTABLES[implementation]),
                          mode, f"--address={host.address}", *behaviour, *flags)


def await_exit(end: Process) -> None:
    if status := end.wait(PATIENCE):
        raise Failed(f"exit status {status}; see {end.log}")
