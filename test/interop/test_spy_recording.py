"""rtpskit-spy's `record` and `play`. Foxglove's libraries judge the files, and the peers the replay."""

import json
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest
from harness.peer import DURABLE, Peer, program, repeat, wait_matched
from harness.process import poll_until
from harness.ros import StandIn
from harness.spy import VENDORS, Spy, role, start_puppet
from test_spy_streams import each_vendor, fields_of

# An early recording, which every later version must play. A durable writer of Cyclone DDS, with a depth of 1,
# wrote the counters 1 and 2 with the key 1, and 3 with the key 2. A second later it wrote 4 with the key 3,
# and disposed of the key 2.
FIXTURE = Path(__file__).parent / "recordings/samples.mcap"


def start_recording(host, file, *arguments):
    return Spy(host, "record", "--json", "-o", str(file), *arguments)


def wait_for_samples(spy, count):
    spy.process.until(lambda: any(one["samples"] >= count for one in spy.events()), f"{count} samples")


def finish(spy):
    spy.interrupt()
    total, = spy.events(event="total")
    return total


def play(host, file, status=0):
    spy = Spy(host, "play", str(file), "--json")
    spy.text(status)
    return spy


def test_ddsperf_is_recorded_decoded_and_replayed_without_type_files(bare_network, tmp_path, foxglove):
    file = tmp_path / "ddsperf.mcap"
    source = bare_network.b.start("ddsperf", "ddsperf", "-D60", "-n4", "pub", "100Hz", "size", "112")
    spy = start_recording(bare_network.a, file, "DDSPerfRDataKS", "DDSPerfCPUStats")
    wait_for_samples(spy, 200)
    total = finish(spy)
    source.terminate()
    assert (total["lost"], total["dropped"], total["file_bytes"]) == (0, 0, file.stat().st_size)

    found = foxglove(file)
    assert found["hasFooter"] and found["profile"] == "" and set(found["compressions"]) == {"zstd"}
    assert len(found["messages"]) == total["samples"]
    assert {channel["schema"]["encoding"] for channel in found["channels"].values()} == {"omgidl"}
    values = [one["value"] for one in found["messages"] if one["topic"] == "DDSPerfRDataKS"]
    first = values[0]["seq"]
    assert values == [{"seq": seq, "keyval": seq % 4, "baggage": 100 * [238]}
                      for seq in range(first, first + len(values))]
    stats = [one["value"] for one in found["messages"] if one["topic"] == "DDSPerfCPUStats"]
    assert {one["pid"] for one in stats} == {source.pid}
    for message in found["messages"]:
        published, logged = message["publishTime"] / 1e9, message["logTime"] / 1e9
        assert time.time() - 100 < published < logged + 0.1 < time.time() + 1

    # ddsperf's reader has a type too, so Cyclone DDS compares the two.
    echo = Spy(bare_network.b, "echo", "DDSPerfRDataKS", "--json", "--reliable", "--max-elements=100")
    sink = bare_network.b.start("ddsperf", "ddsperf", "-D60", "-n4", "sub")
    assert play(bare_network.a, file).json()["samples"] == total["samples"]
    sink.until(lambda: any(f" total {len(values)} lost 0 " in line for line in sink.lines), "all samples")
    echo.wait(len(values), event="sample")
    assert [event["value"] for event in echo.events(event="sample")] == values


@each_vendor
def test_a_replay_keeps_the_qos_the_keys_and_the_ends_of_instances(bare_network, tmp_path, foxglove, vendor):
    topics = {
        "numbered": {"strength": 7, "deadline_ms": 90_000, "liveliness": "topic", "lease_ms": 80_000,
                     **DURABLE},
        "named": {"string_key": True, "partition": "lab", "depth": 5, **DURABLE}}
    watch = Spy(bare_network.a, "watch", "--json")
    peer = Peer(vendor, bare_network.b)
    writers = [peer.writer(topic="numbered", lifespan_ms=70_000, **topics["numbered"]),
               peer.writer(topic="named", **topics["named"])]
    for writer in writers:
        writer.write(key=1)
    spy = start_recording(bare_network.a, tmp_path / "f", "--all")
    wait_for_samples(spy, 2)
    for writer in writers:
        writer.write(key=2)
        writer.write(key=3, size=5000)
        writer.do("dispose", key=1)
        writer.do("unregister", key=2)
        writer.write(key=3)
    wait_for_samples(spy, 8)
    assert finish(spy)["lost"] == 0
    peer.close()
    assert len(foxglove(tmp_path / "f")["messages"]) == 8

    readers = [other.reader(topic=topic, **qos)
               for other in (Peer(each, bare_network.b) for each in VENDORS) for topic, qos in topics.items()]
    assert play(bare_network.a, tmp_path / "f").json()["writers"] == 2
    for reader in readers:
        reader.wait_for_counter(4)
        assert reader.counters() == [1, 2, 3, 4]
        instances = {run["key"]: run["instance"] for run in reader.events("received")}
        assert len(set(instances.values())) == 3
        # Fast DDS ends an instance by its key hash alone, in which Cyclone DDS cannot find a string.
        if (vendor, reader.peer.vendor, reader.number) == ("fastdds", "cyclone", 1):
            continue
        assert reader.wait("disposed")["instance"] == instances["1"]
        assert reader.wait("no_writers")["instance"] == instances["2"]
    for topic in topics:
        recorded, replayed = watch.events(event="endpoint_discovered", kind="writer", topic=topic)
        for field in "type", "keyed", "partitions", "qos":
            assert recorded[field] == replayed[field]


