"""Losses at the worst moment, and outages that only one side notices."""

import pytest
from harness.pairing import FROM_US, only
from harness.peer import DURABLE, repeat, wait_matched, write_until_received
from harness.process import poll_until

SHORT_LEASE = {"lease_ms": 3000}
# Announcements come every fifth of it, which bounds the rediscovery.
LONG_LEASE = {"lease_ms": 25_000}

FIRST_FEW_UNICASTS = "meta pkttype host numgen inc mod 1000000 < 4"


def test_nothing_written_at_the_moment_of_the_match_is_lost(pairing):
    # This match shows that the publisher knows of the reader already.
    known, reader = pairing.connect()
    publisher, far_end = known.peer, reader.peer.host

    # So a new writer could match at once, before the reader hears of it.
    far_end.drop()
    writer = publisher.writer()
    writer.write(5, size=1300, on_match=True)
    poll_until(lambda: far_end.dropped() >= 2, "the announcement to be lost")

    # From here on, only the first datagram that holds a sample is lost.
    far_end.drop("ip length > 1300 numgen inc mod 1000000 == 0")
    reader.expect(1, 5, size=1300)
    assert far_end.dropped() == 1


def start_with_unequal_leases(pairing, forgetful):
    # It is the side with the long lease that forgets the other.
    if forgetful == "writer":
        leases = LONG_LEASE, SHORT_LEASE
    else:
        leases = SHORT_LEASE, LONG_LEASE
    return pairing.publisher(**leases[0]), pairing.subscriber(**leases[1])


def expect_ten_more(writer, reader):
    writer.write(10)
    last = writer.written
    reader.wait_for_counter(last)
    assert reader.counters()[-10:] == list(range(last - 9, last + 1))


@pytest.mark.parametrize("link", ["clean", "lossy"])
@pytest.mark.parametrize("forgetful", ["writer", "reader"])
def test_data_resumes_when_only_one_side_forgot(pairing, forgetful, link):
    publisher, subscriber = start_with_unequal_leases(pairing, forgetful)

    def connect(topic, offered, requested):
        pair = (publisher.writer(topic=topic, **offered),
                subscriber.reader(topic=topic, **requested))
        wait_matched(*pair)
        write_until_received(*pair)
        expect_ten_more(*pair)
        return pair

    volatile = connect("volatile", {}, {})
    mixed = connect("mixed", DURABLE, {})
    archive, archive_reader = connect("durable", DURABLE, DURABLE)
    side = ["writer", "reader"].index(forgetful)
    forgets, remembers = volatile[side].peer, volatile[1 - side].peer

    pairing.network.cut()
    archive.write(5)
    forgets.wait("participant_lost")
    volatile[side].wait("unmatched")
    if link == "lossy":
        # The first requests for what was forgotten are lost as well.
        remembers.host.drop(FIRST_FEW_UNICASTS)
    else:
        remembers.host.drop_nothing()
    forgets.host.drop_nothing()

    # What an idle transient-local writer holds arrives with no new write.
    last = archive.written
    archive_reader.wait_for_counter(last)
    assert archive_reader.counters()[-5:] == list(range(last - 4, last + 1))

    wait_matched(volatile[side], mixed[side], times=2)
    if forgets is subscriber and subscriber.vendor == "cyclone":
        # It skips what is written before its first HEARTBEAT, and the writer
        # has no second match to wait for.
        write_until_received(*volatile)
    expect_ten_more(*volatile)
    write_until_received(*mixed)
    expect_ten_more(*mixed)
    assert not remembers.events("participant_lost")


def test_new_reader_costs_a_lagging_neighbour_nothing(pairing):
    writer, lagging = pairing.connect({"small_datagrams": True})
    writer.write(size=1000)
    lagging.expect(1, 1, size=1000)
    lagging.peer.host.drop("ip length > 1000")
    writer.write(10, size=1000)
    writer.peer.finish_commands()

    # The writer tells it to start after those ten.
    wait_matched(lagging.peer.reader())
    writer.wait("matched", current=2)
    pairing.network.mend()
    writer.write(size=1000)
    lagging.expect(1, 12, size=1000)


def test_volatile_reader_costs_a_neighbour_none_of_its_history(pairing):
    writer = pairing.publisher(small_datagrams=True).writer(**DURABLE)
    writer.write(10, size=1000)
    writer.peer.finish_commands()
    subscriber = pairing.subscriber(small_datagrams=True)
    volatile = subscriber.reader()
    wait_matched(writer, volatile)

    subscriber.host.drop("ip length > 1000")
    durable = subscriber.reader(**DURABLE)
    wait_matched(durable)
    writer.wait("matched", current=2)
    # The HEARTBEATs for this name none of the history.
    writer.write()
    poll_until(lambda: subscriber.host.dropped() >= 30, "repairs to be lost")
    pairing.network.mend()
    durable.wait_for_counter(11)
    assert durable.counters() == list(range(1, 12))


@only(*FROM_US)
@pytest.mark.parametrize("size", [1300, 20_000])
def test_a_path_that_drops_large_datagrams_is_found_and_used(pairing, size):
    pairing.network.b.drop("ip length > 1280")
    writer, reader = pairing.connect()
    repeat(lambda: writer.write(5, size=size), seconds=2)
    reader.expect(1, writer.written, size=size)
    assert pairing.network.b.dropped() > 0
