"""Declarations in C++, and what `rtpskit::Topic` says about them."""

from __future__ import annotations

import re
import textwrap
from dataclasses import replace

from . import limits, names, ros_topics, type_objects
from .model import (
    ROS_PARTS,
    Aggregate,
    Alias,
    Bitset,
    Catalog,
    Choice,
    Constant,
    Declaration,
    Enum,
    External,
    Forward,
    Map,
    Member,
    Sequence,
    Service,
    Struct,
    Switch,
    Value,
    integer_bits,
    printable,
)
from .spelling import Speller

WIDTH = 110
MOST_DESCRIBED = 52  # Boost.Describe's limit.


def comment(lines: list[str], indent: str = "") -> list[str]:
    # At the end of a line, a backslash or its trigraph would make the next line a comment too.
    text = "\n".join(re.sub(r"(\\|\?\?/|\s)+$", "", printable(line)) for line in lines)
    return [f"{indent}/// {line}".rstrip() for line in textwrap.dedent(text).strip("\n").splitlines()]


def listing(start: str, items: list[str], end: str) -> list[str]:
    """On one line if it fits."""
    if len(line := start + ", ".join(items) + end) <= WIDTH:
        return [line]
    indent = " " * (len(start) - len(start.lstrip()) + 4)
    lines = [start]
    for item in [*(each + "," for each in items[:-1]), "".join(items[-1:]) + end]:
        if len(lines) == 1 or len(lines[-1]) + len(item) >= WIDTH:
            lines.append(indent + item)
        else:
            lines[-1] += " " + item
    return lines


def define(declaration: Declaration, speller: Speller) -> list[str]:
    speller = replace(speller, scope=declaration.name[:-1])
    name = names.scoped(declaration.name)[-1]
    if isinstance(declaration, Constant):
        value = speller.value(declaration.type, declaration.value, declaration.place)
        lines = [f"inline constexpr {speller.constant_type(declaration.type)} {name} = {value};"]
    elif isinstance(declaration, Alias):
        lines = [f"using {name} = {speller.type(declaration.type)};"]
    elif isinstance(declaration, Enum):
        lines = define_enum(declaration, name)
    elif isinstance(declaration, Struct):
        lines = define_struct(declaration, name, speller)
    elif isinstance(declaration, Bitset):
        lines = define_bitset(declaration, name, speller)
    elif isinstance(declaration, Switch):
        lines = define_union(declaration, name, speller)
    elif isinstance(declaration, Service):
        # A member cannot have its struct's name, but it can come from a base.
        messages = ROS_PARTS[declaration.name[1]]
        parts = [f"  using {part} = {declaration.name[-1]}_{part};" for part in messages]
        lines = (
            [f"struct {name} {{", *parts, "};"]
            if name not in messages
            else [f"struct {name}_Types {{", *parts, "};", f"using {name} = {name}_Types;"]
        )
    else:
        assert isinstance(declaration, Forward)
        lines = [f"struct {name};"]
    return comment(declaration.comment) + lines


def define_enum(enum: Enum, name: str) -> list[str]:
    chosen = names.members(member.name for member in enum.members)
    numbers = [member.value for member in enum.members if isinstance(member.value, int)]
    bits = next(size for size in (8, 16, 32, 64) if size >= enum.bit_bound)
    lines = [f"enum class {name} : std::{'int' if min(numbers) < 0 else 'uint'}{bits}_t {{"]
    counts_up = not enum.is_bitmask and numbers == list(range(len(numbers)))
    for member, number in zip(enum.members, numbers):
        value = "" if counts_up else f" = {number:#x}" if enum.is_bitmask else f" = {number}"
        lines += [*comment(member.comment, "  "), f"  {chosen[member.name]}{value},"]
    lines.append("};")
    if enum.is_bitmask:
        return [*lines, f"RTPSKIT_BITMASK({name})"]
    if len(chosen) <= MOST_DESCRIBED:
        return lines + listing("BOOST_DESCRIBE_ENUM(", [name, *chosen.values()], ")")
    return [
        *lines,
        f"BOOST_DESCRIBE_ENUM_BEGIN({name})",
        *(f"BOOST_DESCRIBE_ENUM_ENTRY({name}, {each})" for each in chosen.values()),
        f"BOOST_DESCRIBE_ENUM_END({name})",
    ]


def bitfield_names(bitset: Bitset) -> dict[str, str]:
    return names.members((member.name for member in bitset.members), names.scoped(bitset.name)[-1])


def define_bitset(bitset: Bitset, name: str, speller: Speller) -> list[str]:
    chosen = bitfield_names(bitset)
    speller = replace(speller, hidden=frozenset(chosen.values()))
    lines = [f"struct {name} {{"]
    for member in bitset.members:
        lines += [*comment(member.comment, "  "), f"  {speller.type(member.type)} {chosen[member.name]}{{}};"]
    return [*lines, "", f"  bool operator==(const {name}&) const = default;", "};"]


