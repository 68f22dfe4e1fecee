"""Which writers and readers match, and what each says when they do not."""

import pytest
from harness.pairing import only, with_vendor
from harness.peer import DURABLE, wait_matched

# QosPolicyId values of the DDS specification.
DURABILITY = 2
PRESENTATION = 3
DEADLINE = 4
OWNERSHIP = 6
LIVELINESS = 8
RELIABILITY = 11
DESTINATION_ORDER = 12


def check_offers(pairing, cases):
    """A case is a policy, a lesser value and a greater one. Offering the
    lesser is a mismatch on both sides, and offering the greater a match."""
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    for number, (policy, lesser, greater) in enumerate(cases):
        refused = (publisher.writer(topic=f"no{number}", **lesser),
                   subscriber.reader(topic=f"no{number}", **greater))
        wait_matched(publisher.writer(topic=f"yes{number}", **greater),
                     subscriber.reader(topic=f"yes{number}", **lesser))
        expect_mismatch(policy, *refused)


def expect_mismatch(policy, *endpoints):
    for endpoint in endpoints:
        assert endpoint.wait("incompatible")["policy"] == policy
        assert not endpoint.events("matched")


def test_an_offer_must_meet_the_request(pairing):
    check_offers(pairing, [
        (RELIABILITY, {"best_effort": True}, {}),
        (DURABILITY, {}, DURABLE),
        (DEADLINE, {"deadline_ms": 60_100}, {"deadline_ms": 60_000}),
        (LIVELINESS, {"lease_ms": 60_100}, {"lease_ms": 60_000}),
        (LIVELINESS, {}, {"liveliness": "participant"}),
        (LIVELINESS, {"liveliness": "participant"}, {"liveliness": "topic"}),
    ])


@only(*with_vendor("cyclone"))
def test_an_offer_must_meet_the_requested_order_and_presentation(pairing):
    topic = {"scope": "topic"}
    check_offers(pairing, [
        (DESTINATION_ORDER, {}, {"by_source_timestamp": True}),
        (PRESENTATION, {}, topic),
        (PRESENTATION, topic, {"scope": "group"}),
        (PRESENTATION, topic, {**topic, "coherent": True}),
        (PRESENTATION, topic, {**topic, "ordered": True}),
    ])


@only(*with_vendor("fastdds"))
def test_we_check_the_presentation_that_fast_dds_only_announces(pairing):
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    group = {"scope": "group", "coherent": True, "ordered": True}
    wait_matched(publisher.writer(**group), subscriber.reader(**group))

    writer = publisher.writer(topic="less", scope="topic")
    reader = subscriber.reader(topic="less", **group)
    ours, theirs = ((reader, writer) if pairing.writing == "fastdds"
                    else (writer, reader))
    expect_mismatch(PRESENTATION, ours)
    theirs.wait("matched")


def test_equal_durations_match_whatever_their_rounding(pairing):
    # A tenth of a second is no whole number of the wire's 2^-32 s.
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    for time in 60_001, 60_100, 60_333, 60_700, 60_999:
        qos = {"topic": f"t{time}", "deadline_ms": time, "lease_ms": time}
        wait_matched(publisher.writer(**qos), subscriber.reader(**qos))


def test_ownership_must_be_of_one_kind(pairing):
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    expect_mismatch(OWNERSHIP, publisher.writer(topic="w", strength=1),
                    subscriber.reader(topic="w"))
    expect_mismatch(OWNERSHIP, publisher.writer(topic="r"),
                    subscriber.reader(topic="r", strength=0))


@pytest.mark.parametrize("pairing, durability", [
    (("cyclone", "rtpskit"), "transient"),
    (("cyclone", "rtpskit"), "persistent"),
    (("fastdds", "rtpskit"), "transient"),
], indirect=["pairing"], ids=lambda v: v if isinstance(v, str) else v[0])
def test_our_reader_may_request_lasting_samples(pairing, durability, tmp_path):
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    expect_mismatch(DURABILITY, publisher.writer(topic="less", **DURABLE),
                    subscriber.reader(topic="less", durability=durability))

    writer = publisher.writer(durability=durability, database=tmp_path / "db")
    writer.write(5)
    publisher.finish_commands()
    reader = subscriber.reader(durability=durability)
    wait_matched(writer, reader)
    writer.write(5)
    # Cyclone leaves the keeping to a service, which it does not have.
    reader.expect(6 if pairing.writing == "cyclone" else 1, 10)


@only(("rtpskit", "cyclone"))
def test_our_writer_is_too_little_for_a_reader_of_lasting_samples(pairing):
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    for kind in "transient", "persistent":
        expect_mismatch(DURABILITY, publisher.writer(topic=kind, **DURABLE),
                        subscriber.reader(topic=kind, durability=kind))


def test_only_endpoints_that_share_a_partition_match(pairing):
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    # Endpoints are announced in order, so once the last have matched, the
    # strangers have been considered too.
    strangers = [publisher.writer(partition="yard"), publisher.writer(),
                 subscriber.reader(partition="roof")]
    writer = publisher.writer(partition="lab/1")
    readers = [subscriber.reader(partition="lab/1"),
               subscriber.reader(partition="lab/*")]
    wait_matched(*readers)
    publisher.wait("matched", endpoint=writer.number, current=2)

    writer.write(10)
    for reader in readers:
        reader.expect(1, 10)
        assert [match["current"] for match in reader.events("matched")] == [1]
    for stranger in strangers:
        assert not stranger.events("matched")
