"""Links image.cpp for a Cortex-M4 and reports its size from the link map.

It fails if an image has a heap or exception support, or has grown past its ceiling.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SOURCE = "test/firmware/image.cpp"
COMPILE = [
    "arm-none-eabi-g++", "-std=c++20", "-mcpu=cortex-m4", "-mthumb", "-Os", "-g1", "-DNDEBUG",
    "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-use-cxa-atexit",
    "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror", "-Wno-psabi",
    "-Iinclude", "-isystem", "subprojects/lwip-2.1.3/src/include", "-isystem", "examples/firmware/board",
    # Boost's headers are the host's. They come last, so that the host's C library is not taken for newlib.
    "-idirafter", "/usr/include",
    "-ffunction-sections", "-fdata-sections", "--specs=nano.specs", "--specs=nosys.specs", "-nostartfiles",
    # lwIP and the board are left out.
    "-Wl,--gc-sections,--entry=main,--unresolved-symbols=ignore-all",
]
FORBIDDEN = re.compile("|".join(Path("examples/firmware/forbidden-symbols").read_text().splitlines()))
# Programs in which the check must find something.
CONTROLS = [
    ("#include <cstdlib>\nvoid* volatile kept; int main() { kept = std::malloc(1); }", []),
    ("int* volatile kept; int main() { kept = new int; }", []),
    ("void* __dso_handle; int main() { throw 1; }", ["-fexceptions"]),
]
SECTION = re.compile(r"^ (\.(text|rodata|data|bss)\S*)\s+0x(\w+)\s+0x(\w+) (\S+)", re.MULTILINE)


@dataclass(frozen=True)
class Row:
    name: str
    macros: list[str]
    # Flash and RAM. A row after the first is counted on top of that, unless it stands alone.
    ceiling: tuple[int, int] | None = None
    alone: bool = False
    source: str = SOURCE


def feature(name: str, *more: str, writer: bool = True, reader: bool = True) -> Row:
    roles = [("WRITER", writer, "Publisher"), ("READER", reader, "Subscriber")]
    macros = [f"{role}_FEATURE=,{group if name == 'Groups' else name}" for role, has, group in roles if has]
    return Row(f"`{name}`" if name != "Groups" else "`Publisher` and `Subscriber`", [*macros, *more])


CONFIGURATIONS = [
    Row("SPDP, SEDP, a reliable writer and reader, 4 remote participants", [], (62_500, 13_850), alone=True),
    Row("A further remote participant", ["PARTICIPANTS=5"], (64, 1_096)),
    Row("A further writer, with its own type", ["FURTHER_WRITER"], (1_024, 2_176)),
    Row("A further reader, with its own type", ["FURTHER_READER"], (1_650, 2_760)),
    Row("A statically matched best-effort publisher", ["STATIC_PUBLISHER"], (20_100, 1_650), alone=True),
    Row("The ROS 2 node that obeys `cmd_vel`", [], (72_900, 14_300), alone=True,
        source="examples/firmware/ros2_base.cpp"),
    Row("A ROS 2 node with a service, a client and a node watcher", [], (81_800, 25_450), alone=True,
        source="test/firmware/ros2_image.cpp"),
]
FEATURES = [
    feature("Fragmentation"), feature("InlineQos", reader=False), feature("Deadline"), feature("Lifespan"),
    feature("Liveliness", "WITH_LIVELINESS=true"), feature("Ownership"), feature("DestinationOrder"),
    feature("TimeFilter"), feature("Metadata"), feature("LossEvents", writer=False),
    feature("Groups", "IN_GROUPS"),
]


@dataclass
class Image:
    flash_by_layer: Counter[str]
    ram: int
    forbidden: list[str]

    @property
    def flash(self) -> int:
        return self.flash_by_layer.total()


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def link(arguments: list[str], text: str = "") -> Image:
    with tempfile.TemporaryDirectory() as folder:
        elf, link_map = f"{folder}/image", Path(folder, "map")
        output(*COMPILE, f"-Wl,-Map={link_map}", "-o", elf, *arguments, text=text)
        sections = SECTION.findall(link_map.read_text().partition("Linker script and memory map")[2])
        places = output("arm-none-eabi-addr2line", "-i", "-a", "-e", elf, *(row[2] for row in sections))
        symbols = output("arm-none-eabi-nm", "--demangle", "--defined-only", "--format=just-symbols", elf)
    image = Image(Counter(), 0, list(filter(FORBIDDEN.fullmatch, symbols.splitlines())))
    for (_, kind, _, size, owner), place in zip(sections, re.split(r"^0x\w+\n", places, flags=re.M)[1:]):
        if kind in ("data", "bss"):
            image.ram += int(size, 16)
        if kind != "bss":
            image.flash_by_layer[layer_of(kind, owner, place)] += int(size, 16)
    return image


def layer_of(kind: str, owner: str, place: str) -> str:
    """A function counts where it is defined, with all that is inlined into it."""
    if ".a(" in owner:
        return "the C library and libgcc"
    if kind != "text":
        return "virtual tables and constants"
    found = re.search(r"include/rtpskit/(\w+)/", place.splitlines()[-1])
    return f"`{found[1]}/`" if found else "construction, and what is inlined into the program"


def report(rows: list[Row]) -> list[str]:
    with ThreadPoolExecutor(2) as pool:
        images = list(pool.map(lambda row: link([row.source, *(f"-D{macro}" for macro in row.macros)]), rows))
    base = images[0]
    faults = []
    print("| Configuration | Flash | RAM |\n|---|--:|--:|")
    for row, image in zip(rows, images):
        sizes = (image.flash, image.ram) if row.alone else (image.flash - base.flash, image.ram - base.ram)
        print(f"| {row.name} | {sizes[0]:,} | {sizes[1]:,} |")
        if image.forbidden:
            faults.append(f"{row.name}: links {', '.join(image.forbidden)}")
        if row.ceiling and any(size > most for size, most in zip(sizes, row.ceiling)):
            faults.append(f"{row.name}: {sizes} is above the ceiling of {row.ceiling}")
    print("\n| Part of the first | Flash |\n|---|--:|")
    for layer, size in base.flash_by_layer.most_common():
        print(f"| {layer} | {size:,} |")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", action="store_true", help="also what each optional feature adds")
    with_features = parser.parse_args().features
    faults = [f"the check finds nothing in: {text}" for text, flags in CONTROLS
              if not link([*flags, "-x", "c++", "-"], text).forbidden]
    faults += report(CONFIGURATIONS + (FEATURES if with_features else []))
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
