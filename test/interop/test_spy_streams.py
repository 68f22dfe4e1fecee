"""rtpskit-spy's `echo` and `rate`, on each vendor's writers."""

import re
import signal
import struct

import pytest
from harness.peer import DURABLE, Peer, wait_matched
from harness.process import poll_until
from harness.spy import VENDORS, Spy, role, start_puppet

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
def test_echo_fetches_what_was_kept_if_asked(bare_network, vendor):
    peer = Peer(vendor, bare_network.b)
    peer.writer(best_effort=True)
    peer.writer(depth=2, **DURABLE).write(3)
    peer.finish_commands()
    Spy(bare_network.a, "echo", "samples").wait_to_say("--reliable fetches")
    spy = Spy(bare_network.a, "echo", "samples", "--json", "--reliable",
              "--count=2")
    spy.text()
    assert [fields_of(event)[1] for event in spy.events()] == [2, 3]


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
    assert total["bytes_per_second"] == pytest.approx(4500 / total["seconds"])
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
