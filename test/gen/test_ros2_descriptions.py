"""Each description that a node would serve has the hash that it is asked for by."""

import hashlib
import json
import struct
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STANDARD_MESSAGES = "Log ParameterEvent Clock GoalStatusArray".split()
STANDARD_SERVICES = """
    GetParameters GetParameterTypes SetParameters SetParametersAtomically DescribeParameters ListParameters
    ChangeState GetState GetAvailableStates GetAvailableTransitions GetTypeDescription""".split()

PROGRAM = """
#include <iostream>
#include <rtpskit/ros2/type_description/reply.hpp>
#include <rtpskit/ros2/type_description/type_list.hpp>
#include "examples/ros2/interfaces.hpp"
#include "types.hpp"
using namespace rtpskit;
using namespace ros2::detail;
namespace files = test_interface_files;

void show(std::span<const KnownType> types) {
  for (const KnownType& type : types) {
    const TypeDescriptionReply reply{.root = *type.description, .has_sources = true};
    std::vector<std::uint8_t> bytes(*Body{reply}.payload_size());
    Body{reply}.serialize(bytes);
    std::cout << type.type_hash;
    for (const int byte : bytes) std::cout << ' ' << byte;
    std::cout << '\\n';
  }
}

int main() {
  show(known_types<files::msg::MultiNested, files::msg::WStrings, files::srv::Empty, files::action::Fibonacci,
                   pkg::action::Goal>);
  // These are written by hand.
  show(known_types<geometry_msgs::msg::Twist, std_msgs::msg::String, example_interfaces::srv::AddTwoInts>);
  static_assert(!is_described<Topic<pkg::msg::Tree>>);
  STANDARD
}
"""


class Response:
    """A decoder that shares nothing with the library."""

    def __init__(self, payload):
        self.order, self.data, self.at = "<" if payload[1] else ">", payload[4:], 0
        self.successful, self.failure_reason = self.number("B"), self.text()
        self.described = self.type()
        self.referenced = self.sequence(self.type)
        self.sources = self.sequence(lambda: (self.text(), self.text(), self.text()))
        assert self.number("I") == 0 and len(self.data) - self.at < 4

    def number(self, form):
        size = struct.calcsize(form)
        self.at += -self.at % size + size
        return struct.unpack_from(self.order + form, self.data, self.at - size)[0]

    def text(self):
        size = self.number("I")
        self.at += size
        return self.data[self.at - size:self.at - 1].decode()

    def sequence(self, element):
        return [element() for _ in range(self.number("I"))]

    def type(self):
        return {"type_name": self.text(), "fields": self.sequence(self.field)}

    def field(self):
        name = self.text()
        numbers = {"type_id": self.number("B"), "capacity": self.number("Q")}
        type_ = {**numbers, "string_capacity": self.number("Q"), "nested_type_name": self.text()}
        return {"name": name, "type": type_, "default_value": self.text()}


def test_a_description_has_its_hash(project):
    standard = [f"show({{&known_message<standard::{name}>, 1}});" for name in STANDARD_MESSAGES]
    standard += [f"show(known_types_of_service<standard::{name}>());" for name in STANDARD_SERVICES]
    project.write(
        {
            "show.cpp": PROGRAM.replace("STANDARD", "\n".join(standard)),
            "builtin_interfaces/msg/Time.msg": "int32 sec\nuint32 nanosec",
            # A reply names `Time` once, though both the library and the generated header describe it.
            "pkg/action/Goal.action": 'builtin_interfaces/Time t\nstring<=8 s "a\\"b"\n---\n---\n'
            "byte[] b [1, 2]",
            "pkg/msg/Tree.msg": "Tree[] children",
        }
    )
    assert project.run("pkg", "/usr/share/test_interface_files", output="types.hpp").returncode == 0
    build = ["c++", "-std=c++20", f"-I{ROOT}/include", f"-I{ROOT}", "show.cpp", "-o", "show"]
    subprocess.run(build, cwd=project.folder, check=True)
    lines = subprocess.check_output([project.folder / "show"], text=True).splitlines()
    assert len(lines) == 2 + 3 + 2 * 11 + 5 + len(STANDARD_MESSAGES) + 3 * len(STANDARD_SERVICES)

    defaults = {}
    for type_hash, *payload in map(str.split, lines):
        response = Response(bytes(map(int, payload)))
        types = [response.described, *response.referenced]
        for each in types:
            defaults |= {(each["type_name"], one["name"]): one.pop("default_value") for one in each["fields"]}
        text = json.dumps({"type_description": types[0], "referenced_type_descriptions": types[1:]})
        assert "RIHS01_" + hashlib.sha256(text.encode()).hexdigest() == type_hash, types[0]["type_name"]
        assert response.sources == [(each["type_name"], "dynamic", "") for each in types]
    assert defaults["pkg/action/Goal_Goal", "s"] == 'a"b'
    assert defaults["pkg/action/Goal_Feedback", "b"] == "(1, 2)"
    assert defaults["rcl_interfaces/msg/ParameterDescriptor", "read_only"] == "False"
