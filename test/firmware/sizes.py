"""Links image.cpp for a Cortex-M4 and reports its size from the link map.

It fails if an image has a heap or exception support, or is above its budget.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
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
KIB = 1024
FIRMWARE_FLASH = 50 * KIB


@dataclass(frozen=True)
class Row:
    name: str
    capabilities: str = "peer"
    macros: tuple[str, ...] = ()
    # Flash and RAM. A row that does not stand alone is counted on top of the first configuration.
    budget: tuple[int, int] | None = None
    alone: bool = False
    source: str = SOURCE

    def arguments(self) -> list[str]:
        macros = (f"RTPSKIT_CAPABILITIES={self.capabilities}", *self.macros)
        return [self.source, *(f"-D{macro}" for macro in macros)]


def feature(name: str, needs: str, *more: str, writer: bool = True, reader: bool = True) -> Row:
    roles = [("WRITER", writer, "Publisher"), ("READER", reader, "Subscriber")]
    macros = [f"{role}_FEATURE=,{group if name == 'Groups' else name}" for role, has, group in roles if has]
    title = f"`{name}`" if name != "Groups" else "`Publisher` and `Subscriber`"
    return Row(f"{title}, with `{needs.replace('|', '` and `')}`", f"peer|{needs}", (*macros, *more))


ROS = "peer|features|status_callbacks"
PIECES_SOURCE = "test/firmware/ros2_pieces.cpp"


def piece(name: str, function: str, writers: int, readers: int, needs: str = "none") -> Row:
    macros = (f"PIECE=add_{function}", f"WRITERS={writers}", f"READERS={readers}")
    return Row(name, f"{ROS}|{needs}", macros, source=PIECES_SOURCE)


ROS_NODE = replace(piece("A ROS 2 node with one subscription", "nothing", 0, 0),
                   budget=(41_500, 10_500), alone=True)
CONFIGURATIONS = [
    Row("SPDP, SEDP, a reliable writer and reader, 4 remote participants",
        budget=(32 * KIB, 9 * KIB), alone=True),
    Row("The same with keys", "peer|keys", ("WITH_KEYS",), (36 * KIB, 10 * KIB), alone=True),
    Row("The same with every capability, which is the default", "defaults",
        budget=(54_600, 13_200), alone=True),
    Row("`type_ids`, for both types", "peer|type_ids", ("WITH_TYPE_IDS",), (600, 64)),
    Row("A further remote participant", macros=("PARTICIPANTS=5",), budget=(64, 600)),
    Row("A further writer, with its own type", macros=("FURTHER_WRITER",), budget=(1_024, 1_400)),
    Row("A further reader, with its own type", macros=("FURTHER_READER",), budget=(1_280, 1_850)),
    Row("A statically matched best-effort publisher", "none", ("STATIC_PUBLISHER",),
        budget=(6 * KIB, 1_200), alone=True),
    ROS_NODE,
    Row("The ROS 2 node that obeys `cmd_vel`, with its parameter", ROS,
        budget=(59_000, 39_500), alone=True, source="examples/firmware/ros2_base.cpp"),
    Row("A ROS 2 node with a service, a client and a node watcher", f"{ROS}|closing",
        budget=(60_000, 20_400), alone=True, source="test/firmware/ros2_image.cpp"),
    Row("A ROS 2 node with every piece", f"{ROS}|async_calls|fragmentation",
        budget=(106_000, 132_000), alone=True, source=PIECES_SOURCE),
]
PIECES = [
    ROS_NODE,
    piece("`ParameterService` and a `Parameter`", "parameters", 7, 6),
    piece("`ParameterClient`", "parameter_client", 4, 4),
    piece("`ActionServer`, with `async_calls`", "action_server", 5, 3, "async_calls"),
    piece("`ActionClient`", "action_client", 3, 4),
    piece("`Lifecycle`, with `fragmentation`", "lifecycle", 6, 5, "fragmentation"),
    piece("`Rosout` and a `Logger`", "rosout", 1, 0),
    piece("`SimTime` and a `Timer`, with `async_calls`", "time", 0, 1, "async_calls"),
    piece("`TypeDescriptionService`, for `Twist`", "type_descriptions", 1, 1),
]
FEATURES = [
    feature("Fragmentation", "fragmentation"), feature("InlineQos", "features", reader=False),
    feature("Deadline", "features"), feature("Lifespan", "features"),
    feature("Liveliness", "features|liveliness", "WITH_LIVELINESS=true"), feature("Ownership", "features"),
    feature("DestinationOrder", "features"), feature("TimeFilter", "filters"),
    feature("Metadata", "features"), feature("LossEvents", "features", writer=False),
    feature("Groups", "groups", "IN_GROUPS"),
]
CAPABILITIES = [Row(f"`{name}`", f"peer|{name}") for name in """
    keys fragmentation response_delays multicast pull_mode features filters groups partitions transcoding
    status_callbacks async_calls local_matches static_readers closing address_changes ipv6 other_vendors
    fixed_guids timestamps liveliness heap""".split()]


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
        symbols, undefined = (output("arm-none-eabi-nm", "--demangle", which, "--format=just-symbols", elf)
                              for which in ("--defined-only", "--undefined-only"))
    # Only lwIP and the board may be left out. A missing part of rtpskit would make the figures too low.
    missing = [name for name in undefined.splitlines() if "rtpskit::detail" in name]
    image = Image(Counter(), 0, [*filter(FORBIDDEN.fullmatch, symbols.splitlines()), *missing])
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


def report(title: str, rows: list[Row], base: Image | None = None) -> tuple[Image, list[str]]:
    """Prints one table. Returns its first image, and the faults."""
    with ThreadPoolExecutor(2) as pool:
        images = list(pool.map(lambda row: link(row.arguments()), rows))
    base = base or images[0]
    faults = []
    print(f"| {title} | Flash | RAM |\n|---|--:|--:|")
    for row, image in zip(rows, images):
        sizes = (image.flash, image.ram) if row.alone else (image.flash - base.flash, image.ram - base.ram)
        print(f"| {row.name} | {sizes[0]:,} | {sizes[1]:,} |")
        if image.forbidden:
            faults.append(f"{row.name}: links {', '.join(image.forbidden)}")
        if row.budget and any(size > most for size, most in zip(sizes, row.budget)):
            faults.append(f"{row.name}: {sizes} is above the budget of {row.budget}")
    print()
    return base, faults


def report_firmware(elf: str) -> list[str]:
    text, data = map(int, output("arm-none-eabi-size", elf).splitlines()[1].split()[:2])
    print(f"\nThe example firmware takes {text + data:,} bytes of flash, with lwIP and the board.")
    return [f"{elf} is above the budget of {FIRMWARE_FLASH}"] if text + data > FIRMWARE_FLASH else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("firmware", help="the example firmware's image")
    parser.add_argument("--features", action="store_true", help="also what each optional part adds")
    flags = parser.parse_args()
    base, faults = report("Configuration", CONFIGURATIONS)
    faults += [f"the check finds nothing in: {text}" for text, options in CONTROLS
               if not link([*options, "-x", "c++", "-"], text).forbidden]
    if flags.features:
        faults += report("Feature", FEATURES, base)[1] + report("Capability", CAPABILITIES, base)[1]
        faults += report("Piece", PIECES)[1]
    print("| Part of the first | Flash |\n|---|--:|")
    for layer, size in base.flash_by_layer.most_common():
        print(f"| {layer} | {size:,} |")
    faults += report_firmware(flags.firmware)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
