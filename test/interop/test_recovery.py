"""Losses at the worst moment, and outages that only one side notices."""

import pytest
from harness.peer import wait_matched, write_until_received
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


@pytest.mark.parametrize("link", ["clean", "lossy"])
@pytest.mark.parametrize("forgetful", ["writer", "reader"])
def test_data_resumes_when_only_one_side_forgot(pairing, forgetful, link):
    # It is the side with the long lease that forgets the other.
    leases = [LONG_LEASE, SHORT_LEASE]
    if forgetful == "reader":
        leases.reverse()
    publisher = pairing.publisher(**leases[0])
    subscriber = pairing.subscriber(**leases[1])
    writer, reader = publisher.writer(), subscriber.reader()
    archive = publisher.writer(topic="kept", transient_local=True)
    archive_reader = subscriber.reader(topic="kept", transient_local=True)
    wait_matched(writer, reader, archive, archive_reader)
    for source, sink in (writer, reader), (archive, archive_reader):
        source.write(10)
        sink.expect(1, 10)

    forgets, remembers = ((writer, reader) if forgetful == "writer"
                          else (reader, writer))
    pairing.network.cut()
    archive.write(5)
    forgets.peer.wait("participant_lost")
    forgets.wait("unmatched")
    pairing.network.mend()
    if link == "lossy":
        # The first requests for what was forgotten are lost as well.
        remembers.peer.host.drop(FIRST_FEW_UNICASTS)

    forgets.wait("matched", times=2)
    # What an idle transient-local writer holds arrives with no new write.
    archive_reader.wait_for_counter(15)
    assert archive_reader.counters()[-5:] == list(range(11, 16))
    if forgets is reader and reader.peer.vendor == "cyclone":
        # It skips what is written before its first HEARTBEAT, and the writer
        # has no second match to wait for.
        write_until_received(writer, reader)
    writer.write(10)
    last = writer.written
    reader.wait_for_counter(last)
    assert reader.counters()[-10:] == list(range(last - 9, last + 1))
    assert not remembers.peer.events("participant_lost")
