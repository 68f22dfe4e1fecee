"""Refuses, with its place, what would otherwise fail in the C++ compiler or differ from the peers."""

from __future__ import annotations

from .model import Aggregate, Array, Catalog, Enum, InputError, Member, Sequence, Struct, Switch, Type


def check(catalog: Catalog) -> None:
    # These come first, because the others follow fields without looking for loops.
    for declaration in catalog.declarations.values():
        if isinstance(declaration, Aggregate):
            check_members(declaration, catalog)
    for declaration in catalog.declarations.values():
        if isinstance(declaration, Struct):
            check_struct(declaration, catalog)
        elif isinstance(declaration, Enum):
            check_enum(declaration)


def check_members(owner: Aggregate, catalog: Catalog) -> None:
    for member in owner.members:
        if any(part is owner for part in catalog.within(member.type, through_sequences=False)):
            raise InputError(member.place, "a type can hold itself only through a sequence")
        for part in catalog.within(member.type):
            if isinstance(part, Array) and part.size == 0:
                raise InputError(member.place, "an array needs at least one element")
            if isinstance(part, Sequence) and is_empty(part.element, catalog):
                raise InputError(member.place, "a sequence of structs without fields is not supported")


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


def check_struct(struct: Struct, catalog: Catalog) -> None:
    if any(base.extensibility != struct.extensibility for base in catalog.lineage(struct)):
        raise InputError(struct.place, "a struct must have the extensibility of its base")
    for member in catalog.key_leaves(struct):
        check_key(member, catalog)


def check_key(member: Member, catalog: Catalog) -> None:
    parts = catalog.within(member.type)
    structs = [part for part in parts if isinstance(part, Struct)]
    if member.optional or any(field.optional for struct in structs for field in struct.members):
        raise InputError(member.place, f"'{member.name}' is part of a key, where nothing can be optional")
    if any(isinstance(part, Switch) for part in parts):
        raise InputError(member.place, f"'{member.name}' is part of a key, where a union is not supported")
    if any(
        struct.extensibility == "mutable" or any(field.key for field in struct.members) for struct in structs
    ):
        raise InputError(
            member.place,
            f"'{member.name}' is part of a key, where an array or sequence of "
            "mutable or keyed structs is not supported",
        )


def check_enum(enum: Enum) -> None:
    numbers: dict[int, str] = {}
    signed = any(isinstance(member.value, int) and member.value < 0 for member in enum.members)
    for member in enum.members:
        assert isinstance(member.value, int)
        if max(member.value, ~member.value).bit_length() + signed > enum.bit_bound:
            raise InputError(member.place, f"{member.value} does not fit {enum.bit_bound} bits")
        if numbers.setdefault(member.value, member.name) != member.name:
            raise InputError(member.place, f"'{member.name}' has the value of '{numbers[member.value]}'")
