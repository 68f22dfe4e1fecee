"""rtpskit-spy's `echo`, `rate` and `top`, on each vendor's writers."""

import os
import re
import signal
import struct
import subprocess
import termios

import pytest
from harness.peer import DURABLE, Peer, program, wait_matched
from harness.process import PATIENCE, poll_until
from harness.spy import VENDORS, Spy, only_one, role, start_puppet

each_vendor = pytest.mark.parametrize("vendor", VENDORS)

# The encapsulation header, the key, the counter and the payload's length.
OVERHEAD = 16


def fields_of(event):
    """The key, the counter and the payload of an interop::Numbered."""
    serialized = bytes.fromhex(event["payload"])
    key, counter, size = struct.unpack_from("<3I", serialized, 4)
    assert event["size"] == len(serialized) == OVERHEAD + size
    return key, counter, serialized[OVERHEAD:]


def payload_of(key, counter, size):
    """As the peers make it."""
    def step(state):
        return (state * 1664525 + 1013904223) % 2**32

    state = counter
    for letter in str(key).encode():
        state = step(state) ^ letter
    payload = bytearray()
    for _ in range(size):
        state = step(state)
        payload.append(state >> 24)
    return payload


@each_vendor
def test_echo_fits_every_writer_and_shows_each_sample_once(network, vendor):
    kinds = [{}, {"best_effort": True}, DURABLE, {"strength": 9},
             {"strength": 1}, {"partition": "lab"}, {"partition": "y?rd/*"},
             {"partition": "[a-c]x*"}, {"liveliness": "topic"}]
    peer = Peer(vendor, network.b)
    writers = [peer.writer(**kinds[0])]
    spy = Spy(network.a, "echo", "samples", "--json")
    wait_matched(*writers)
    writers += [peer.writer(**qos) for qos in kinds[1:]]

    def hears_all():
        for writer in writers:
            writer.write()
        return len({event["writer"] for event in spy.events()}) == len(kinds)

    poll_until(hears_all, "a sample of each writer")
    first = writers[0].written + 1
    # All write one instance, so that ownership could hide some.
    for writer in writers:
        writer.write(3, key=7)

    def samples():
        return [event for event in spy.events(event="sample")
                if fields_of(event)[0] == 7]

    spy.process.until(lambda: len(samples()) >= 3 * len(kinds), "samples")
    writers[0].do("dispose", key=7)
    spy.wait(event="disposed")
    spy.interrupt()

    guids = {sample["writer"] for sample in samples()}
    assert len(guids) == len(kinds)
    for guid in guids:
        assert [fields_of(s) for s in samples() if s["writer"] == guid] == [
            (7, counter, payload_of(7, counter, 16))
            for counter in range(first, first + 3)]


@each_vendor
def test_echo_assembles_a_large_sample(bare_network, vendor):
    size = 100_000
    writer = Peer(vendor, bare_network.b, small_datagrams=True).writer()
    spy = Spy(bare_network.a, "echo", "samples", "--json", "--count=1")
    # A best-effort reader may miss any one.
    poll_until(lambda: writer.write(size=size) or spy.events(), "a sample")
    key, counter, payload = fields_of(spy.json())
    assert payload == payload_of(key, counter, size)


@each_vendor
@pytest.mark.parametrize("flags", [[], ["--reliable"]])
def test_echo_fetches_what_was_kept(bare_network, vendor, flags):
    peer = Peer(vendor, bare_network.b)
    peer.writer(best_effort=True)
    peer.writer(depth=2, **DURABLE).write(3)
    peer.finish_commands()
    spy = Spy(bare_network.a, "echo", "samples", "--json", *flags, "--count=2")
    spy.text()
    assert [fields_of(event)[1] for event in spy.events()] == [2, 3]


@each_vendor
def test_echo_is_reliable_only_until_it_has_what_was_kept(bare_network, vendor):
    writer = Peer(vendor, bare_network.b).writer(**DURABLE)
    writer.write(40)
    writer.peer.finish_commands()
    watch = Spy(bare_network.a, "watch", "--json")
    bare_network.a.drop("numgen inc mod 5 == 0")
    spy = Spy(bare_network.a, "echo", "samples", "--json")
    spy.wait(40, event="sample")
    bare_network.a.drop_nothing()
    assert watch.wait(event="endpoint_lost")["qos"]["reliability"] == "reliable"
    writer.write()
    spy.wait(41, event="sample")
    assert [fields_of(event)[1] for event in spy.events()] == list(range(1, 42))
    assert len(watch.events(event="endpoint_discovered", kind="reader")) == 2
    assert len(watch.events(event="endpoint_lost")) == 1


