"""Types that hold themselves."""

from __future__ import annotations

from .model import Aggregate, Array, Catalog, External, Member, Named, Struct, Type


def move_external_members(catalog: Catalog) -> None:
    """An @external member goes to the heap only where it must, so other types keep a fixed size."""
    recursive = [
        member
        for owner in catalog.declarations.values()
        if isinstance(owner, Aggregate)
        for member in owner.members
        if member.external and holds_in_place(member, owner, catalog)
    ]
    for member in recursive:
        member.type = External(member.type)


def holds_in_place(member: Member, owner: Aggregate, catalog: Catalog) -> bool:
    return any(part is owner for part in catalog.within(member.type, through_sequences=False))


def is_in_own_key(struct: Struct, catalog: Catalog) -> bool:
    return any(part is struct for _, part in catalog.key_parts(struct, nested=True))


def never_ends(member: Member, owner: Aggregate, catalog: Catalog) -> bool:
    """Whether the member leads back to its struct with nothing optional, and no union, on the way."""
    seen = set()
    pending: list[Type] = [] if member.optional else [member.type]
    while pending:
        part = catalog.resolve(pending.pop())
        if isinstance(part, (Array, External)):
            pending.append(part.element)
        elif isinstance(part, Struct) and part.name not in seen:
            seen.add(part.name)
            pending += [each.type for each in part.members if not each.optional]
            pending += [Named(part.base)] if part.base else []
    return owner.name in seen
