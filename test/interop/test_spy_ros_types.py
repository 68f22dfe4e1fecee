"""The types of ROS topics, which announce none by XTypes: from their nodes, and from `.msg` files."""

import json
import re
import struct
from pathlib import Path

from harness.process import poll_until
from harness.ros import StandIn
from harness.spy import Spy, role, start_puppet
from test_ros2 import each_vendor
from test_spy_recording import finish, start_recording

TWIST = {"linear": {"x": 1.5, "y": 0, "z": 0}, "angular": {"x": 0, "y": 0, "z": -2}}
TEST_INTERFACES = Path("/usr/share/test_interface_files")


def put(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


def first_sample(spy, node, command):
    poll_until(lambda: node.do(command) or spy.events(), "a sample")
    return spy.events()[0]


@each_vendor
def test_a_node_describes_its_type(bare_network, tmp_path, foxglove, vendor):
    # The node is believed before the files.
    put(tmp_path, "geometry_msgs/msg/Twist.msg", "float64 outdated")
    node = StandIn(vendor, bare_network.b, "describe", "drive 1.5 -2", "announce driver")
    echo = Spy(bare_network.a, "echo", "/cmd_vel", "--json", "--count=1", f"--types={tmp_path}")
    assert first_sample(echo, node, "drive 1.5 -2")["value"] == TWIST
    echo.text()

    spy = start_recording(bare_network.a, tmp_path / "f", "/cmd_vel")
    poll_until(lambda: node.do("drive 1.5 -2") or any(one["samples"] for one in spy.events()), "a sample")
    finish(spy)
    found = foxglove(tmp_path / "f")
    channel, = found["channels"].values()
    assert (found["profile"], channel["topic"]) == ("ros2", "/cmd_vel")
    assert channel["schema"].items() >= {"name": "geometry_msgs/msg/Twist", "encoding": "ros2msg"}.items()
    assert channel["metadata"]["topic_type_hash"] == "RIHS01_" + 64 * "7"
    assert found["messages"] and all(one["value"] == TWIST for one in found["messages"])


@each_vendor
def test_files_serve_where_a_node_does_not_know_its_type(bare_network, tmp_path, vendor):
    node = StandIn(vendor, bare_network.b, "describe", "talk x", "listen")
    asking = Spy(bare_network.a, "type", "/chatter")
    assert asking.text(status=1) == ""
    assert (r"/peers/driver/get_type_description gave none (Type not currently in use\x1b[2J); "
            "neither --types nor AMENT_PREFIX_PATH has std_msgs/msg/String.msg") in asking.said()

    put(tmp_path, "src/std_msgs/msg/String.msg", "string data")
    Spy(bare_network.a, "pub", "/chatter", '{"data": "hello"}', "--types", str(tmp_path)).text()
    node.wait("heard hello")
    assert any(re.fullmatch(r"endpoint 0000\w+ rt/chatter typehash=RIHS01_7{64};", line)
               for line in node.said("endpoint"))


def test_an_installation_of_ros_gives_the_types_of_a_humble_node(bare_network, tmp_path, monkeypatch):
    put(tmp_path, "share/geometry_msgs/msg/Twist.msg", "Vector3 linear\nVector3 angular\n")
    put(tmp_path, "share/geometry_msgs/msg/Vector3.msg", "float64 x\nfloat64 y\nfloat64 z\n")
    put(tmp_path, "share/std_msgs/msg/String.msg", "# A comment.\nstrnig data\n")
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"/nowhere:{tmp_path}")
    node = StandIn("fastdds", bare_network.b, distro="humble")
    echo = Spy(bare_network.a, "echo", "/cmd_vel", "--json")
    assert first_sample(echo, node, "drive 1.5 -2")["value"] == TWIST
    echo = Spy(bare_network.a, "echo", "/chatter", "--json")
    assert "value" not in first_sample(echo, node, "talk x")
    assert 'String.msg:2: expected a type and a name, not "strnig data"' in echo.said()


def test_files_serve_where_a_node_has_a_hash_and_no_service(bare_network, tmp_path):
    put(tmp_path, "std_msgs/msg/String.msg", "string data")
    entry = f"typehash=RIHS01_{64 * '7'};".encode()
    start_puppet(bare_network.b, writers=[
        role(b"rt/chatter", b"std_msgs::msg::dds_::String_", {0x2c: struct.pack("<I", len(entry)) + entry})])
    assert "string data;" in Spy(bare_network.a, "type", "/chatter", f"--types={tmp_path}").text()


def test_foxglove_decodes_ros_s_test_messages_as_the_spy_encodes_them(bare_network, tmp_path, foxglove):
    samples = {
        "Arrays": {"int16_values": [-1, 2, 3], "string_values": ["a", "", "bc"], "alignment_check": 7},
        "BoundedSequences": {"float64_values": [0.5], "basic_types_values": [{"uint32_value": 9}],
                             "constants_values": [{}], "alignment_check": 8},
        "UnboundedSequences": {"byte_values": [1, 2, 3], "char_values": [200], "alignment_check": 9},
        "Strings": {"bounded_string_value_default5": "last"},
    }
    types = f"--types={TEST_INTERFACES}"
    readers = [role(f"rt/{name}".encode(), f"test_interface_files::msg::dds_::{name}_".encode())
               for name in samples]
    start_puppet(bare_network.b, readers=readers)
    spy = start_recording(bare_network.a, tmp_path / "f", "--all", types)
    for name, sample in samples.items():
        Spy(bare_network.b, "pub", f"/{name}", json.dumps(sample), types, "--rate=20")
    spy.process.until(lambda: any(sum(topic["samples"] > 0 for topic in one["topics"]) == len(samples)
                                  for one in spy.events()), "a sample of each")
    finish(spy)

    def holds(value, part):
        if isinstance(part, dict):
            return all(holds(value[name], part[name]) for name in part)
        if isinstance(part, list):
            return len(value) == len(part) and all(map(holds, value, part))
        return value == part

    found = foxglove(tmp_path / "f")
    assert found["profile"] == "ros2"
    assert {one["topic"][1:] for one in found["messages"]} == set(samples)
    for message in found["messages"]:
        assert holds(message["value"], samples[message["topic"][1:]]), message