def test_echo_leaves_out_what_was_kept_if_asked(bare_network):
    writer = Peer("cyclone", bare_network.b).writer(**DURABLE)
    writer.write(3)
    writer.peer.finish_commands()
    spy = Spy(bare_network.a, "echo", "samples", "--json", "--volatile", "--count=1")
    poll_until(lambda: writer.write() or spy.events(), "a sample")
    assert fields_of(spy.json())[1] > 3


def test_echo_reads_a_topic_without_a_key(bare_network):
    bare_network.b.start(
        "ddsperf", "ddsperf", "-D60", "-TOU", "pub", "50Hz")
    spy = Spy(bare_network.a, "echo", "DDSPerfRDataOU", "--count=3", "--hex")
    lines = spy.text().splitlines()
    assert len(lines) == 3
    for line in lines:
        assert re.fullmatch(r"[\d:.]{12} \w{24}\.\w{6}03 #\d+ 8 B: "
                            r"00010000\w{8}", line)


def test_echo_fits_any_type_representation_and_latency(bare_network):
    xcdr2 = {0x73: struct.pack("<IH", 1, 2)}
    patient = {0x27: struct.pack("<II", 3600, 0)}
    start_puppet(bare_network.b, writers=[
        role(b"t", b"A", xcdr2), role(b"t", b"B", patient), role(b"u")])
    spy = Spy(bare_network.a, "echo", "t", "--json")
    spy.wait(10, payload=b"\0\1\0\0ping".hex())
    assert {event["writer"][-8:] for event in spy.events()} == {
        "00000103", "00000203"}


@each_vendor
def test_a_stalled_spy_holds_no_writer_up(bare_network, vendor):
    peer = Peer(vendor, bare_network.b)
    writer = peer.writer()
    spy = Spy(bare_network.a, "echo", "samples")
    wait_matched(writer)
    spy.signal(signal.SIGSTOP)
    # More than any of them keeps for a reliable reader.
    writer.write(6000, size=1000)
    peer.finish_commands()
    # The spy is still known, so it was not its lease that let the writer go.
    wait_matched(peer.writer())


@each_vendor
@pytest.mark.parametrize("best_effort", [True, False])
def test_rate_counts_samples_bytes_and_loss(bare_network, vendor, best_effort):
    lost = 5 if best_effort else 0
    peer = Peer(vendor, bare_network.b)
    writer = peer.writer(best_effort=best_effort)
    spy = Spy(bare_network.a, "rate", "samples", "--json")
    wait_matched(writer)

    def write_and_await(count, in_all):
        writer.write(count, size=84)
        spy.process.until(
            lambda: sum(one["samples"] for one in spy.events()) == in_all,
            f"{in_all} samples")

    write_and_await(20, 20)
    bare_network.a.drop("udp length > 1200")
    for number in range(1, 6):
        writer.write(size=1200)
        poll_until(lambda: bare_network.a.dropped() >= number, "a drop")
    bare_network.a.drop_nothing()
    # The end of an instance takes a number, but is neither sample nor loss.
    writer.do("dispose")
    write_and_await(25, 45)
    spy.interrupt()

    total, = spy.events(event="total")
    assert (total["samples"], total["bytes"]) == (45, 4500)
    assert (total["lost"], total["unseen"]) == (lost, 5 - lost)
    assert total["loss"] == pytest.approx(lost / 50)
    # A reliable writer's rate has what only the spy has missed, at the size of the next sample.
    assert total["samples_per_second"] * total["seconds"] == pytest.approx(50 - lost)
    assert total["bytes_per_second"] * total["seconds"] == pytest.approx(5000 - 100 * lost)
    assert sum(one["lost"] for one in spy.events(event="interval")) == lost
    assert [one["samples"] for one in total["writers"]] == [45]


def test_rate_counts_samples_that_never_arrive_whole(bare_network):
    writer = Peer("rtpskit", bare_network.b).writer(best_effort=True)
    spy = Spy(bare_network.a, "rate", "samples")
    wait_matched(writer)
    bare_network.a.drop("udp length > 1000 numgen inc mod 2 == 0")
    writer.write(5, size=20_000)
    spy.process.until(lambda: 4 == sum(
        int(re.search(r"(\d+) lost", line)[1]) for line in spy.process.lines),
        "loss of all but the last, which may still come")
    assert spy.interrupt().endswith("0.0 samples/s, 0.0 B/s, 4 lost (100.0%)")


