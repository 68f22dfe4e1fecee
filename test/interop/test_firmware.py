"""Bare-metal firmware in QEMU, which echoes what it takes."""

import copy
import os
import time
from contextlib import suppress

import pytest
from conftest import cannot_run
from harness.board import ADDRESS, Board
from harness.capture import Capture
from harness.pairing import OTHERS
from harness.peer import Peer, wait_matched
from harness.process import poll_until

SMALL = 52  # With the other fields, 64 bytes.
STACK_BYTES = 2048

# Only the first has every capability, and so a topic with a key.
FULL = "echo.elf"
SMALLEST = "echo-smallest.elf"
FRAGMENTS = "echo-fragments.elf"

each_vendor = pytest.mark.parametrize("vendor", OTHERS)
each_image = pytest.mark.parametrize("image", [SMALLEST, FULL])


@pytest.fixture
def lan(bare_network, monkeypatch):
    if not os.environ.get("INTEROP_FIRMWARE"):
        cannot_run("needs arm-none-eabi-g++, QEMU and scripts/get-lwip")
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        cannot_run("needs access to /dev/net/tun")
    # The firmware does not reassemble IP fragments.
    monkeypatch.setenv(
        "CYCLONEDDS_URI",
        "<General><MaxMessageSize>1456B</MaxMessageSize></General>")
    return bare_network


@pytest.fixture
def favoured():
    """A real board has a processor of its own. Where it is allowed, what a
    timed test starts goes before the machine's other work."""
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    with suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, -15)
    yield
    os.setpriority(os.PRIO_PROCESS, 0, usual)


def start_bystander(lan, vendor):
    """Thirty that discover each other must not starve the other tests."""
    peer = Peer(vendor, lan.b, small_datagrams=True)
    for thread in os.listdir(f"/proc/{peer.process.pid}/task"):
        with suppress(ProcessLookupError, PermissionError):
            os.setpriority(os.PRIO_PROCESS, int(thread), 5)
    return peer


def start_partner(lan, image, vendor, **qos):
    qos["no_key"] = image != FULL
    peer = Peer(vendor, lan.b, small_datagrams=True)
    return (peer.writer(topic="commands", **qos),
            peer.reader(topic="echoes", **qos))


def connect(lan, board, vendor, **qos):
    writer, reader = start_partner(lan, board.image, vendor, **qos)
    wait_matched(writer, reader)
    board.wait("+writer")
    board.wait("+reader")
    return writer, reader


def exchange(writer, reader, count, size, ahead):
    """Stays only `ahead` of the echoes, as the controller holds just 10 KB."""
    first = writer.written + 1
    last = writer.written + count
    while writer.written < last:
        writer.write(min(ahead // 2, last - writer.written), size=size)
        reader.wait_for_counter(writer.written - ahead // 2)
    reader.expect(first, last, size)


def exchange_under_loss(lan, image, vendor, size, ahead):
    board = Board(lan, image)
    board.lose(10)
    writer, reader = connect(lan, board, vendor)
    exchange(writer, reader, 1000, size, ahead)
    counters = board.counters()
    assert (counters["lost"], counters["dropped"]) == (0, 0)
    assert min(board.dropped()) > 10
    assert board.count("up") == 1
    return counters


@each_image
@each_vendor
def test_reliable_both_ways_under_loss(lan, image, vendor, tmp_path):
    listener = copy.copy(lan.b)
    listener.address = ADDRESS
    capture = Capture(listener, tmp_path / "board.pcapng")
    counters = exchange_under_loss(lan, image, vendor, SMALL, ahead=8)
    print(f"{counters['stack']} bytes of stack")
    assert counters["stack"] <= STACK_BYTES
    capture.stop()
    assert capture.faults()[:10] == []


@each_vendor
def test_fragments_both_ways_under_loss(lan, vendor):
    exchange_under_loss(lan, FRAGMENTS, vendor, 8192, ahead=8)


def time_of_next_echo(writer, reader):
    """Of a sample that is written from now on. It has gone both ways."""
    before = writer.written

    def echoes():
        writer.write(size=SMALL)
        return [run["at"] for run in reader.events("received")
                if run["last"] > before]

    poll_until(echoes, "an echo")
    return echoes()[0]


@each_image
@each_vendor
def test_data_flows_again_soon_after_a_reset(lan, favoured, image, vendor):
    board = Board(lan, image)
    resets, depth = 3, 4
    writer, reader = connect(lan, board, vendor, depth=depth)
    time_of_next_echo(writer, reader)
    for _ in range(resets):
        reset_at = board.reset()
        outage = time_of_next_echo(writer, reader) - reset_at
        print(f"data flowed again after {outage:.2f} s")
        assert outage < 2
    # Cyclone DDS sends a new reader what its history still holds for the board's former one. So each start
    # of the board may echo that again, and only then may the counter go back.
    counters = reader.counters()
    steps_back = [before - after for before, after in zip(counters, counters[1:]) if after < before]
    assert len(steps_back) <= (resets if vendor == "cyclone" else 0), counters
    assert all(step < depth for step in steps_back), counters


@each_vendor
def test_finds_and_keeps_its_partner_on_a_busy_network(lan, favoured, vendor):
    board = Board(lan, SMALLEST)
    # Mostly Cyclone, whose discovery leaves more of the machine to others.
    crowd = [start_bystander(lan, other)
             for other in 26 * ["cyclone"] + 4 * ["fastdds"]]
    for number, peer in enumerate(crowd):
        for topic in range(10):
            peer.send("writer", topic=f"out_{number}_{topic}")
            peer.send("reader", topic=f"in_{number}_{topic}")
    for peer in crowd:
        peer.finish_commands()
    poll_until(lambda: board.counters()["refused"], "the peer table to fill")

    started = time.monotonic()
    writer, reader = start_partner(lan, SMALLEST, vendor, depth=4)
    delay = time_of_next_echo(writer, reader) - started
    print(f"data flowed after {delay:.2f} s")
    assert delay < 30

    # Longer than a lease, and than the crowd takes to announce itself again.
    until = time.monotonic() + 12
    while time.monotonic() < until:
        time_of_next_echo(writer, reader)
        time.sleep(0.2)
    assert [line for line in board.process.lines if line[0] == "-"] == []
    assert writer.events("unmatched") + reader.events("unmatched") == []
    assert board.count("up") == 1
    stack = board.counters()["stack"]
    print(f"{stack} bytes of stack")
    assert stack <= STACK_BYTES
