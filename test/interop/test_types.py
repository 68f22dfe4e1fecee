"""The type lookup service with Cyclone DDS, in both roles, and the spy's commands that use types."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness.peer import Peer, program, wait_matched
from harness.process import poll_until
from harness.spy import VENDORS, Spy

GENERATOR = Path(__file__).parents[2] / "tools/gen/rtpskit-gen"
CHANGES = Path(__file__).parents[1] / "xtypes/changes.idl"
KEYED_SEQ = """\
@final struct KeyedSeq {
  uint32 seq;
  @key uint32 keyval;
  sequence<octet > baggage;
};"""


def start_ddsperf(host):
    host.start("ddsperf", "ddsperf", "-D60", "pub", "50Hz", "size", "112")


@pytest.mark.parametrize("loss", [0, 20])
def test_cyclone_fetches_our_types_and_matches_those_that_are_assignable(bare_network, loss):
    if loss:
        bare_network.lose(loss)
    bare_network.a.start("announcer", program("announcer"))
    peer = Peer("cyclone", bare_network.b)
    changed, mapped, same, bounded = (peer.reader(topic=topic)
                                      for topic in ["changed", "mapped", "same", "bounded"])
    for reader in same, bounded:
        poll_until(lambda: len(reader.counters()) >= 10, "samples")
    assert changed.events("matched") == mapped.events("matched") == []


def test_our_verdicts_on_changed_types_are_those_of_cyclone(bare_network):
    trials = [json.loads(line) for line in bare_network.a.run(program("verdicts")).splitlines()]
    assert len(trials) == 2 * CHANGES.read_text().count("\nmodule ")
    assert 20 <= sum(trial["cyclone_alone"] for trial in trials) <= len(trials) - 20
    for trial in trials:
        change = trial["name"].rpartition("_")[0]
        for role in "we_write", "we_read":
            pair = trial[role]
            expected = {"rtpskit": trial["cyclone_alone"], "cyclone": trial["cyclone_alone"]}
            # Our readers ask a peer to ignore the names of members, and themselves refuse one that has moved.
            if role == "we_read" and change in ["member_renamed", "member_inserted", "members_swapped"]:
                expected = {"rtpskit": change == "member_renamed", "cyclone": True}
            # Cyclone DDS matches these, and the two ends would disagree on what an instance is.
            if change == "key_moved":
                expected = {"rtpskit": False, "cyclone": True}
            assert {side: pair[side] for side in expected} == expected, (trial["name"], role)
            assert ("at the writer but" in pair["report"]) != pair["rtpskit"], (trial["name"], role)
    reports = {trial["name"]: trial["we_read"]["report"] for trial in trials}
    assert "member speed is int32 at the writer but absent at the reader" in reports["member_inserted_back"]
    assert "T is final at the writer but appendable at the reader" in reports["made_appendable_forward"]
    assert "announces_type = false" in reports["nested_renamed_forward"]


def test_a_writer_that_matches_a_reader_which_refuses_its_type_does_not_wait_for_it(bare_network):
    announcer = bare_network.a.start("announcer", program("announcer"))
    peer = Peer("cyclone", bare_network.b)
    writer = peer.writer(topic="swapped")
    wait_matched(writer)
    announcer.until(lambda: announcer.lines, "the mismatch")
    writer.write(2000, size=1000)
    peer.finish_commands()
    assert len(announcer.lines) == 1
    assert "member id is number 1 at the writer but number 2 at the reader" in announcer.lines[0]


def test_why_names_the_member_that_differs(bare_network):
    bare_network.b.start("announcer", program("announcer"))
    Peer("cyclone", bare_network.b).reader(topic="changed")
    text = Spy(bare_network.a, "why", "changed").text(status=1)
    assert "member speed is float at the writer but absent at the reader" in text
    assert "to mend it, build both ends from one definition" in text


def test_the_spy_decodes_a_type_that_rtpskit_announces(bare_network):
    bare_network.b.start("announcer", program("announcer"))
    value = Spy(bare_network.a, "echo", "changed", "--json", "--count=1").json()["value"]
    assert value == {"id": 7, "speed": 0.5, "counter": value["counter"], "payload": []}


def test_the_spy_copes_with_two_versions_of_a_type(bare_network):
    bare_network.b.start("announcer", program("announcer"))
    old = Peer("cyclone", bare_network.b).writer(topic="changed")
    echo = Spy(bare_network.a, "echo", "changed", "--json", "--field=speed")
    poll_until(lambda: old.write() or {event["value"] for event in echo.events()} == {0.5, None}, "both")
    asking = Spy(bare_network.a, "type", "changed")
    assert "float speed;" in asking.text()
    assert "has 2 versions of its type" in asking.said()


def test_echo_decodes_ddsperf_from_its_first_sample(bare_network):
    start_ddsperf(bare_network.b)
    lines = Spy(bare_network.a, "echo", "DDSPerfRDataKS", "--count=3").text().splitlines()
    assert len(lines) == 3
    for line in lines:
        assert re.fullmatch(r'\S+ \S+ #\d+ 116 B: '
                            r'\{seq: \d+, keyval: 0, baggage: \[(238, ){32}"... 68 more"\]\}', line)


def test_echo_picks_a_field_and_names_one_that_is_not_there(bare_network):
    start_ddsperf(bare_network.b)

    def echo(field):
        return Spy(bare_network.a, "echo", "DDSPerfRDataKS", "--count=1", "--json", "--field", field)

    assert echo("baggage").json()["value"] == 100 * [238]
    assert echo("baggage[99]").json()["value"] == 238
    assert echo("baggage[100]").json()["value"] is None
    for field, cause in [("bagage", "there is no field bagage; the fields are seq, keyval, baggage"),
                         ("seq[0]", "no array or sequence"), ("seq..", "a path looks like")]:
        spy = echo(field)
        assert spy.text(status=2) == ""
        assert cause in spy.said()


def test_echo_shows_hex_and_says_why_where_no_type_is_offered(bare_network):
    writer = Peer("fastdds", bare_network.b).writer()
    spy = Spy(bare_network.a, "echo", "samples", "--json")
    poll_until(lambda: writer.write() or spy.events(), "a sample")
    assert "value" not in spy.events()[0]
    assert spy.said().count("it announces no type information") == 1
    asking = Spy(bare_network.a, "type", "samples")
    assert asking.text(status=1) == ""
    assert "it announces no type information" in asking.said()


def test_type_prints_idl_that_the_generator_accepts(bare_network, tmp_path):
    start_ddsperf(bare_network.b)
    assert Spy(bare_network.a, "type", "DDSPerfRDataKS").text() == KEYED_SEQ
    # This one has a nested struct, so it takes two rounds.
    (tmp_path / "stats.idl").write_text(Spy(bare_network.a, "type", "DDSPerfCPUStats").text())
    subprocess.run([GENERATOR, tmp_path / "stats.idl", "-o", tmp_path], check=True)
    assert "struct CPUStatThread" in (tmp_path / "stats.hpp").read_text()


def test_pub_reaches_the_readers_of_every_vendor(bare_network):
    readers = [Peer(vendor, bare_network.b).reader() for vendor in VENDORS]
    spy = Spy(bare_network.a, "pub", "samples", '{"id": 3, "counter": 41}')
    assert spy.text() == ""
    assert "Published 1 sample to 3 readers." in spy.said()
    for reader in readers:
        reader.expect(41, 41, size=0)


def test_pub_keeps_its_rate_and_its_partition(bare_network):
    peer = Peer("cyclone", bare_network.b)
    inside, outside = peer.reader(partition="left"), peer.reader()
    spy = Spy(bare_network.a, "pub", "samples", '{"counter": 1}', "--rate=20", "--count=21",
              "--partition=left")
    wait_matched(inside)
    spy.text()
    poll_until(lambda: len(inside.counters()) == 21, "all samples")
    runs = inside.events("received")
    assert runs[-1]["at"] - runs[0]["at"] > 0.5
    assert outside.events("matched") == []


@pytest.mark.parametrize("arguments, status, cause", [
    (['{"countr": 1}'], 2, 'there is no field "countr"; the fields are id, counter, payload'),
    (['{"payload": [1, 256]}'], 2, "payload[1]: expected an integer from 0 to 255, not 256"),
    (["{}", "--partition=empty"], 1, "No reader matches.\n  partition is"),
])
def test_pub_sends_nothing_that_is_wrong_or_would_be_lost(bare_network, arguments, status, cause):
    reader = Peer("cyclone", bare_network.b).reader()
    spy = Spy(bare_network.a, "pub", "samples", *arguments)
    spy.text(status)
    assert cause in spy.said()
    assert reader.counters() == []
