"""The command line."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from . import capacities, checks, guesses, headers, order, type_json, type_objects
from .inputs import Inputs
from .model import EXTENSIBILITIES, Catalog, printable
from .report import Report
from .spelling import Forms, Speller

NEEDS = {
    "'lark'": "IDL needs the Python package Lark (in Debian 12, python3-lark)",
    "'cpp'": "IDL needs the C preprocessor (in Debian, cpp)",
    "'rosidl_": "ROS interfaces need rosidl (in Debian 12, python3-rosidl)",
}


def capacity(text: str) -> int:
    if not 0 < int(text) < 1 << 31:
        raise ValueError
    return int(text)


def field_capacity(text: str) -> tuple[str, int]:
    name, number = text.split("=")
    return name.replace("/", "::").removeprefix("::"), capacity(number)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rtpskit-gen",
        allow_abbrev=False,
        description="Turns IDL and ROS interface files into C++ headers.",
    )
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="an .idl, .msg, .srv or .action file, or a folder of IDL files or of ROS packages",
    )
    output = parser.add_mutually_exclusive_group(required=True)
    output.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help="the folder for the headers, or NAME.hpp for one header that holds all",
    )
    output.add_argument("--json", action="store_true", help="print the types as JSON, and write no header")
    add(
        "-I",
        dest="folders",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="where to look for included IDL files and for ROS packages",
    )
    add(
        "--depfile", type=Path, metavar="FILE", help="also write the files that were read, for Make and Ninja"
    )
    add = parser.add_argument_group("OMG IDL").add_argument
    add("-D", dest="macros", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro")
    add("--extensibility", choices=EXTENSIBILITIES, help="of types that state none (final)")
    add(
        "--wstring",
        choices=("xtypes", "fastcdr1", "fastcdr2"),
        help="how the system sends wide text: as the standard says, or as Fast DDS does",
    )
    add(
        "--long-double",
        choices=("xtypes", "x87"),
        help="how the system sends a long double: as the standard says, or as Fast DDS does on x86-64",
    )
    add(
        "--bitset",
        choices=("xtypes", "unpacked"),
        help="how the system sends a bitset: as one number, or field by field as fastddsgen 2.3 does",
    )
    add = parser.add_argument_group(
        "fixed capacities", "Each of these makes types that use no heap."
    ).add_argument
    add("--fixed", action="store_true", help="store bounded sequences in place, and refuse what has no bound")
    add("--max-string", type=capacity, metavar="N", help="the capacity of strings without a bound")
    add("--max-sequence", type=capacity, metavar="N", help="the capacity of sequences without a bound")
    add(
        "--max",
        type=field_capacity,
        action="append",
        default=[],
        metavar="TYPE.FIELD=N",
        help="the capacity of one field, such as sensor_msgs::msg::LaserScan.ranges=360",
    )
    return parser


def check_guesses(catalog: Catalog, options: argparse.Namespace, report: Report) -> None:
    for given, refuse in (
        (options.wstring, guesses.refuse_wide_text),
        (options.long_double, guesses.refuse_long_double),
        (options.bitset, guesses.refuse_bitsets),
        (options.extensibility, guesses.refuse_unstated_extensibility),
    ):
        with report.catching():
            if not given:
                refuse(catalog)
    if not options.extensibility and not report.has_errors:
        guesses.warn_of_unstated_extensibility(catalog, report)


def generate(parser: argparse.ArgumentParser, options: argparse.Namespace, inputs: Inputs) -> None:
    report = inputs.report
    catalog = inputs.read(options.inputs)
    units = order.of_units(inputs.units, catalog)
    checks.check(catalog, report)
    for unit in units:
        unit.declarations = order.of_declarations(unit, catalog)
    fixed = bool(options.fixed or options.max_string or options.max_sequence or options.max)
    forms = Forms(*(form or "xtypes" for form in (options.wstring, options.long_double, options.bitset)))
    if options.json:
        if fixed or options.depfile:
            parser.error("argument --json: not allowed with --depfile or a fixed capacity")
        check_guesses(catalog, options, report)
        if not report.has_errors:
            print(type_json.Describer(catalog, forms).text())
        return
    speller = Speller(catalog, fixed, forms, report)
    declared = type_objects.all_as_declared(speller)
    if fixed:
        limits = capacities.Capacities(options.max_string, options.max_sequence, dict(options.max))
        if (unknown := capacities.fix(catalog, limits, report)) and not report.has_errors:
            parser.error(f"argument --max: there is no field {printable(unknown[0])}")
    type_objects.keep_declared(declared, speller)
    if options.output.suffix == ".hpp":
        files = {options.output: headers.one_header(units, speller)}
    else:
        files = {
            options.output / path: text for path, text in headers.header_for_each(units, speller).items()
        }
    check_guesses(catalog, options, report)
    if report.has_errors:
        return
    if options.depfile:
        # Another version of this program may write other headers.
        program = [file for file in Path(__file__).parent.iterdir() if file.suffix in (".py", ".lark")]
        files[options.depfile] = headers.depfile(files, [*inputs.dependencies, *program])
    headers.write_all(files)


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    inputs = Inputs(options.folders, options.macros, options.extensibility or "final")
    failures = []
    try:
        with inputs.report.catching():
            generate(parser, options, inputs)
    except (OSError, ImportError) as error:
        failures.append(next((need for sign, need in NEEDS.items() if sign in str(error)), str(error)))
    except RecursionError:
        failures.append("the types or expressions nest too deeply")
    except KeyboardInterrupt:
        return 130
    for message in [*inputs.report.messages(), *(f"rtpskit-gen: {failure}" for failure in failures)]:
        print(printable(message), file=sys.stderr)
    return int(bool(failures) or inputs.report.has_errors)