@pytest.mark.parametrize("vendor, known, first", [
    ("cyclone", "type", 2), ("fastdds", "key hashes", 2), ("fastdds", "neither", 1)])
def test_a_late_reader_of_a_replay_gets_the_last_sample_of_each_instance(
        bare_network, tmp_path, vendor, known, first):
    """Where nothing tells the instances apart, it gets all samples."""
    peer = Peer(vendor, bare_network.b)
    writer, later = peer.writer(depth=1, **DURABLE), peer.writer(topic="later")
    # Fast DDS sends key hashes to all readers if one asks for them.
    if known == "key hashes":
        wait_matched(Peer("rtpskit", bare_network.a).reader(expects_inline_qos=True))
    spy = start_recording(bare_network.a, tmp_path / "f", "samples", "later")
    writer.wait("matched", current=2 if known == "key hashes" else 1)
    wait_matched(later)
    for key in 1, 2, 1:
        writer.write(key=key)
        wait_for_samples(spy, writer.written)
    time.sleep(3)
    later.write()
    wait_for_samples(spy, 4)
    finish(spy)
    peer.close()
    other = Peer("cyclone", bare_network.b)
    early = other.reader(**DURABLE)
    late_peer = Peer("fastdds", bare_network.b)
    Spy(bare_network.a, "play", str(tmp_path / "f"))
    early.expect(1, 3)
    late_peer.reader(**DURABLE).expect(first, 3)


def test_a_replay_of_xcdr2_reaches_a_reader_that_takes_only_xcdr1(bare_network, tmp_path):
    announcer = bare_network.b.start("announcer", program("announcer"))
    spy = start_recording(bare_network.a, tmp_path / "f", "appendable")
    wait_for_samples(spy, 5)
    # A lost terminal ends a recording in order.
    spy.signal(signal.SIGHUP)
    spy.text()
    total, = spy.events(event="total")
    announcer.terminate()
    reader = Peer("fastdds", bare_network.b).reader(topic="appendable")
    play(bare_network.a, tmp_path / "f")
    poll_until(lambda: len(reader.counters()) == total["samples"], "all samples")
    first = reader.counters()[0]
    assert reader.counters() == list(range(first, first + total["samples"]))


def test_the_fixture_is_played_with_its_timing(bare_network, foxglove):
    reader = Peer("cyclone", bare_network.b).reader(**DURABLE)
    echo = Spy(bare_network.b, "echo", "samples", "--json", "--reliable")
    delay = play(bare_network.a, FIXTURE).json()["delay"]
    reader.expect(1, 4)
    assert reader.wait("disposed")["key"] == "2"
    echo.wait(4, event="sample")
    played = echo.events(event="sample")
    values = [(one["value"]["id"], one["value"]["counter"]) for one in played]
    assert values == [(1, 1), (1, 2), (2, 3), (3, 4)]
    recorded = [one["logTime"] / 1e9 for one in foxglove(FIXTURE)["messages"]]
    pause = played[3]["source_timestamp"] - played[0]["source_timestamp"]
    assert recorded[3] - recorded[0] > 1
    # A busy machine may make a sample late, and `play` tells by how much.
    assert pause == pytest.approx(recorded[3] - recorded[0], abs=0.2 + delay)