def bitset_topic(bitset: Bitset, speller: Speller) -> list[str]:
    chosen = bitfield_names(bitset)
    lines = [f"  using T = {names.qualified(bitset.name)};"]
    if speller.forms.bitset == "unpacked":
        return lines + unpacked_bitset_topic(bitset, speller)
    fields = [f"Bitfield<&T::{chosen[each.name]}, {each.position}, {each.width}>" for each in bitset.members]
    lines += listing("  using bitfields = Bitfields<", fields, ">;")
    return [*lines, f"  static constexpr unsigned bit_bound = {bitset.bits};"]


def unpacked_bitset_topic(bitset: Bitset, speller: Speller) -> list[str]:
    """A final struct of its fields. The peer keeps only a field's low bits, and extends no sign."""
    chosen = bitfield_names(bitset)
    narrow = {
        chosen[each.name]: replace(each, minimum=0, maximum=(1 << each.width) - 1)
        for each in bitset.members
        if each.width < integer_bits(speller.catalog.resolve(each.type))
    }
    return [
        *listing("  using fields = Fields<", [f"&T::{each}" for each in chosen.values()], ">;"),
        *field_names(bitset.members),
        *limits.validation(names.qualified(bitset.name), narrow, speller),
    ]


def field_names(fields: list[Member]) -> list[str]:
    start = f"  static constexpr std::array<const char*, {len(fields)}> field_names{{"
    return listing(start, [f'"{member.name}"' for member in fields], "};")


def member_names(struct: Struct, catalog: Catalog) -> dict[str, str]:
    """Inherited ones too."""
    chosen: dict[str, str] = {}
    for each in catalog.lineage(struct):
        own = (member.name for member in each.constants + each.members)
        chosen |= names.members(own, names.scoped(each.name)[-1], chosen.values())
    return chosen


def lists_fields(struct: Struct, catalog: Catalog) -> bool:
    """Whether it is too wide for Boost.Describe, or filters would see other names than peers do."""
    chosen = member_names(struct, catalog)
    return any(
        len(each.members) > MOST_DESCRIBED or any(chosen[one.name] != one.name for one in each.members)
        for each in catalog.lineage(struct)
    )


def define_struct(struct: Struct, name: str, speller: Speller) -> list[str]:
    catalog = speller.catalog
    chosen = member_names(struct, catalog)
    base = speller.name(struct.base) if struct.base else ""
    bases = [
        names.scoped(each.name)[-1] for each in catalog.lineage(struct) if each.name[:-1] != speller.scope
    ]
    speller = replace(speller, hidden=frozenset([*chosen.values(), *bases]))
    lines = [f"struct {name} : {base} {{" if base else f"struct {name} {{"]
    for constant in struct.constants:
        assert constant.value is not None
        value = speller.value(constant.type, constant.value, constant.place)
        lines += comment(constant.comment, "  ")
        lines.append(
            f"  static constexpr {speller.constant_type(constant.type)} {chosen[constant.name]} = {value};"
        )
    lines += [""] * bool(struct.constants)
    for member in struct.members:
        lines += comment(member.comment, "  ")
        with speller.report.catching():
            lines.append(define_field(member, chosen[member.name], struct, speller))
    lines += [""] * bool(struct.members)
    lines += [f"  bool operator==(const {name}&) const = default;", "};"]
    if lists_fields(struct, catalog):
        return lines
    return lines + listing(
        f"BOOST_DESCRIBE_STRUCT({name}, ({base}), (", [one.name for one in struct.members], "))"
    )


def define_field(member: Member, name: str, owner: Struct, speller: Speller) -> str:
    type_ = speller.type(member.type)
    start = f"  std::optional<{type_}> {name}" if member.optional else f"  {type_} {name}"
    if (value := limits.initial_value(member, speller.catalog)) is not None:
        return f"{start} = {speller.value(member.type, value, member.place)};"
    if not member.optional and (initial := speller.initial(member.type, member.place)):
        return f"{start} = {initial};"
    # An initializer would need the elements' type complete.
    found = speller.catalog.resolve(member.type)
    is_recursive = isinstance(found, (Sequence, Map, External)) and any(
        part is owner for part in speller.catalog.within(found)
    )
    return f"{start};" if is_recursive else f"{start}{{}};"


