"""Demands an option where it decides the bytes, and a payload would not show that a guess is wrong."""

from __future__ import annotations

from typing import Iterator

from .model import Aggregate, Catalog, InputError, Member, Primitive, Text


def members(catalog: Catalog) -> Iterator[tuple[Aggregate, Member]]:
    for owner in catalog.declarations.values():
        if isinstance(owner, Aggregate):
            yield from ((owner, member) for member in owner.members)


def refuse_wide_text(catalog: Catalog) -> None:
    for _, member in members(catalog):
        for part in catalog.within(member.type):
            if part == Primitive("wchar") or (isinstance(part, Text) and part.kind == "wstring"):
                raise InputError(
                    member.place,
                    "systems differ on wide text, and the wrong form is misread; "
                    "choose --wstring xtypes, or for Fast DDS fastcdr1 or fastcdr2",
                )


def refuse_unstated_extensibility(catalog: Catalog) -> None:
    """A payload's header gives only the outermost type's, which shows a wrong default unless it is stated."""
    for owner, member in members(catalog):
        for part in catalog.within(member.type) if owner.states_extensibility else []:
            if isinstance(part, Aggregate) and not part.states_extensibility:
                raise InputError(
                    part.place,
                    f"'{part.name[-1]}' states no extensibility, and within '{owner.name[-1]}' the wrong one "
                    "is misread; give --extensibility the default of the system's own generator, which is "
                    "final for Cyclone DDS 0.10",
                )
