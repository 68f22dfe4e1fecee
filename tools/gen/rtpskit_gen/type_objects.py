"""What `Topic` must say so that a type has the XTypes hash of its IDL, where its C++ does not show that."""

from __future__ import annotations

from . import names
from .model import (
    Aggregate,
    Alias,
    Array,
    Bitset,
    Catalog,
    Declaration,
    Enum,
    External,
    Named,
    Sequence,
    Switch,
    Text,
    Type,
    parts_of,
)
from .spelling import Speller

# It is part of a peer's hash, and the library has no word for it.
UNTOLD = "try_construct"

Line = tuple[str, list[str], str]  # The start, items and end of a list.


def own_types(aggregate: Aggregate) -> list[Type]:
    discriminator = [aggregate.discriminator] if isinstance(aggregate, Switch) else []
    return discriminator + [member.type for member in aggregate.members]


def as_declared(type_: Type, speller: Speller) -> str:
    """In the words of cdr/idl_types.hpp."""
    found = speller.catalog.declarations.get(type_.name) if isinstance(type_, Named) else None
    if isinstance(found, Alias):
        return f'xtypes::IdlTypedef<"{"::".join(found.name)}", {as_declared(found.type, speller)}>'
    if isinstance(type_, External):
        return as_declared(type_.element, speller)
    if isinstance(type_, Sequence):
        return f"xtypes::IdlSequence<{as_declared(type_.element, speller)}, {type_.bound or 0}>"
    if isinstance(type_, Text) and type_.kind == "string":
        return f"xtypes::IdlString<{type_.bound or 0}>"
    if not isinstance(type_, Array):
        return names.qualified(found.name) if found else speller.type(type_)
    sizes = []
    while isinstance(type_, Array):
        sizes.append(str(type_.size))
        type_ = type_.element
    return f"xtypes::IdlArray<{as_declared(type_, speller)}, {', '.join(sizes)}>"


def own_as_declared(aggregate: Aggregate, speller: Speller) -> list[str]:
    declared = [as_declared(type_, speller) for type_ in own_types(aggregate)]
    for index, member in enumerate(aggregate.members, len(declared) - len(aggregate.members)):
        if member.external:
            declared[index] = f"xtypes::IdlExternal<{declared[index]}>"
    return declared


def all_as_declared(speller: Speller) -> dict[tuple[str, ...], list[str]]:
    """For each struct and union. Call it before capacities are applied, and again after."""
    aggregates = (each for each in speller.catalog.declarations.values() if isinstance(each, Aggregate))
    return {each.name: own_as_declared(each, speller) for each in aggregates}


def has_typedef(type_: Type, catalog: Catalog) -> bool:
    if isinstance(type_, Named):
        return isinstance(catalog.declarations[type_.name], Alias)
    return any(has_typedef(part, catalog) for part in parts_of(type_))


def keep_declared(before: dict[tuple[str, ...], list[str]], speller: Speller) -> None:
    """Gives `idl_types` to each struct and union that has a typedef or `@external`, or has gained a bound."""
    for name, now in all_as_declared(speller).items():
        aggregate = speller.catalog.declarations[name]
        assert isinstance(aggregate, Aggregate)
        has_external = any(member.external for member in aggregate.members)
        has_alias = any(has_typedef(each, speller.catalog) for each in own_types(aggregate))
        if now != before[name] or has_external or has_alias:
            aggregate.idl_types = before[name]


def is_untold(aggregate: Aggregate, catalog: Catalog) -> bool:
    parts = [each for each in catalog.within(Named(aggregate.name)) if isinstance(each, Aggregate)]
    annotations = [each for part in parts for member in part.members for each in member.annotations]
    return any(each.name == UNTOLD for each in annotations)


def topic_members(declaration: Declaration, cpp_names: dict[str, str], catalog: Catalog) -> list[Line]:
    """`cpp_names` has the C++ name of each of its members."""
    lines: list[Line] = []
    if not isinstance(declaration, (Aggregate, Bitset, Enum)):
        return lines
    members = declaration.members
    is_bitmask = isinstance(declaration, Enum) and declaration.is_bitmask
    is_undescribed = is_bitmask or isinstance(declaration, Bitset)
    if is_undescribed or any(cpp_names[each.name] != each.name for each in members):
        start = f"  static constexpr std::array<const char*, {len(members)}> idl_names{{"
        lines.append((start, [f'"{each.name}"' for each in members], "};"))
    if isinstance(declaration, Bitset):
        return lines
    if isinstance(declaration, Enum):
        if is_bitmask:
            positions = [str(each.value.bit_length() - 1) for each in members if isinstance(each.value, int)]
            start = f"  static constexpr std::array<int, {len(members)}> flag_positions{{"
            lines.append((start, positions, "};"))
        if declaration.is_appendable:
            lines.append(("  static constexpr auto extensibility = Extensibility::appendable;", [], ""))
        return lines
    flags = {"is_nested = true": declaration.is_nested, "hashes_ids = true": declaration.hashes_ids,
             "announces_type = false": is_untold(declaration, catalog)}
    lines += [(f"  static constexpr bool {flag};", [], "") for flag, is_set in flags.items() if is_set]
    if declaration.idl_types:
        lines.append(("  using idl_types = xtypes::IdlTypes<", declaration.idl_types, ">;"))
    return lines
