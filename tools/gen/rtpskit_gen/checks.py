"""Refuses, with its place, what would otherwise fail in the C++ compiler or differ from the peers."""

from __future__ import annotations

from typing import Iterator

from . import recursion
from .model import (
    MAX_MEMBER_ID,
    Aggregate,
    Array,
    Bitset,
    Catalog,
    Declaration,
    Enum,
    External,
    InputError,
    Map,
    Member,
    Primitive,
    Sequence,
    Struct,
    Switch,
    Text,
    Type,
    Value,
    spelled_in,
)
from .report import AlreadyReported, Report


def check(catalog: Catalog, report: Report) -> None:
    # This comes first, because the later steps follow fields without looking for loops.
    loops = [
        member
        for owner in catalog.declarations.values()
        if isinstance(owner, Aggregate)
        for member in owner.members
        if recursion.holds_in_place(member, owner, catalog) or recursion.never_ends(member, owner, catalog)
    ]
    for member in loops:
        cause = "a type can hold itself only through a sequence, a map, or an @external member"
        report.add(InputError(member.place, cause + " that is optional or in a union"))
    if loops:
        raise AlreadyReported
    for declaration in catalog.declarations.values():
        for error in errors_in(declaration, catalog):
            report.add(error)


def errors_in(declaration: Declaration, catalog: Catalog) -> Iterator[InputError]:
    yield from check_maps(declaration, catalog)
    if isinstance(declaration, Aggregate):
        yield from check_members(declaration, catalog)
    if isinstance(declaration, Struct):
        yield from check_struct(declaration, catalog)
    elif isinstance(declaration, Switch):
        yield from check_union(declaration, catalog)
    elif isinstance(declaration, Enum):
        yield from check_enum(declaration)
    elif isinstance(declaration, Bitset):
        yield from check_names(declaration.members)


def check_maps(declaration: Declaration, catalog: Catalog) -> Iterator[InputError]:
    for part in spelled_in(declaration):
        key = catalog.resolve(part.key) if isinstance(part, Map) else None
        if key and not isinstance(key, (Text, Enum)) and (not isinstance(key, Primitive) or key.is_real):
            cause = "the key of a map must be an integer, character, boolean, enum or string"
            members = declaration.members if isinstance(declaration, Aggregate) else []
            users = (each.place for each in members if part in catalog.within(each.type))
            yield InputError(next(users, declaration.place), cause)


def check_members(owner: Aggregate, catalog: Catalog) -> Iterator[InputError]:
    for member in owner.members:
        for part in catalog.within(member.type):
            if isinstance(part, Array) and part.size == 0:
                yield InputError(member.place, "an array needs at least one element")
            if isinstance(part, Sequence) and is_empty(part.element, catalog):
                yield InputError(member.place, "a sequence of structs without fields is not supported")


def check_names(members: list[Member]) -> Iterator[InputError]:
    first: dict[str, Member] = {}
    for member in members:
        if first.setdefault(member.name, member) is not member:
            yield InputError(member.place, f"'{member.name}' is also defined at {first[member.name].place}")


def check_ids(members: list[Member], taken: dict[int, str]) -> Iterator[InputError]:
    for member in members:
        if member.id is not None and member.id > MAX_MEMBER_ID:
            yield InputError(member.place, f"the id of '{member.name}' does not fit 28 bits")
        if member.id is not None and taken.setdefault(member.id, member.name) != member.name:
            yield InputError(member.place, f"'{member.name}' has the id of '{taken[member.id]}'")


def is_empty(type_: Type, catalog: Catalog) -> bool:
    return all(
        isinstance(part, Array)
        or (
            isinstance(part, Struct)
            and part.extensibility != "mutable"
            and not any(member.optional for member in part.members)
        )
        for part in catalog.within(type_)
    )


def check_struct(struct: Struct, catalog: Catalog) -> Iterator[InputError]:
    if any(base.extensibility != struct.extensibility for base in catalog.lineage(struct)):
        yield InputError(struct.place, "a struct must have the extensibility of its base")
    yield from check_names(catalog.fields(struct))
    yield from check_ids(catalog.fields(struct), {})
    for member, part in catalog.key_parts(struct):
        if cause := why_no_key(member, part, catalog):
            yield InputError(member.place, f"'{member.name}' is part of a key, where {cause}")


def why_no_key(member: Member, part: Type | Declaration, catalog: Catalog) -> str | None:
    if member.optional:
        return "nothing can be optional"
    for kind, name in ((Switch, "a union"), (Map, "a map"), (External, "a type that holds itself")):
        if isinstance(part, kind):
            return f"{name} is not supported"
    if not isinstance(part, Struct) or not recursion.is_in_own_key(part, catalog):
        return None
    # The library takes a recursive struct into a key only as a whole.
    structs = [each for each in catalog.within(member.type) if isinstance(each, Struct)]
    if any(each.extensibility == "mutable" or any(one.key for one in each.members) for each in structs):
        return "a type that holds itself cannot be mutable, have a key, or hold a struct that does"
    return None


def check_union(union: Switch, catalog: Catalog) -> Iterator[InputError]:
    yield from check_names(union.members)
    if union.extensibility == "mutable":
        yield from check_ids(union.members, {0: "the discriminator"})
    labels: list[Value] = []
    for case in union.members:
        for label in case.labels:
            if label in labels:
                yield InputError(case.place, f"a label of '{case.name}' is given twice")
            labels.append(label)
    found = catalog.resolve(union.discriminator)
    values = len(found.members) if isinstance(found, Enum) and not found.is_bitmask else None
    for index, case in enumerate(each for each in union.members if each.is_default):
        if index > 0:
            yield InputError(case.place, "a union can have only one default case")
        elif not case.labels and len(labels) == (2 if found == Primitive("boolean") else values):
            yield InputError(case.place, "the labels leave no value for the default case")


def check_enum(enum: Enum) -> Iterator[InputError]:
    numbers: dict[int, str] = {}
    signed = any(isinstance(member.value, int) and member.value < 0 for member in enum.members)
    for member in enum.members:
        assert isinstance(member.value, int)
        if max(member.value, ~member.value).bit_length() + signed > enum.bit_bound:
            yield InputError(member.place, f"{member.value} does not fit {enum.bit_bound} bits")
        if numbers.setdefault(member.value, member.name) != member.name:
            yield InputError(member.place, f"'{member.name}' has the value of '{numbers[member.value]}'")
