"""Gives every string and sequence a bound, for a program without a heap."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .model import (
    Aggregate,
    Alias,
    Array,
    Catalog,
    InputError,
    Map,
    Member,
    Place,
    Sequence,
    Struct,
    Text,
    Type,
)
from .report import Report


@dataclass(frozen=True)
class Capacities:
    string: int | None
    sequence: int | None
    fields: dict[str, int]  # By `module::Type.field`.


def is_unbounded(part: object) -> bool:
    return isinstance(part, (Text, Sequence)) and part.bound is None


def fix(catalog: Catalog, capacities: Capacities, report: Report) -> list[str]:
    """Returns the names in `capacities.fields` that are no field's."""
    aggregates = [each for each in catalog.declarations.values() if isinstance(each, Aggregate)]
    for struct in aggregates:
        if isinstance(struct, Struct):
            struct.unbounded_key = any(is_unbounded(part) for _, part in catalog.key_parts(struct))
    unused = dict(capacities.fields)
    members = {
        f"{'::'.join(owner.name)}.{member.name}": (owner, member)
        for owner in aggregates
        for member in owner.members
    }
    for name, (owner, member) in members.items():
        if any(part is owner for part in catalog.within(member.type)):
            report.add(InputError(member.place, "a type that holds itself has no fixed size"))
        if name in unused:
            with report.catching():
                member.type = with_capacity(member.type, unused.pop(name), member, catalog)
    if unused:
        return list(unused)
    for name, (_, member) in members.items():
        with report.catching():
            member.type = bounded(member.type, capacities, member.place, name)
    for alias in catalog.declarations.values():
        if isinstance(alias, Alias):
            with report.catching():
                alias.type = bounded(alias.type, capacities, alias.place, None)
    return []


def with_capacity(type_: Type, capacity: int, member: Member, catalog: Catalog) -> Type:
    """Bounds the outermost part that has no bound."""
    found = catalog.resolve(type_)
    if isinstance(found, (Text, Sequence)) and found.bound is None:
        return replace(found, bound=capacity)
    if isinstance(found, (Array, Sequence)):
        return replace(found, element=with_capacity(found.element, capacity, member, catalog))
    raise InputError(member.place, f"--max names '{member.name}', which is no unbounded string or sequence")


def bounded(type_: Type, capacities: Capacities, place: Place, field: str | None) -> Type:
    if isinstance(type_, Map):
        raise InputError(place, "a map needs the heap; a sequence of structs of key and value does not")
    if isinstance(type_, (Array, Sequence)):
        type_ = replace(type_, element=bounded(type_.element, capacities, place, field))
    if not isinstance(type_, (Text, Sequence)) or type_.bound is not None:
        return type_
    kind, capacity = (
        ("string", capacities.string) if isinstance(type_, Text) else ("sequence", capacities.sequence)
    )
    if capacity is None:
        raise InputError(
            place,
            f"this {kind} has no bound; give it one with --max-{kind} N"
            + (f" or --max {field}=N" if field else ""),
        )
    return replace(type_, bound=capacity)
