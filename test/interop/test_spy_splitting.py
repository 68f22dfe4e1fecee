"""A recording in several files, and as a ring of them."""

import os
import time

from harness.peer import DURABLE, Peer, wait_matched
from harness.spy import Spy
from test_spy_idl_types import SAMPLES
from test_spy_recording import finish, play, start_recording, wait_for_samples
from test_spy_streams import each_vendor


def counters(found, topic):
    return [one["value"]["counter"] for one in found["messages"] if one["topic"] == topic]


def wait_for_arrivals(spy, count):
    spy.process.until(lambda: any(one["samples"] + one["dropped"] == count for one in spy.events()), "all")


def test_each_file_is_whole_and_together_they_have_every_sample_once(bare_network, tmp_path, foxglove):
    peer = Peer("cyclone", bare_network.b)
    static, bulk = peer.writer(topic="static", depth=1, **DURABLE), peer.writer(topic="bulk")
    static.write()
    spy = start_recording(bare_network.a, tmp_path / "run.mcap", "--all", "--split=100kB")
    wait_matched(bulk)
    wait_for_samples(spy, 1)
    bulk.write(350, size=1000)
    wait_for_samples(spy, 351)
    total = finish(spy)
    files = sorted(tmp_path.glob("*.mcap"))
    assert [file.name for file in files] == [f"run_{number:04}.mcap" for number in range(1, len(files) + 1)]
    assert 1 < len(files) <= 5
    sizes = [file.stat().st_size for file in files]
    assert (total["files"], total["file_bytes"], total["samples"]) == (len(files), sum(sizes), 351)
    assert max(sizes) < 110_000
    parts = [foxglove(file) for file in files]
    assert [counter for part in parts for counter in counters(part, "bulk")] == list(range(1, 351))
    for part in parts:
        first = part["messages"][0]
        assert part["hasFooter"] and first["topic"] == "static" and counters(part, "static") == [1]
        assert first["publishTime"] == parts[0]["messages"][0]["publishTime"]
    for earlier, later in zip(parts, parts[1:]):
        assert later["messages"][0]["logTime"] >= earlier["messages"][-1]["logTime"]

    peer.close()
    other = Peer("fastdds", bare_network.b)
    static_reader, bulk_reader = other.reader(topic="static", **DURABLE), other.reader(topic="bulk")
    play(bare_network.a, files[1])
    static_reader.expect(1, 1)
    played = counters(parts[1], "bulk")
    bulk_reader.expect(played[0], played[-1], size=1000)

    other.close()
    whole = Peer("cyclone", bare_network.b)
    static_reader, bulk_reader = whole.reader(topic="static", **DURABLE), whole.reader(topic="bulk")
    assert Spy(bare_network.a, "play", "--json", *map(str, files)).json()["samples"] == 351
    static_reader.expect(1, 1)
    bulk_reader.expect(1, 350, size=1000)


@each_vendor
def test_a_file_begins_with_the_durable_samples_that_are_in_force(bare_network, tmp_path, foxglove, vendor):
    peer, leaving = Peer(vendor, bare_network.b), Peer(vendor, bare_network.b)
    keyed = peer.writer(topic="keyed", depth=2, **DURABLE)
    others = [peer.writer(topic="expiring", lifespan_ms=1000, **DURABLE), peer.writer(topic="volatile"),
              leaving.writer(topic="leaving", **DURABLE)]
    spy = start_recording(bare_network.a, tmp_path / "f", "--all", "--split-seconds=1", SAMPLES)
    wait_matched(keyed, *others)
    for writer in others:
        writer.write()
    for key in 1, 2, 3, 4, 1:
        keyed.write(key=key)
    wait_for_samples(spy, 8)
    keyed.write(key=1)
    keyed.do("dispose", key=3)
    keyed.do("unregister", key=4)
    wait_for_samples(spy, 9)
    leaving.close()
    time.sleep(1.1)
    keyed.write(key=5)
    wait_for_samples(spy, 10)
    last = foxglove(tmp_path / f"f_{finish(spy)['files']:04}")
    assert [channel["topic"] for channel in last["channels"].values()] == ["keyed"]
    # Fast DDS does not announce its depth, which then counts as 1.
    assert counters(last, "keyed") == ([2, 6, 7] if vendor == "fastdds" else [2, 5, 6, 7])


