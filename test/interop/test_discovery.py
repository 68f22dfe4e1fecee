"""Finding, matching and losing each other."""

import time

import pytest
from harness.capture import CUT_PARAMETER
from harness.pairing import FROM_US, TO_US
from harness.peer import wait_matched
from harness.wire import DATA_FRAG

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
    assert lost["reason"] == ("" if pairing.reading == "cyclone" else "lease expired")
    reader.wait("unmatched")


@pytest.mark.parametrize("leaving", ["writer", "reader"])
def test_closed_peer_is_lost_at_once(pairing, leaving):
    # The lease outlasts the test, so only the farewell can end the wait.
    writer, reader = pairing.connect({"lease_ms": 300_000})
    goes, stays = (writer, reader) if leaving == "writer" else (reader, writer)
    goes.peer.close()

    lost = stays.peer.wait("participant_lost", timeout=5)
    assert lost["reason"] == (
        "" if stays.peer.vendor == "cyclone" else "said farewell")
    stays.wait("unmatched")


def expect_metadata(pairing, participant, size):
    def data(side):
        return {kind: "".join(f"{side}.{kind}.{n}." for n in range(size))[:size]
                for kind in ("user_data", "topic_data", "group_data")}

    writer = pairing.publisher(user_data="pub", **participant).writer(
        **data("w"))
    reader = pairing.subscriber(user_data="sub", **participant).reader(
        **data("r"))
    expected = {reader: data("w"), writer: data("r")}
    if pairing.reading == "fastdds":
        # Its readers do not announce any.
        expected[writer]["topic_data"] = ""
    for endpoint, name in (reader, "pub"), (writer, "sub"):
        assert endpoint.peer.wait("participant_found")["user_data"] == name
        found = endpoint.peer.wait("endpoint_data")
        assert expected[endpoint].items() <= found.items()
    wait_matched(writer, reader)
    writer.write(10)
    reader.expect(1, 10)


def test_user_topic_and_group_data(pairing):
    expect_metadata(pairing, {}, 21)


def test_fragmented_endpoint_announcements_under_loss(pairing):
    pairing.network.lose(10)
    # Cyclone puts up to ten fragments in one DATA.
    expect_metadata(pairing, {"small_datagrams": True}, 5001)
    capture = pairing.finish()
    for host in pairing.network.hosts:
        assert any(sent.kind == DATA_FRAG and sent.is_builtin
                   for sent in capture.sent_by(host)), host.name
    # This is why we are excused for it.
    assert CUT_PARAMETER in capture.values(
        f"ip.src == {pairing.network.b.address} && rtps.data_frag.number == 1",
        "_ws.expert.message")


@pytest.mark.parametrize("pairing, size", [
    *((direction, 1000) for direction in FROM_US),
    # Cyclone sends this as DATA_FRAG, and Fast DDS as IP fragments.
    *((direction, 20_000) for direction in TO_US),
], indirect=["pairing"], ids=str)
def test_large_participant_announcement(pairing, size):
    data = "".join(f"{n}." for n in range(size))[:size]
    publisher = pairing.publisher(user_data=data)
    subscriber = pairing.subscriber()
    assert subscriber.wait("participant_found")["user_data"] == data
    wait_matched(publisher.writer(), subscriber.reader())


def test_localhost_range_with_a_peer_on_loopback(pairing):
    pairing.network.cut()
    writer, reader = pairing.connect({"loopback": True})
    writer.write(1000)
    reader.expect(1, 1000)
    assert pairing.network.b.dropped() == 0, "a datagram left the host"
