"""Demands an option where it decides the bytes, and a payload would not show that a guess is wrong."""

from __future__ import annotations

from typing import Callable, Iterator

from .model import Aggregate, Bitset, Catalog, Declaration, InputError, Member, Named, Primitive, Text, Type
from .report import Report


def members(catalog: Catalog) -> Iterator[tuple[Aggregate, Member]]:
    for owner in catalog.declarations.values():
        if isinstance(owner, Aggregate):
            yield from ((owner, member) for member in owner.members)


def refuse_first(catalog: Catalog, test: Callable[[Type | Declaration], bool], cause: str) -> None:
    for _, member in members(catalog):
        if any(map(test, catalog.within(member.type))):
            raise InputError(member.place, cause)


def refuse_wide_text(catalog: Catalog) -> None:
    refuse_first(
        catalog,
        lambda part: part == Primitive("wchar") or (isinstance(part, Text) and part.kind == "wstring"),
        "systems differ on wide text, and the wrong form is misread; "
        "choose --wstring xtypes, or for Fast DDS fastcdr1 or fastcdr2",
    )


def refuse_long_double(catalog: Catalog) -> None:
    refuse_first(
        catalog,
        lambda part: part == Primitive("long double"),
        "systems differ on long double, and the wrong form is misread; "
        "choose --long-double xtypes, or for Fast DDS on x86-64 x87",
    )


def refuse_bitsets(catalog: Catalog) -> None:
    refuse_first(
        catalog,
        lambda part: isinstance(part, Bitset),
        "systems differ on bitsets, and the wrong form is misread; "
        "choose --bitset xtypes, or for the code of fastddsgen 2.3 unpacked",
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


def warn_of_unstated_extensibility(catalog: Catalog, report: Report) -> None:
    """Final and appendable types have the same bytes in XCDR1, but not in XCDR2, which these types use."""
    for owner in catalog.declarations.values():
        if not isinstance(owner, Aggregate) or owner.states_extensibility or owner.representation == "xcdr1":
            continue
        parts = [part for part in catalog.within(Named(owner.name)) if isinstance(part, Aggregate)]
        if owner.representation == "xcdr2" or any(
            part.extensibility != "final" or any(member.optional for member in part.members) for part in parts
        ):
            report.warn(
                owner.place,
                f"'{owner.name[-1]}' states no extensibility, which decides its bytes in XCDR2; it is taken "
                "as final, as in Cyclone DDS 0.10, but the default of XTypes is appendable; "
                "give --extensibility the default of the system's own generator",
            )