def test_rate_calls_nothing_lost_that_reliable_readers_get(bare_network):
    writer = Peer("rtpskit", bare_network.b).writer()
    spy = Spy(bare_network.a, "rate", "samples", "--json")
    wait_matched(writer)
    bare_network.a.drop("udp length > 1000 numgen inc mod 2 == 0")
    writer.write(5, size=20_000)
    spy.process.until(
        lambda: sum(one["samples"] for one in spy.events()) == 5, "5 samples")
    spy.interrupt()
    total, = spy.events(event="total")
    assert (total["bytes"], total["lost"]) == (5 * (20_000 + OVERHEAD), 0)


@each_vendor
def test_rate_as_a_reliable_reader_counts_every_sample_under_loss(bare_network, vendor):
    writer = Peer(vendor, bare_network.b, small_datagrams=True).writer()
    spy = Spy(bare_network.a, "rate", "samples", "--json", "--reliable")

    def counted():
        return sum(one["samples"] for one in spy.events())

    poll_until(lambda: writer.write(key=2) or counted(), "a sample")
    writer.peer.finish_commands()
    bare_network.a.drop("udp length > 1000 numgen inc mod 5 == 0")
    writer.write(20, size=4000)
    spy.process.until(lambda: sum(one["bytes"] for one in spy.events()) > 20 * 4000, "20 large samples")
    spy.interrupt()
    total, = spy.events(event="total")
    assert bare_network.a.dropped() > 0
    assert (total["lost"], total["unseen"]) == (0, 0)
    assert total["bytes"] == 20 * (4000 - 16) + total["samples"] * (16 + OVERHEAD)


def test_top_counts_every_topic_and_its_mismatches(bare_network):
    peer = Peer("cyclone", bare_network.b)
    writers = [peer.writer(topic=f"t{number}", best_effort=True) for number in range(40)]
    Peer("fastdds", bare_network.b).reader(topic="t7")
    peer.reader(topic="t7", best_effort=True)
    peer.reader(topic="unwritten")
    Spy(bare_network.a, "rate", "t7")
    spy = Spy(bare_network.a, "top", "--json")

    def rows(topic):
        return [row for table in spy.events() for row in table["topics"] if row["topic"] == topic]

    def summed(topic, field):
        return sum(row["tally"][field] for row in rows(topic) if row["tally"])

    wait_matched(*writers)
    writers[7].wait("matched", current=3)
    for writer in writers:
        writer.write(2)
    bare_network.a.drop("udp length > 1200")
    writers[7].write(size=1200)
    poll_until(bare_network.a.dropped, "a drop")
    writers[7].write(size=1000)
    spy.process.until(lambda: summed("t7", "samples") == 3 and rows("t7")[-1]["readers"] == 2, "t7's row")
    assert [summed(f"t{number}", "samples") for number in range(40)] == 7 * [2] + [3] + 32 * [2]
    assert (summed("t7", "bytes"), summed("t7", "lost")) == (3 * OVERHEAD + 1032, 1)
    assert rows("t7")[-1].items() >= {"writers": 1, "readers": 2, "mismatches": 1}.items()
    assert rows("unwritten")[-1].items() >= {"writers": 0, "readers": 1, "tally": None}.items()
    assert only_one(spy.events(), lambda table: table["topics"] and (
        table["topics"][0]["tally"] or {}).get("lost"))["topics"][0]["topic"] == "t7"


def test_top_fits_its_terminal_and_prints_names_as_text(bare_network):
    start_puppet(bare_network.b, writers=[role(b"\x1b[31m" + bytes([n]) * 99) for n in b"abcdefgh"])
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (6, 80))
    subprocess.run([*bare_network.a.enter, program("spy"), "top", "--range=subnet", "--seconds=3.5"],
                   stdout=theirs, check=True, timeout=PATIENCE)
    lines = os.read(ours, 65536).decode().split("\x1b[H\x1b[J")[-1].splitlines()
    os.close(ours)
    os.close(theirs)
    assert len(lines) == 5 and lines[0].endswith(" 8 topics")
    assert lines[1].split() == "SAMPLES/S BANDWIDTH LOSS WRITERS READERS MISMATCHES TOPIC".split()
    for line in lines[2:]:
        assert len(line) == 80
        assert re.fullmatch(r" +[\d.]+ +[\d.]+ B/s +0.0% +1 +0 +0  \\x1b\[31m[a-h]+", line)