def test_a_ros_topic_of_unknown_type_is_recorded_in_the_ros2_profile(bare_network, tmp_path, foxglove):
    node = StandIn("fastdds", bare_network.b, "serve", "announce talker")
    spy = start_recording(bare_network.a, tmp_path / "f", "--all")
    poll_until(lambda: node.do("talk hello") or any(one["samples"] for one in spy.events()), "a sample")
    assert [one["topic"] for one in finish(spy)["topics"]] == ["rt/chatter"]
    assert "Its bytes are recorded without it" in spy.said()
    node.do("quit")

    found = foxglove(tmp_path / "f")
    channel, = found["channels"].values()
    assert (found["profile"], channel["topic"], channel["messageEncoding"]) == ("ros2", "/chatter", "cdr")
    assert channel["schema"] == {"name": "std_msgs/msg/String", "encoding": "", "text": ""}
    offered, = json.loads(channel["metadata"]["offered_qos_profiles"])
    assert (offered["reliability"], offered["durability"]) == (1, 2)
    assert offered["deadline"] == {"sec": 9223372036, "nsec": 854775807}

    listener = StandIn("cyclone", bare_network.b, "listen")
    play(bare_network.a, tmp_path / "f")
    listener.wait("heard hello", len(found["messages"]))


def test_a_name_stays_text_and_an_unknown_type_keeps_its_bytes(bare_network, tmp_path, foxglove):
    start_puppet(bare_network.b, writers=[role(b"\x1b[2J\xff", qos={0x1a: (1).to_bytes(12, "little")})])
    spy = Spy(bare_network.a, "record", "--all", "-o", str(tmp_path / "f"))
    spy.wait_to_say("recorded without it")
    assert spy.interrupt().startswith(r"\x1b[2J\xff: ")
    assert "\x1b" not in spy.said()
    found = foxglove(tmp_path / "f")
    channel, = found["channels"].values()
    assert (channel["topic"], channel["schema"], found["profile"]) == (r"\x1b[2J\xff", None, "")
    assert {one["data"] for one in found["messages"]} == {b"\0\1\0\0ping".hex()}


def test_loss_is_counted_by_topic(bare_network, tmp_path):
    peer = Peer("cyclone", bare_network.b)
    writers = [peer.writer(topic="reliable"), peer.writer(topic="lossy", best_effort=True)]
    # Its history has a hole, which is no loss.
    durable = peer.writer(topic="durable", depth=1, **DURABLE)
    durable.write(key=1)
    durable.write(3, key=2)
    peer.finish_commands()
    spy = start_recording(bare_network.a, tmp_path / "f", "--all")
    wait_matched(*writers)
    for writer in writers:
        writer.write()
    wait_for_samples(spy, 4)
    for writer in reversed(writers):
        bare_network.a.drop("udp length > 1100")
        writer.write(size=1100)
        poll_until(bare_network.a.dropped, "a drop")
        bare_network.a.drop_nothing()
        writer.write()
    wait_for_samples(spy, 7)
    assert {one["topic"]: (one["samples"], one["lost"]) for one in finish(spy)["topics"]} == {
        "reliable": (3, 0), "lossy": (2, 1), "durable": (2, 0)}


def test_a_stalled_disk_costs_counted_samples_and_holds_no_writer_up(bare_network, tmp_path, foxglove):
    os.mkfifo(tmp_path / "disk")
    peer = Peer("cyclone", bare_network.b)
    bulk, calm = peer.writer(topic="bulk"), peer.writer(topic="calm")
    spy = start_recording(bare_network.a, tmp_path / "disk", "--all", "--force", "--buffer=1MB")
    with open(tmp_path / "disk", "rb") as disk, open(tmp_path / "f", "wb") as copy:
        wait_matched(bulk, calm)
        calm.write(3)
        wait_for_samples(spy, 3)
        bulk.write(4000, size=1000)
        spy.process.until(lambda: any(one["samples"] + one["dropped"] == 4003 for one in spy.events()), "all")
        draining = threading.Thread(target=shutil.copyfileobj, args=(disk, copy))
        draining.start()
        topics = {one["topic"]: one for one in finish(spy)["topics"]}
        draining.join()
    assert "samples of bulk are dropped" in spy.said()
    assert (topics["calm"]["samples"], topics["calm"]["dropped"]) == (3, 0)
    assert topics["bulk"]["dropped"] > 1000
    assert len(foxglove(tmp_path / "f")["messages"]) == 4003 - topics["bulk"]["dropped"]


def test_a_killed_recording_has_all_but_its_last_second(bare_network, tmp_path, foxglove):
    peer = Peer("cyclone", bare_network.b)
    writer = peer.writer()
    spy = start_recording(bare_network.a, tmp_path / "f", "samples")
    wait_matched(writer)
    writer.write(20)
    wait_for_samples(spy, 20)
    writer.write(30)
    peer.finish_commands()
    repeat(writer.write, 1.0)
    spy.signal(signal.SIGKILL)
    spy.text(-signal.SIGKILL)
    peer.close()
    found = foxglove(tmp_path / "f")
    assert not found["hasFooter"] and len(found["messages"]) >= 50
    # The kill may as well come in the middle of a write.
    with open(tmp_path / "f", "ab") as file:
        file.write(b"\x06" + (1000).to_bytes(8, "little") + bytes(range(100)))
    reader = Peer("cyclone", bare_network.b).reader()
    assert "was cut short" in play(bare_network.a, tmp_path / "f").said()
    reader.expect(1, len(found["messages"]))


