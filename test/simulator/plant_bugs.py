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
INCLUDE = HERE.parents[1] / "include"
COMPILER = os.environ.get("CXX", "c++")
# These sources see only the simulated network, where no bug is planted, and so are compiled once.
UNCHANGED = {"simulation": "-O1", "heap_meter": "-O1", "main": "-O0"}


class Bug(NamedTuple):
    name: str
    header: str
    right: str
    wrong: str


BUGS = [
    Bug("best-effort-copy", "reliability/best_effort_reader.hpp",
        "is_new = change.sequence_number > writer", "is_new = change.sequence_number >= writer"),
    Bug("uncounted-loss", "reliability/best_effort_reader.hpp",
        "count_lost(number - highest - 1);", ""),
    Bug("out-of-order", "reliability/stateful_reader.hpp",
        "if (number == writer.next &&", "if (number >= writer.next &&"),
    Bug("no-bookmark", "reliability/stateful_reader.hpp", "bookmarks_.keep(guid, bookmark);", "(void)guid;"),
    Bug("heartbeat-skips-one", "reliability/stateful_reader.hpp",
        "lost_changes_update(heartbeat.first)", "lost_changes_update(heartbeat.first + 1)"),
    Bug("unanswered-heartbeat", "reliability/stateful_reader.hpp",
        "!heartbeat.final || (!heartbeat.liveliness && has_missing)", "has_missing"),
    Bug("still-count", "reliability/stateful_reader.hpp", "{missing, ++acknack_count_,", "{missing, 1,"),
    Bug("early-release", "reliability/stateful_writer.hpp",
        "reader.reliable ? reader.acknowledged : reader.unsent.next - 1", "reader.unsent.next - 1"),
    Bug("no-periodic-heartbeat", "reliability/stateful_writer.hpp",
        "<= now) on_heartbeat_period();", "<= now) heartbeat_timer_.reset();"),
    Bug("endless-heartbeats", "reliability/reader_proxy.hpp",
        "acknowledged < last_written", "acknowledged <= last_written"),
    Bug("history-for-volatile", "reliability/stateful_writer.hpp",
        "reader->last_before_match = cache().last();", "reader->durable = true;"),
    Bug("ignored-fragment-request", "reliability/retransmission.hpp",
        "!fragmenter()->on_nack_frag(reader_, nack, resolved)", "true"),
    Bug("copy-counts-as-fragment", "fragments/reassembler.hpp",
        "if (!assembly.has(index)) --assembly.absent;", "--assembly.absent;"),
    Bug("no-inline-qos", "reliability/message_sink.hpp", "remote.expects_inline_qos,", "false,"),
    Bug("short-lease", "discovery/peer_table.hpp",
        "after(last_heard, lease)", "after(last_heard, lease / 2)"),
    Bug("missed-end", "discovery/resynchronization.hpp",
        "directory.erase_stale(*peer.peer, of_writers);", ""),
    Bug("leaked-samples", "reliability/reorder_buffer.hpp", "pool_.destroy(&held);", "held.unlink();"),
    Bug("write-waits-for-loop", "dispatch/dispatcher.hpp",
        "may_wait = !batches_.empty() ||", "may_wait = true ||"),
    Bug("replaced-on-free-link", "features/send_queue.hpp", "can_queue_{can_queue}", "can_queue_{false}"),
    Bug("uncounted-replacement", "features/send_queue.hpp", "host_.count_replaced_unsent();", "(void)0;"),
    Bug("timers-before-input", "dispatch/dispatcher.hpp",
        "std::size_t further_batches =", "run_timers(); std::size_t further_batches ="),
    Bug("no-grace-after-stall", "discovery/watchdog.hpp",
        "peer.last_heard += now - first_probe;", "(void)0;"),
    Bug("no-linger", "endpoint/writer_core.hpp", "*linger_ = options.linger;", "*linger_ = {};"),
    Bug("no-retention", "features/retention.hpp",
        "lowest = std::min(lowest, absent.acknowledged);", "(void)absent;"),
    Bug("success-without-reader", "endpoint/delivery_record.hpp",
        "note_failure(Error::no_reader);", "(void)0;"),
    Bug("success-after-loss", "endpoint/delivery_record.hpp",
        "++failures_;", "failures_ += cause != Error::reader_left;"),
    Bug("silent-loss", "endpoint/reader_log.hpp",
        "std::exchange(count, count + samples);", "count += samples;"),
]


def compile_source(source: Path, folder: Path, *flags: str) -> None:
    # The library's assertions are off, so that it takes the simulator's own checks to catch a bug.
    subprocess.run([COMPILER, "-std=c++20", "-w", "-DRTPSKIT_NO_SPARE_BLOCKS", "-Iinclude", *flags, source],
                   cwd=folder, check=True)


def first_failure(folder: Path, seeds: int) -> str | None:
    # Most bugs show within a few seeds, so optimizing would take longer than it saves.
    compile_source(HERE / "subjects.cpp", folder, "-c", "-O0")
    # The linker keeps the first copy of an inline function, which must be the one with the bug.
    subprocess.run([COMPILER, "subjects.o", *(f"{name}.o" for name in UNCHANGED), "-lfmt", "-o", "simulator"],
                   cwd=folder, check=True)
    run = subprocess.run([folder / "simulator", "--count", str(seeds)], capture_output=True, text=True)
    if run.returncode == 0:
        return None
    if not run.stdout.startswith("seed "):
        sys.exit(f"The simulator did not run: {run.stderr}")
    return run.stdout.splitlines()[0]


def can_be_planted(bug: Bug) -> bool:
    header = INCLUDE / "rtpskit" / bug.header
    if header.exists() and header.read_text().count(bug.right) == 1:
        return True
    print(f"{bug.name}: CANNOT BE PLANTED, since {bug.header} must hold this once: {bug.right}")
    return False


def is_caught(bug: Bug, folder: Path, seeds: int) -> bool:
    header = folder / "include/rtpskit" / bug.header
    original = header.read_text()
    header.write_text(original.replace(bug.right, bug.wrong))
    failure = first_failure(folder, seeds)
    header.write_text(original)
    print(f"{bug.name}: {failure or 'NOT CAUGHT'}", flush=True)
    return failure is not None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bug", action="append", choices=[bug.name for bug in BUGS], help="only these")
    parser.add_argument("--seeds", type=int, default=300, help="for each bug (default: %(default)s)")
    parser.add_argument("--dry-run", action="store_true", help="only check that each can be planted")
    flags = parser.parse_args()
    bugs = [bug for bug in BUGS if flags.bug is None or bug.name in flags.bug]
    if [bug for bug in bugs if not can_be_planted(bug)]:
        return 1
    if flags.dry_run:
        print(f"All {len(bugs)} bugs can be planted")
        return 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(INCLUDE, folder / "include")
        for source, level in UNCHANGED.items():
            compile_source(HERE / f"{source}.cpp", folder, "-c", level)
        if failure := first_failure(folder, flags.seeds):
            sys.exit(f"With no bug planted, {failure}")
        caught = sum(is_caught(bug, folder, flags.seeds) for bug in bugs)
    print(f"{caught} of {len(bugs)} bugs were caught")
    return 0 if caught == len(bugs) else 1


if __name__ == "__main__":
    sys.exit(main())
