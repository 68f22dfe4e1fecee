"""The other protocol machines, multicast, inline QoS and groups."""

import pytest
from harness.pairing import FROM_US, TO_US, only, with_vendor
from harness.peer import DURABLE, wait_matched, write_until_received
from harness.wire import DATA, GAP, HEARTBEAT, of_users

SMALL = {"small_datagrams": True}
FRAGMENTED = 20_000

INLINE_QOS_FLAG = 0x02
GROUP_INFO_FLAG = {HEARTBEAT: 0x08, GAP: 0x02}


def connect(pairing, offered, requested, **participant):
    writer = pairing.publisher(**participant).writer(**offered)
    reader = pairing.subscriber(**participant).reader(**requested)
    wait_matched(writer, reader)
    return writer, reader


def expect_all_despite_loss(pairing, writer, *readers):
    pairing.network.lose(10)
    writer.write(400, size=1000)
    writer.write(5, size=FRAGMENTED)
    for reader in readers:
        reader.wait_for_counter(writer.written)
        counters = reader.counters()
        assert counters[-405:] == list(
            range(writer.written - 404, writer.written + 1))
        assert counters == sorted(set(counters))
    assert readers[0].peer.host.dropped() > 0


@only(*FROM_US)
@pytest.mark.parametrize("machine", ["pull", "stateless", "stateless_pull"])
def test_our_other_reliable_writers_under_loss(pairing, machine):
    writer, reader = connect(
        pairing, {"machine": machine, "depth": 1000}, {}, **SMALL)
    # A stateless writer cannot tell when a reader is ready.
    if machine != "pull":
        write_until_received(writer, reader)
    expect_all_despite_loss(pairing, writer, reader)


@only(*FROM_US)
def test_our_other_reliable_writers_serve_late_readers(pairing):
    publisher = pairing.publisher()
    machines = ["pull", "stateless", "stateless_pull"]
    for machine in machines:
        publisher.writer(topic=machine, machine=machine, depth=300,
                         **DURABLE).write(400)
    publisher.finish_commands()
    subscriber = pairing.subscriber()
    for machine in machines:
        subscriber.reader(topic=machine, **DURABLE).expect(101, 400)


@only(("fastdds", "rtpskit"))
def test_fast_dds_in_pull_mode_under_loss(pairing):
    writer, reader = connect(pairing, {"machine": "pull"}, {}, **SMALL)
    expect_all_despite_loss(pairing, writer, reader)


def expect_flow(writer, reader):
    write_until_received(writer, reader)
    first = writer.written + 1
    writer.write(20)
    writer.write(size=FRAGMENTED)
    reader.wait_for_counter(writer.written)
    assert reader.counters()[-21:] == list(range(first, first + 21))
    writer.do("dispose", key="1")
    assert reader.wait("disposed")["key"] == "1"


@only(*FROM_US)
def test_our_stateless_best_effort_writer(pairing):
    expect_flow(*connect(pairing, {"best_effort": True, "machine": "stateless"},
                         {"best_effort": True}))


@only(*TO_US)
def test_our_stateless_and_hybrid_readers(pairing):
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    for machine in "stateless", "hybrid":
        for best_effort in False, True:
            topic = f"{machine}{best_effort}"
            writer = publisher.writer(topic=topic, best_effort=best_effort)
            reader = subscriber.reader(
                topic=topic, best_effort=True, machine=machine)
            wait_matched(writer, reader)
            expect_flow(writer, reader)


def test_one_multicast_serves_three_readers(pairing):
    writer = pairing.publisher(multicast=True, **SMALL).writer()
    readers = [pairing.subscriber(multicast=True, **SMALL).reader() for _ in range(3)]
    wait_matched(*readers)
    writer.wait("matched", current=3)
    for reader in readers:
        write_until_received(writer, reader)
    first = writer.written + 1
    expect_all_despite_loss(pairing, writer, *readers)

    sent = of_users(pairing.finish().sent_by(writer.peer.host), DATA)
    shared = {data.number for data in sent if data.is_multicast}
    assert len(shared & set(range(first, first + 400))) >= 360
    if pairing.writing == "rtpskit":
        assert len(shared) == sum(data.is_multicast for data in sent)
        repairs = [data for data in sent
                   if not data.is_multicast and data.number in shared]
        assert repairs


@only(*with_vendor("fastdds"))
def test_reader_that_expects_inline_qos(pairing):
    offered = {"partition": "lab", "deadline_ms": 60_000, **DURABLE}
    writer, reader = connect(
        pairing, offered, {"partition": "lab", "expects_inline_qos": True})
    expect_flow(writer, reader)

    capture = pairing.finish()
    sent = of_users(capture.sent_by(writer.peer.host), DATA)
    assert sent and all(data.flags & INLINE_QOS_FLAG for data in sent)
    if pairing.writing == "rtpskit":
        # Key hash, topic name, partition, durability and deadline.
        assert {0x70, 0x05, 0x29, 0x1d, 0x23} <= {
            int(parameter, 16) for parameter in capture.values(
                f"ip.src == {writer.peer.host.address} && "
                "!(rtps.sm.wrEntityId.entityKind >= 0xc0)", "rtps.param.id")}


@only(*FROM_US)
@pytest.mark.parametrize("scope", ["topic", "group"])
def test_writers_in_a_publisher_do_not_disturb_readers(pairing, scope):
    group = {"scope": scope, "coherent": True, "ordered": True}
    publisher = pairing.publisher()
    subscriber = pairing.subscriber(**SMALL)
    writers = [publisher.writer(topic=topic, **group) for topic in "ab"]
    # Only the second is sent the ends of sets.
    readers = [subscriber.reader(topic="a"),
               subscriber.reader(topic="b", **group)]
    wait_matched(*writers, *readers)

    pairing.network.lose(10)
    for _ in range(20):
        writers[0].do("begin")
        for writer in writers:
            writer.write(5, size=1000)
        writers[0].do("end")
    for writer, reader in zip(writers, readers):
        writer.write(size=1000)
        reader.expect(1, 101, size=1000)
        assert not reader.events("disposed") + reader.events("no_writers")

    sent = pairing.finish().sent_by(publisher.host)
    for kind, flag in GROUP_INFO_FLAG.items():
        assert any(one.flags & flag for one in of_users(sent, kind))


@only(*TO_US)
def test_our_subscriber_shows_what_comes_without_group_numbers(pairing):
    group = {"scope": "group", "coherent": True, "ordered": True}
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    writers = [publisher.writer(topic=topic, **group) for topic in "ab"]
    readers = [subscriber.reader(topic=topic, **group) for topic in "ab"]
    wait_matched(*writers, *readers)
    for writer, reader in zip(writers, readers):
        writer.write(100)
        reader.expect(1, 100)