def test_no_sample_waits_for_the_type_of_another_writer(bare_network, tmp_path, foxglove):
    # The spy waits a second for the node of a writer with a type hash to offer its service.
    user_data = b"typehash=RIHS01_" + 64 * b"7" + b";"
    slow = role(b"rt/slow", b"a::msg::dds_::B_", {0x2c: len(user_data).to_bytes(4, "little") + user_data})
    start_puppet(bare_network.b, writers=[role(b"quick"), slow])
    spy = start_recording(bare_network.a, tmp_path / "f", "--all", "--best-effort")
    spy.wait_to_say("has no service get_type_description")
    finish(spy)
    messages = foxglove(tmp_path / "f")["messages"]
    place = [one["topic"] for one in messages].index("/slow")
    overtaken_by = max(one["logTime"] for one in messages[:place]) - messages[place]["logTime"]
    assert overtaken_by > 0.5e9
    assert play(bare_network.a, tmp_path / "f").json()["delay"] < 0.4


def test_a_file_is_overwritten_only_if_asked(bare_network, tmp_path, foxglove):
    file = tmp_path / "f"
    file.write_text(1000 * "precious")
    spy = start_recording(bare_network.a, file, "t")
    assert spy.text(status=1) == ""
    assert f"{file} exists" in spy.said() and "--force" in spy.said()
    assert file.read_text() == 1000 * "precious"
    spy = start_recording(bare_network.a, file, "t", "u", "--force", "--seconds=0.1")
    assert spy.json()["samples"] == 0
    assert "Topic u has no writer" in spy.said()
    assert foxglove(file)["hasFooter"]
    assert play(bare_network.a, file).json()["samples"] == 0


def test_a_full_disk_is_named_and_what_was_written_can_be_played(bare_network, tmp_path):
    peer = Peer("cyclone", bare_network.b)
    writer = peer.writer()
    (tmp_path / "disk").mkdir()
    script = ('cd "$1" && mount -t tmpfs -o size=64k none disk && '
              '"$2" record samples -o disk/f --range=subnet --seconds=60; '
              'status=$?; cp disk/f .; exit $status')
    spy = bare_network.a.start(
        "spy", "unshare", "--mount", "sh", "-c", script, "-", str(tmp_path), program("spy"))
    wait_matched(writer)
    writer.write(10)
    poll_until(lambda: spy.log.read_text().count("s: 10 samples") >= 2, "a second without samples")
    writer.write(100, size=1000)
    assert spy.wait() == 1
    assert "cannot write disk/f at byte 65536: No space left on device" in spy.log.read_text()
    assert "are not in the file" in spy.log.read_text()
    peer.close()
    assert play(bare_network.a, tmp_path / "f").json()["samples"] >= 10


def test_a_damaged_chunk_is_named_and_the_rest_is_played(bare_network, tmp_path):
    content = bytearray(FIXTURE.read_bytes())
    first_chunk = 8 + 9 + int.from_bytes(content[9:17], "little")
    content[first_chunk + 100] ^= 1
    (tmp_path / "f").write_bytes(content)
    echo = Spy(bare_network.b, "echo", "samples", "--json", "--reliable")
    said = play(bare_network.a, tmp_path / "f", status=1).said()
    assert f"{tmp_path / 'f'} is damaged in the record at byte {first_chunk}: " in said
    assert fields_of(echo.wait(event="sample"))[:2] == (3, 4)


def test_what_cannot_be_played_is_named(bare_network, tmp_path):
    (tmp_path / "text").write_text("no recording at all")
    for name, cause in [("text", "is not an MCAP file"), ("absent", "No such file"), ("", "")]:
        spy = play(bare_network.a, tmp_path / name, status=1)
        assert str(tmp_path / name) in spy.said() and cause in spy.said()
    # A summary whose checksum is zero has none, so it can be made to look like another program's.
    foreign = FIXTURE.read_bytes().replace(b"rtps_writer_data", b"of_another_maker")
    (tmp_path / "foreign").write_bytes(foreign[:-12] + bytes(4) + foreign[-8:])
    said = play(bare_network.a, tmp_path / "foreign", status=1).said()
    assert "Channel 1 of topic samples is left out: it was not recorded by rtpskit-spy" in said
