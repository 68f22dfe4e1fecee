"""The types of topics that announce none, as those of Fast DDS 2, from the user's `.idl` files."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness.peer import Peer, program, wait_matched
from harness.process import poll_until
from harness.spy import Spy, role, start_puppet
from test_spy_program import run
from test_spy_recording import finish, play, start_recording, wait_for_samples
from test_spy_ros_types import put
from test_types import GENERATOR

SAMPLES = f"--types={Path(__file__).parent / 'peers/samples.idl'}"
EVERYTHING = Path(__file__).parents[1] / "xtypes/everything.idl"


def test_echo_decodes_and_pub_encodes_for_fast_dds(bare_network):
    peer = Peer("fastdds", bare_network.b)
    writer, reader = peer.writer(topic="named", string_key=True), peer.reader()
    echo = Spy(bare_network.a, "echo", "named", "--json", "--count=1", SAMPLES)
    pub = Spy(bare_network.a, "pub", "samples", '{"id": 3, "counter": 41}', SAMPLES)
    poll_until(lambda: writer.write(key=7, size=0) or echo.events(), "a sample")
    sample = echo.json()
    assert sample["value"] == {"id": "7", "counter": sample["sequence_number"], "payload": []}
    pub.text()
    reader.expect(41, 41, size=0)
    assert reader.wait("received")["key"] == "3"


def test_a_recording_of_fast_dds_has_the_schema_and_needs_no_file_to_be_played(
        bare_network, tmp_path, foxglove):
    peer = Peer("fastdds", bare_network.b)
    writer = peer.writer()
    spy = start_recording(bare_network.a, tmp_path / "f", "samples", SAMPLES)
    wait_matched(writer)
    writer.write(3, key=5, size=0)
    wait_for_samples(spy, 3)
    finish(spy)
    values = [one["value"] for one in foxglove(tmp_path / "f")["messages"]]
    assert values == [{"id": 5, "counter": counter, "payload": []} for counter in (1, 2, 3)]
    peer.close()
    reader = Peer("fastdds", bare_network.b).reader()
    play(bare_network.a, tmp_path / "f")
    reader.expect(1, 3, size=0)


def test_an_announced_type_is_believed_before_the_files(bare_network, tmp_path):
    put(tmp_path, "old.idl", "module interop { struct Numbered { long outdated; }; };")
    Peer("cyclone", bare_network.b).writer()
    assert "counter" in Spy(bare_network.a, "type", "samples", f"--types={tmp_path}").text()


def test_every_construct_reaches_the_spy_as_it_is_declared(bare_network):
    start_puppet(bare_network.b, readers=[role(b"t", b"kinds::Everything")])
    idl = Spy(bare_network.a, "type", "t", f"--types={EVERYTHING}").text()
    assert idl + "\n" == EVERYTHING.read_text()


def test_maps_bitsets_mutable_unions_and_recursion_are_published_and_decoded(bare_network, tmp_path):
    put(tmp_path, "t.idl", """
        typedef short Small;
        bitset Bits { bitfield<2>; bitfield<4, Small> level; };
        @mutable union Either switch (char) { case 'a': long double real; case 'b': Bits bits; };
        @final struct T { map<string, Either> named; @optional @external T next; };""")
    types = [f"--types={tmp_path}", "--gen-option=--bitset=xtypes", "--gen-option=--long-double=xtypes"]
    sample = {"named": {"x": {"$discriminator": "a", "real": 1.5}},
              "next": {"named": {"y": {"$discriminator": "b", "bits": {"level": -3}}}}}
    start_puppet(bare_network.b, readers=[role(b"t")])
    Spy(bare_network.b, "pub", "t", json.dumps(sample), "--rate=20", *types)
    whole, entry = (Spy(bare_network.a, "echo", "t", "--json", "--count=1", *types, *field)
                    for field in ([], ["--field=next.named.y.bits.level"]))
    printing = Spy(bare_network.a, "type", "t", *types)
    assert (whole.json()["value"], entry.json()["value"]) == (sample, -3)
    assert "bitfield<4, int16> level;" in printing.text() and "@external" in printing.text()


def test_a_folder_serves_its_own_includes_and_options_reach_the_generator(bare_network, tmp_path):
    folder = tmp_path / "a b;$(c)"
    put(folder, "common/word.idl", "typedef char Word[SIZE];")
    put(folder, "robot/ping.idl", "#include <common/word.idl>\nstruct T { Word word; };")
    start_puppet(bare_network.b, writers=[role(b"known"), role(b"unknown", b"\x1b")])
    known, unknown = (Spy(bare_network.a, "echo", topic, "--json", "--count=1", f"--types={folder}",
                          "--gen-option=-DSIZE=4") for topic in ("known", "unknown"))
    assert known.json()["value"] == {"word": list("ping")}
    assert "value" not in unknown.json()
    assert r"no .idl file of --types has a struct \x1b" in unknown.said()


def test_every_error_in_the_idl_is_named_with_its_file_and_line(bare_network, tmp_path):
    put(tmp_path, "bad\u00e9.idl", "struct A { long a; };\nstruct B { Absent b; };\nstruct C { Lost c; };")
    result = run(bare_network.a, "echo", "t", f"--types={tmp_path}")
    assert (result.returncode, result.stdout) == (2, "")
    assert re.findall(r"bad\\xc3\\xa9.idl:(\d): error: .*(Absent|Lost)", result.stderr) == [
        ("2", "Absent"), ("3", "Lost")]


def test_the_generator_is_sought_on_the_path_if_it_is_not_beside_the_spy(bare_network, tmp_path):
    spy = shutil.copy(program("spy"), tmp_path)

    def echo(folder):
        command = ["env", f"PATH={folder}", spy, "echo", "t", "--seconds=0.1", SAMPLES]
        return subprocess.run([*bare_network.a.enter, *command], capture_output=True, text=True)

    assert echo(f"{GENERATOR.parent}:{os.environ['PATH']}").returncode == 0
    result = echo("/nowhere")
    assert result.returncode == 1 and "IDL needs rtpskit-gen beside the spy or on PATH" in result.stderr
