"""Warns where an option's default decides the bytes, and a payload would not show that it is wrong."""

from __future__ import annotations

from typing import Iterator

from .model import Aggregate, Catalog, Member, Primitive, Text


def members(catalog: Catalog) -> Iterator[tuple[Aggregate, Member]]:
    for owner in catalog.declarations.values():
        if isinstance(owner, Aggregate):
            yield from ((owner, member) for member in owner.members)


def wide_text(catalog: Catalog) -> Iterator[str]:
    for _, member in members(catalog):
        for part in catalog.within(member.type):
            if part == Primitive("wchar") or (isinstance(part, Text) and part.kind == "wstring"):
                yield (
                    f"{member.place}: warning: systems differ on wide text, and the wrong form is misread; "
                    "choose --wstring xtypes, as assumed, or for Fast DDS fastcdr1 or fastcdr2"
                )
                return


def extensibility(catalog: Catalog) -> Iterator[str]:
    """A payload's header gives only the outermost type's, which shows a wrong default unless it is stated."""
    for owner, member in members(catalog):
        for part in catalog.within(member.type) if owner.states_extensibility else []:
            if isinstance(part, Aggregate) and not part.states_extensibility:
                yield (
                    f"{part.place}: warning: '{part.name[-1]}' states no extensibility, and within "
                    f"'{owner.name[-1]}' the wrong one is misread; choose --extensibility final, as assumed, "
                    "or the default of the system's own generator"
                )
                return