def define_union(union: Switch, name: str, speller: Speller) -> list[str]:
    lines = [f"struct {name} : rtpskit::Union<", f"    {speller.type(union.discriminator)},"]
    for case in union.members:
        labels = [speller.value(union.discriminator, label, case.place) for label in case.labels]
        start = f"    rtpskit::{'DefaultCase' if case.is_default else 'Case'}<"
        lines += comment(case.comment, "    ")
        lines += listing(
            start,
            [f'"{case.name}"', speller.type(case.type), *labels],
            ">> {" if case is union.members[-1] else ">,",
        )
    first = first_case(union, speller.catalog)
    if initial := replace(speller, scope=("",)).initial(first.type, first.place):
        return [*lines, f'  {name}() {{ *this->get<"{first.name}">() = {initial}; }}', "};"]
    return [*lines[:-1], lines[-1] + "};"]


def first_case(union: Switch, catalog: Catalog) -> Member:
    """The one that `rtpskit::Union` starts with."""

    def number(label: Value) -> float:
        enum = catalog.resolve(union.discriminator)
        if isinstance(label, Choice) and isinstance(enum, Enum):
            return next(number(each.value or 0) for each in enum.members if each.name == label.name)
        return label if isinstance(label, (int, float)) else ord(str(label))

    return min(
        union.members, key=lambda case: -float("inf") if case.is_default else min(map(number, case.labels))
    )


def cpp_names(declaration: Declaration, catalog: Catalog) -> dict[str, str]:
    if isinstance(declaration, Struct):
        return member_names(declaration, catalog)
    if isinstance(declaration, Enum):
        return names.members(member.name for member in declaration.members)
    return {case.name: case.name for case in declaration.members} if isinstance(declaration, Switch) else {}


def topic(declaration: Declaration, speller: Speller) -> list[str]:
    catalog = speller.catalog
    qualified = names.qualified(declaration.name)
    lines = []
    if isinstance(declaration, Enum) and declaration.bit_bound != 32:
        lines.append(f"  static constexpr unsigned bit_bound = {declaration.bit_bound};")
    if isinstance(declaration, Bitset):
        lines += bitset_topic(declaration, speller)
    if isinstance(declaration, Aggregate):
        lines.append(f'  static constexpr auto type_name = "{declaration.type_name}";')
        if declaration.extensibility != "final":
            kind = declaration.extensibility.replace("mutable", "mutable_")
            lines.append(f"  static constexpr auto extensibility = Extensibility::{kind};")
        if declaration.representation:
            lines.append(
                f"  static constexpr auto representation = Representation::{declaration.representation};"
            )
    lines += ros_topics.members(declaration, catalog)
    if isinstance(declaration, Struct):
        lines += struct_topic(declaration, catalog)
        chosen = member_names(declaration, catalog)
        fields = {chosen[member.name]: member for member in catalog.fields(declaration)}
        lines += limits.validation(qualified, fields, speller)
    if isinstance(declaration, Switch):
        ids = [case.id for case in declaration.members]
        first = int(declaration.extensibility == "mutable")
        if ids != list(range(first, first + len(ids))):
            start = f"  static constexpr std::array<std::uint32_t, {len(ids)}> case_ids{{"
            lines += listing(start, list(map(str, ids)), "};")
        cases = {f'get<"{case.name}">()': case for case in declaration.members}
        lines += limits.validation(qualified, cases, speller)
    for each in type_objects.topic_members(declaration, cpp_names(declaration, catalog), catalog):
        lines += listing(*each)
    return [
        "template <>",
        f"struct rtpskit::Topic<{qualified}> {{",
        *lines,
        "};",
    ] * bool(lines)


def struct_topic(struct: Struct, catalog: Catalog) -> list[str]:
    chosen = member_names(struct, catalog)
    fields = catalog.fields(struct)
    is_listed = lists_fields(struct, catalog)
    # Without Boost.Describe, nothing is inherited.
    own = fields if is_listed else struct.members
    lists: dict[str, list[str]] = {
        "key = Key": [],
        "must_understand = Fields": [],
        "ids = Ids": [],
        "fields = Fields": [],
    }
    implied = 0
    for index, member in enumerate(fields):
        pointer, given = f"&T::{chosen[member.name]}", implied if member.id is None else member.id
        if index >= len(fields) - len(own):
            lists["key = Key"] += [pointer] * member.key
            lists["must_understand = Fields"] += [pointer] * member.must_understand
            lists["ids = Ids"] += [f"Id<{pointer}, {given}>"] * (given != implied)
            lists["fields = Fields"] += [pointer] * is_listed
        implied = given + 1
    lines = []
    if struct.unbounded_key:
        lines.append("  static constexpr bool unbounded_key = true;")
    if any(lists.values()):
        lines.append(f"  using T = {names.qualified(struct.name)};")
    for start, items in lists.items():
        lines += listing(f"  using {start}<", items, ">;") if items else []
    if is_listed and struct.base:
        lines.append(f"  using idl_base = {names.qualified(catalog.lineage(struct)[-2].name)};")
    return lines + field_names(fields) if is_listed else lines