def test_a_ring_keeps_its_latest_files_and_bounds_its_durable_samples(bare_network, tmp_path, foxglove):
    (tmp_path / "f_9999.mcap").write_text("of an earlier ring")
    flags = ["--all", "--split-seconds=0.01", "--keep=2", "--buffer=400kB"]
    refused = start_recording(bare_network.a, tmp_path / "f.mcap", *flags)
    refused.text(status=1)
    assert "f_9999.mcap exists" in refused.said()

    peer = Peer("cyclone", bare_network.b)
    static, log = peer.writer(topic="static", depth=1, **DURABLE), peer.writer(topic="log", **DURABLE)
    static.write()
    spy = start_recording(bare_network.a, tmp_path / "f.mcap", *flags, "--force")
    wait_matched(log)
    for count in 0, 12, 1, 1:
        for _ in range(count):
            log.write(size=10_000)
        wait_for_arrivals(spy, 1 + log.written)
    last = finish(spy)["files"]
    assert last >= 4
    assert sorted(file.name for file in tmp_path.glob("*.mcap")) == [
        f"f_{number:04}.mcap" for number in (last - 1, last, 9999)]
    assert (tmp_path / "f_9999.mcap").read_text() == "of an earlier ring"
    found = foxglove(tmp_path / f"f_{last:04}.mcap")
    # Nine such samples fit a quarter of the buffer, and the tenth is the file's own.
    assert (counters(found, "static"), counters(found, "log")) == ([1], list(range(5, 15)))
    assert spy.said().count("new files lack the oldest of topic log") == 1


def test_durable_samples_that_fill_a_file_are_not_repeated_for_every_sample(bare_network, tmp_path):
    peer = Peer("cyclone", bare_network.b)
    large, small = peer.writer(topic="map", depth=1, **DURABLE), peer.writer(topic="small")
    large.write(size=50_000)
    spy = start_recording(bare_network.a, tmp_path / "f", "--all", "--split=1kB")
    wait_matched(small)
    wait_for_samples(spy, 1)
    small.write(100)
    wait_for_samples(spy, 101)
    assert finish(spy)["files"] == 2


def test_a_disk_that_stalls_at_a_split_costs_counted_samples(bare_network, tmp_path, foxglove):
    # To open it waits until it has a reader.
    os.mkfifo(tmp_path / "f_0002")
    peer = Peer("cyclone", bare_network.b)
    bulk, calm = peer.writer(topic="bulk"), peer.writer(topic="calm", depth=1, **DURABLE)
    spy = start_recording(
        bare_network.a, tmp_path / "f", "--all", "--force", "--buffer=1MB", "--split-seconds=0.5")
    wait_matched(bulk, calm)
    calm.write()
    wait_for_samples(spy, 1)
    time.sleep(0.5)
    bulk.write(2000, size=1000)
    wait_for_arrivals(spy, 2001)
    calm.write()
    wait_for_arrivals(spy, 2002)
    assert foxglove(tmp_path / "f_0001")["hasFooter"]
    copying = bare_network.a.start("copy", "sh", "-c", 'cat "$1" >"$1.copy"', "-", str(tmp_path / "f_0002"))
    stalled = spy.events()[-1]["file_bytes"]
    spy.process.until(lambda: spy.events()[-1]["file_bytes"] > stalled, "the disk's return")
    bulk.write()
    wait_for_arrivals(spy, 2003)
    total = finish(spy)
    assert copying.wait() == 0
    (tmp_path / "f_0002.copy").replace(tmp_path / "f_0002")
    dropped = {one["topic"]: one["dropped"] for one in total["topics"]}
    assert dropped["calm"] == 1 and dropped["bulk"] > 500 and total["lost"] == 0
    parts = [foxglove(file) for file in sorted(tmp_path.glob("f_*"))]
    assert sum(len(counters(part, "bulk")) for part in parts) == 2001 - dropped["bulk"]
    assert counters(parts[-1], "calm") == [2]
