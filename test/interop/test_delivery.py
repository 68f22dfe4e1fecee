"""Samples and instance changes, on a clean link and on a lossy one."""

import pytest
from harness.peer import DURABLE, wait_matched, write_until_received

LARGE = 100 * 1024
HUGE = 8 * 1024 * 1024


def assert_frames_were_lost(pairing):
    assert sum(host.dropped() for host in pairing.network.hosts) > 0


def test_100_000_reliable_samples(pairing):
    writer, reader = pairing.connect()
    writer.write(100_000)
    reader.expect(1, 100_000)


def test_2_000_reliable_samples_under_loss(pairing):
    pairing.network.lose(10)
    writer, reader = pairing.connect({"small_datagrams": True})
    writer.write(2000, size=200)
    reader.expect(1, 2000, size=200)
    assert_frames_were_lost(pairing)


def test_best_effort_flows(pairing):
    writer, reader = pairing.connect(best_effort=True)
    writer.write(100)
    reader.wait_for_counter(90)
    counters = reader.counters()
    assert len(counters) >= 80
    assert counters == sorted(set(counters))


def test_fragmented_samples(pairing):
    writer, reader = pairing.connect()
    writer.write(20, size=LARGE)
    reader.expect(1, 20, size=LARGE)


def test_fragmented_samples_under_loss(pairing):
    writer, reader = pairing.connect({"small_datagrams": True})
    pairing.network.lose(10)
    writer.write(10, size=LARGE + 1)
    reader.expect(1, 10, size=LARGE + 1)
    assert_frames_were_lost(pairing)


def test_8_mib_samples_under_loss(pairing):
    writer, reader = pairing.connect({"small_datagrams": True})
    pairing.network.lose(10)
    writer.write(2, size=HUGE)
    reader.expect(1, 2, size=HUGE)
    assert reader.peer.host.dropped() > HUGE / 1500 / 10


def test_plain_udp_path(pairing):
    writer, reader = pairing.connect({"plain_udp": True})
    writer.write(2000, size=1000)
    reader.expect(1, 2000, size=1000)


@pytest.mark.parametrize("depth, first", [(False, 1), (3, 48)],
                         ids=["keep_all", "keep_last_3"])
def test_late_transient_local_reader_gets_the_history(pairing, depth, first):
    writer = pairing.publisher().writer(depth=depth, **DURABLE)
    writer.write(50)
    writer.peer.finish_commands()

    reader = pairing.subscriber().reader(**DURABLE)
    reader.expect(first, 50)
    writer.write()
    reader.expect(first, 51)


def test_late_volatile_reader_gets_no_history(pairing):
    writer = pairing.publisher().writer(**DURABLE)
    writer.write(50)
    writer.peer.finish_commands()

    reader = pairing.subscriber().reader()
    wait_matched(writer, reader)
    write_until_received(writer, reader)
    first = reader.counters()[0]
    assert first > 50
    writer.write(10)
    reader.expect(first, writer.written)


@pytest.mark.parametrize("keys", [
    ["7", "16909060", "9"],
    ["a", "b", "a_name_that_is_longer_than_a_key_hash"],
], ids=["number", "string"])
def test_dispose_and_unregister_name_their_instance(pairing, keys):
    writer, reader = pairing.connect(string_key=not keys[0].isdigit())
    for key in keys:
        writer.write(key=key)
    reader.expect(1, 3)
    assert [run["key"] for run in reader.events("received")] == keys

    handles = {run["key"]: run["instance"]
               for run in reader.events("received")}
    assert len(set(handles.values())) == 3

    def end(command, key, event, times):
        writer.do(command, key=key)
        notice = reader.wait(event, times)
        assert (notice["key"], notice["instance"]) == (key, handles[key])

    end("dispose", keys[1], "disposed", 1)
    end("dispose", keys[2], "disposed", 2)
    end("unregister", keys[0], "no_writers", 1)
    writer.write(key=keys[0])
    reader.expect(1, 4)
    assert len(reader.events("disposed")) == 2
    assert len(reader.events("no_writers")) == 1
