#!/usr/bin/env python3
"""Plants protocol bugs in a copy of the headers, one at a time, and demands that the simulator finds each."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Bug(NamedTuple):
    name: str
    header: str
    right: str
    wrong: str


BUGS = [
    Bug("best-effort-copy", "reliability/best_effort_readers.hpp",
        "return number > static_cast", "return number >= static_cast"),
    Bug("uncounted-loss", "reliability/best_effort_readers.hpp",
        "count_lost(number - highest - 1);", ""),
    Bug("out-of-order", "reliability/stateful_reader.hpp",
        "if (number == writer.next && !writer.postponed", "if (number >= writer.next && !writer.postponed"),
    Bug("no-bookmark", "reliability/stateful_reader.hpp", "bookmarks_.keep(guid, bookmark);", "(void)guid;"),
    Bug("heartbeat-skips-one", "reliability/stateful_reader.hpp",
        "std::max(writer.available, heartbeat.first)", "std::max(writer.available, heartbeat.first + 1)"),
    Bug("unanswered-heartbeat", "reliability/stateful_reader.hpp",
        "(heartbeat.final && (heartbeat.liveliness || !shows_missing))", "!shows_missing"),
    Bug("still-count", "reliability/stateful_reader.hpp", "{missing, ++count_,", "{missing, 1,"),
    Bug("early-release", "reliability/stateful_writer.hpp",
        "reader.reliable ? reader.acknowledged : reader.unsent.next - 1", "reader.unsent.next - 1"),
    Bug("no-periodic-heartbeat", "reliability/stateful_writer.hpp",
        "if (next_round() <= now) start_heartbeat_round();",
        "if (next_round() <= now) waits_since_ = never;"),
    Bug("endless-heartbeats", "reliability/stateful_writer.hpp",
        "reader.acknowledged < cache().last())", "reader.acknowledged <= cache().last())"),
    Bug("history-for-volatile", "reliability/stateful_writer.hpp",
        "reader->joined = cache().last();", "reader->durable = true;"),
    Bug("ignored-fragment-request", "reliability/repairing_writer.hpp",
        "!partial_sender()->request(reader, nack, landed)", "true"),
    Bug("copy-counts-as-fragment", "reliability/reassembler.hpp",
        "if (!assembly.has(index)) --assembly.absent;", "--assembly.absent;"),
    Bug("no-inline-qos", "reliability/writer_hooks.hpp",
        "remote.reliable, remote.expects_inline_qos,", "remote.reliable, false,"),
    Bug("short-lease", "discovery/peer_table.hpp",
        "after(last_heard, lease)", "after(last_heard, lease / 2)"),
    Bug("missed-end", "discovery/resynchronization.hpp",
        "matcher_.remove_doubted(*peer->peer, of_writers_);", ""),
    Bug("leaked-samples", "reliability/stateful_reader.hpp",
        "held_pool_.destroy(&held);", "held.unlink();"),
    Bug("write-waits-for-loop", "dispatch/dispatcher.hpp",
        "may_wait = !batches_.empty() ||", "may_wait = true ||"),
    Bug("replaced-on-free-link", "endpoint/send_queue.hpp", "can_queue_{can_queue}", "can_queue_{false}"),
    Bug("uncounted-replacement", "endpoint/send_queue.hpp", "host_.count_replaced_unsent();", "(void)0;"),
    Bug("timers-before-input", "dispatch/dispatcher.hpp",
        "std::size_t further_batches =", "run_timers(); std::size_t further_batches ="),
    Bug("no-grace-after-stall", "discovery/watchdog.hpp",
        "peer.last_heard += now - worry_time(peer);", "(void)0;"),
    Bug("no-linger", "endpoint/writer_core.hpp", "*linger_ = options.linger;", "*linger_ = {};"),
    Bug("no-retention", "endpoint/retention.hpp",
        "lowest = std::min(lowest, absent.acknowledged);", "(void)absent;"),
    Bug("success-without-reader", "endpoint/delivery_record.hpp",
        "note_failure(Error::no_reader);", "(void)0;"),
    Bug("success-after-loss", "endpoint/delivery_record.hpp",
        "++failures_;", "failures_ += cause != Error::reader_left;"),
    Bug("silent-loss", "endpoint/reader_log.hpp",
        "std::exchange(count, count + samples);", "count += samples;"),
]


def compile_source(name: str, folder: Path) -> None:
    subprocess.run([os.environ.get("CXX", "c++"), "-std=c++20", "-O1", "-w", "-DRTPSKIT_NO_SPARE_BLOCKS",
                    "-Iinclude", "-c", HERE / f"{name}.cpp"], cwd=folder, check=True)


def first_failure(folder: Path, seeds: int) -> str | None:
    compile_source("subjects", folder)
    subprocess.run([os.environ.get("CXX", "c++"), *folder.glob("*.o"), "-lfmt", "-o", "simulator"],
                   cwd=folder, check=True)
    run = subprocess.run([folder / "simulator", "--count", str(seeds)], capture_output=True, text=True)
    if run.returncode == 0:
        return None
    if not run.stdout.startswith("seed "):
        sys.exit(f"The simulator did not run: {run.stderr}")
    return run.stdout.splitlines()[0]


def is_caught(bug: Bug, folder: Path, seeds: int) -> bool:
    header = folder / "include/rtpskit" / bug.header
    original = header.read_text()
    if original.count(bug.right) != 1:
        print(f"{bug.name}: NOT PLANTED, since {bug.header} must hold this once: {bug.right}", flush=True)
        return False
    header.write_text(original.replace(bug.right, bug.wrong))
    failure = first_failure(folder, seeds)
    header.write_text(original)
    print(f"{bug.name}: {failure or 'NOT CAUGHT'}", flush=True)
    return failure is not None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bug", action="append", choices=[bug.name for bug in BUGS], help="only these")
    parser.add_argument("--seeds", type=int, default=300, help="for each bug (default: %(default)s)")
    flags = parser.parse_args()
    bugs = [bug for bug in BUGS if flags.bug is None or bug.name in flags.bug]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(HERE.parents[1] / "include", folder / "include")
        # These see only the simulated network, where no bug is planted.
        for source in ("heap_meter", "main", "simulation"):
            compile_source(source, folder)
        if failure := first_failure(folder, flags.seeds):
            sys.exit(f"With no bug planted, {failure}")
        caught = sum(is_caught(bug, folder, flags.seeds) for bug in bugs)
    print(f"{caught} of {len(bugs)} bugs were caught")
    return 0 if caught == len(bugs) else 1


if __name__ == "__main__":
    sys.exit(main())
