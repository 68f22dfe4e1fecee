"""Finding, matching and losing each other."""

import time

import pytest
from harness.peer import wait_matched

# QosPolicyId values of the DDS specification.
DURABILITY = 2
RELIABILITY = 11

LEASE = 4.0


@pytest.mark.parametrize("first", ["writer", "reader"])
def test_discovery_whoever_starts_first(pairing, first):
    start = {"writer": lambda: pairing.publisher().writer(),
             "reader": lambda: pairing.subscriber().reader()}
    endpoints = {first: start.pop(first)()}
    # Let the opening announcements pass, so that the newcomer misses them.
    time.sleep(1)
    second, start_second = start.popitem()
    endpoints[second] = start_second()

    wait_matched(*endpoints.values())
    endpoints["writer"].write(10)
    endpoints["reader"].expect(1, 10)
    for endpoint in endpoints.values():
        endpoint.peer.wait("participant_found")
        assert len(endpoint.peer.events("participant_found")) == 1


def test_killed_peer_is_lost_after_its_lease_and_not_before(pairing):
    writer = pairing.publisher(lease_ms=int(LEASE * 1000)).writer()
    reader = pairing.subscriber().reader()
    wait_matched(writer, reader)
    # Announcements alone must keep an idle participant alive.
    time.sleep(1.25 * LEASE)
    assert not reader.peer.events("participant_lost")

    still_heard = time.monotonic()
    writer.write()
    reader.expect(1, 1)
    dead = writer.peer.kill()

    lost = reader.peer.wait("participant_lost")
    assert still_heard + LEASE <= lost["at"] < dead + 1.75 * LEASE
    assert lost["reason"] == ("" if pairing.reading == "cyclone" else "lease")
    reader.wait("unmatched")


@pytest.mark.parametrize("leaving", ["writer", "reader"])
def test_closed_peer_is_lost_at_once(pairing, leaving):
    # The lease outlasts the test, so only the farewell can end the wait.
    writer, reader = pairing.connect({"lease_ms": 300_000})
    goes, stays = (writer, reader) if leaving == "writer" else (reader, writer)
    goes.peer.close()

    lost = stays.peer.wait("participant_lost", timeout=5)
    assert lost["reason"] == (
        "" if stays.peer.vendor == "cyclone" else "farewell")
    stays.wait("unmatched")


def test_qos_mismatch_is_reported_on_both_sides(pairing):
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    mismatches = {
        RELIABILITY: (publisher.writer(topic="r", best_effort=True),
                      subscriber.reader(topic="r")),
        DURABILITY: (publisher.writer(topic="d"),
                     subscriber.reader(topic="d", transient_local=True)),
    }
    for policy, endpoints in mismatches.items():
        for endpoint in endpoints:
            assert endpoint.wait("incompatible")["policy"] == policy
            assert not endpoint.events("matched")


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


def test_localhost_range_with_a_peer_on_loopback(pairing):
    pairing.network.cut()
    writer, reader = pairing.connect({"loopback": True})
    writer.write(1000)
    reader.expect(1, 1000)
    assert pairing.network.b.dropped() == 0, "a datagram left the host"
