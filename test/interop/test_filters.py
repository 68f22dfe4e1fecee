"""Content filters, time-based filters and destination order."""

import time

from harness.pairing import FROM_US, TO_US, only, with_vendor
from harness.peer import DURABLE, wait_matched
from harness.wire import DATA, of_users

FILTER = {"filter": "counter BETWEEN 11 AND 20 OR counter > %0",
          "parameter": 90}
PASSING = [*range(11, 21), *range(91, 101)]
EVERY = list(range(1, 101))


def now_ms():
    return int(time.time()) * 1000


def expect_filtered(pairing, offered, requested, shown, on_the_link, **write):
    writer = pairing.publisher(small_datagrams=True).writer(**offered)
    reader = pairing.subscriber().reader(**requested)
    wait_matched(writer, reader)
    if not requested.get("best_effort"):
        # So that there are repairs, which must be filtered too.
        reader.peer.host.drop("ip length > 1000 numgen inc mod 1000000 { 1, 4, 5 }")
    writer.write(100, size=1000, **write)
    reader.wait_for_counter(shown[-1])
    assert reader.counters() == shown
    sent = of_users(pairing.finish().sent_by(writer.peer.host), DATA)
    assert sorted({data.number for data in sent}) == on_the_link


@only(*with_vendor("fastdds"))
def test_content_filter_at_the_writer(pairing):
    passing = [n for n in range(81, 101) if n != 95]
    expect_filtered(pairing, {"all_features": True},
                    {"filter": "counter > %0 AND counter <> 95", "parameter": 80},
                    passing, passing)


@only(("rtpskit", "fastdds"))
def test_content_filter_at_our_writer_covers_its_history(pairing):
    writer = pairing.publisher().writer(all_features=True, **DURABLE)
    writer.write(100)
    writer.peer.finish_commands()
    reader = pairing.subscriber().reader(filter="counter > 90", **DURABLE)
    reader.expect(91, 100)
    sent = of_users(pairing.finish().sent_by(writer.peer.host), DATA)
    assert {data.number for data in sent} == set(range(91, 101))


@only(*TO_US, ("rtpskit", "fastdds"))
def test_content_filter_at_the_reader_alone(pairing):
    # A writer of Fast DDS does not filter if it has a lease.
    offered = {"lease_ms": 60_000} if pairing.writing == "fastdds" else {}
    expect_filtered(pairing, offered, FILTER, PASSING, EVERY)


TIME_FILTER = {"separation_ms": 105}
BEST_EFFORT_TIME_FILTER = {**TIME_FILTER, "best_effort": True}
# Of samples that are 10 ms apart.
SEPARATED = list(range(1, 101, 11))


@only(*FROM_US)
def test_time_filter_at_our_writer(pairing):
    expect_filtered(pairing, {"all_features": True}, BEST_EFFORT_TIME_FILTER, SEPARATED,
                    SEPARATED, timestamp_ms=now_ms(), step_ms=10)


@only(*FROM_US)
def test_time_filter_withholds_nothing_from_a_reliable_reader(pairing):
    # It is owed the last sample, which the separation would hide here.
    writer = pairing.publisher().writer(all_features=True)
    reader = pairing.subscriber().reader(**TIME_FILTER)
    wait_matched(writer, reader)
    writer.write(5, timestamp_ms=now_ms(), step_ms=10)
    reader.expect(1, 5)


@only(*TO_US)
def test_time_filter_at_our_reader_alone(pairing):
    expect_filtered(pairing, {}, TIME_FILTER, SEPARATED, EVERY,
                    timestamp_ms=now_ms(), step_ms=10)


@only(*with_vendor("cyclone"))
def test_sample_older_than_the_last_shown_is_dropped(pairing):
    publisher, subscriber = pairing.publisher(), pairing.subscriber()
    by_source = subscriber.reader(by_source_timestamp=True)
    by_arrival = subscriber.reader()
    ahead, behind = (publisher.writer(by_source_timestamp=True)
                     for _ in range(2))
    for endpoint in by_source, by_arrival, ahead, behind:
        endpoint.wait("matched", current=2)

    now = now_ms()
    ahead.write(size=32, timestamp_ms=now)
    by_source.expect(1, 1, size=32)
    behind.write(2, timestamp_ms=now - 1, step_ms=2)
    for reader, counters in (by_source, [1, 2]), (by_arrival, [1, 1, 2]):
        reader.wait_for_counter(2)
        assert reader.counters() == counters


def expect_neighbour_undisturbed(pairing, requested, shown, **write):
    writer = pairing.publisher(small_datagrams=True).writer(all_features=True)
    subscriber = pairing.subscriber(small_datagrams=True)
    choosy, neighbour = subscriber.reader(**requested), subscriber.reader()
    wait_matched(choosy, neighbour)
    writer.wait("matched", current=2)
    if not requested.get("best_effort"):
        pairing.network.lose(10)
    writer.write(100, size=1000, **write)
    neighbour.expect(1, 100, size=1000)
    choosy.wait_for_counter(shown[-1])
    # Cyclone shows every reader whatever reaches its participant.
    assert choosy.counters() == (EVERY if pairing.reading == "cyclone" else shown)


@only(*with_vendor("fastdds"))
def test_content_filter_spares_another_reader_of_that_participant(pairing):
    expect_neighbour_undisturbed(pairing, {"filter": "counter > 90"}, list(range(91, 101)))


@only(*FROM_US)
def test_time_filter_spares_another_reader_of_that_participant(pairing):
    expect_neighbour_undisturbed(pairing, BEST_EFFORT_TIME_FILTER, SEPARATED,
                                 timestamp_ms=now_ms(), step_ms=10)
