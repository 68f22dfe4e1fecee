"""Types of fixed capacity link for a Cortex-M4 without a heap or exceptions."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FORBIDDEN = re.compile("|".join((ROOT / "examples/firmware/forbidden-symbols").read_text().splitlines()))
COMPILE = (
    """
    arm-none-eabi-g++ -std=c++20 -mcpu=cortex-m4 -mthumb -Os -DNDEBUG -fno-exceptions -fno-rtti
    -fno-threadsafe-statics -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -Wno-psabi -Iout
    -idirafter /usr/include -ffunction-sections -fdata-sections --specs=nano.specs --specs=nosys.specs
    -nostartfiles -Wl,--gc-sections,--entry=main""".split()
    + [f"-I{ROOT}/include"]
)
PROGRAM = """
#include "common.hpp"
#include "features.hpp"
#include "test_interface_files/action/fibonacci.hpp"
#include "test_interface_files/msg/w_strings.hpp"
#include "test_interface_files/msg/unbounded_sequences.hpp"
#include "test_interface_files/srv/arrays.hpp"
#include "xtypes.hpp"

using namespace rtpskit;
namespace ros = test_interface_files;

static_assert(decltype(fleet::report::Status::route)::max_size() == 7 && fleet::Path::max_size() == 3);
// Peers hash this key, whose string has no bound, though it would fit as it is stored here.
static_assert(detail::max_key_payload_size<fleet::report::Status> <= 16);
static_assert(!detail::KeyFitsHash<fleet::report::Status>);

std::array<std::uint8_t, 4096> payload;

template <class T>
bool echo() {
  static_assert(max_payload_size<T> <= sizeof payload);
  T sample;
  if (!Codec<T>::deserialize(payload, sample)) return false;
  if (!Codec<T>::size(sample, detail::default_representation<T>)) return false;
  Codec<T>::serialize(sample, detail::default_representation<T>, payload);
  return instance_of(sample) == KeyHash{};
}

int main() {
  return echo<fleet::report::Status>() && echo<fleet::MoreSettings>() && echo<features::Defaults>() &&
         echo<features::Panel>() &&
         echo<ros::msg::WStrings>() && echo<ros::msg::UnboundedSequences>() &&
         echo<ros::srv::Arrays::Request>() && echo<ros::action::Fibonacci::Feedback>();
}
"""


def test_fixed_types_need_no_heap(project):
    for name in ("xtypes.idl", "features.idl"):
        # Recursive types and maps have no fixed size.
        text = (ROOT / "test/gen/idl" / name).read_text()
        project.write({name: re.sub(".*(Tree|Branch|Link|Term|map<).*", "", text)})
    project.write({"main.cpp": PROGRAM})
    idl = ROOT / "test/gen/idl"
    project.generate(
        "xtypes.idl",
        idl / "common.idl",
        "features.idl",
        "-I",
        idl,
        "/usr/share/test_interface_files",
        "--extensibility=final",
        "--wstring=xtypes",
        "--long-double=xtypes",
        "--bitset=xtypes",
        "--max-string",
        "16",
        "--max-sequence",
        "3",
        "--max",
        "fleet::report::Status.site=4",
        "--max",
        "fleet::report::Status.route=7",
    )
    subprocess.run([*COMPILE, "main.cpp", "-o", "image"], cwd=project.folder, check=True)
    symbols = subprocess.run(
        ["arm-none-eabi-nm", "--demangle", "--format=just-symbols", "image"],
        cwd=project.folder,
        check=True,
        capture_output=True,
        text=True,
    ).stdout.splitlines()
    assert any("rtpskit::cdr::Reader" in symbol for symbol in symbols)
    assert not any("ros_description" in symbol or "ros_fields" in symbol for symbol in symbols)
    assert not list(filter(FORBIDDEN.fullmatch, symbols))
