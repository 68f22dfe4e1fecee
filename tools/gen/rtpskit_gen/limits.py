"""@range, @min and @max, as a function that writers and readers ask."""

from __future__ import annotations

from .model import Array, Catalog, InputError, Member, Primitive, Type, Value
from .spelling import Speller


def number_type(type_: Type, catalog: Catalog) -> Primitive:
    """IDL allows limits only on numbers and arrays of them."""
    found = catalog.resolve(type_)
    if isinstance(found, Array):
        return number_type(found.element, catalog)
    assert isinstance(found, Primitive)
    return found


def initial_value(member: Member, catalog: Catalog) -> Value | None:
    """A sample that lacks the field gets this, so without a default it is the valid value nearest to 0."""
    low, high = member.minimum, member.maximum
    value = member.value if member.value is not None else 0
    if not isinstance(value, (int, float)):
        return member.value
    is_low = isinstance(low, (int, float)) and value < low
    if not is_low and not (isinstance(high, (int, float)) and value > high):
        return member.value
    if member.value is not None:
        raise InputError(member.place, f"the default of '{member.name}' is outside its range")
    if member.optional:
        return None
    return filled(member.type, (low if is_low else high) or 0, catalog)


def filled(type_: Type, number: Value, catalog: Catalog) -> Value | None:
    """None for an array of several dimensions, which can have no default."""
    found = catalog.resolve(type_)
    if not isinstance(found, Array):
        return number
    return None if isinstance(catalog.resolve(found.element), Array) else [number] * found.size


def validation(type_name: str, members: dict[str, Member], speller: Speller) -> list[str]:
    """`members` are by what follows `value.` to reach them."""
    checks = []
    for access, member in members.items():
        if member.minimum is None and member.maximum is None:
            continue
        type_ = number_type(member.type, speller.catalog)
        # An unsigned number is never below 0, and compilers warn of the comparison.
        is_unsigned = type_.name.startswith(("uint", "octet"))
        limits = {">=": None if is_unsigned and member.minimum == 0 else member.minimum, "<=": member.maximum}
        tests = [
            f"x {sign} {speller.value(type_, limit, member.place)}"
            for sign, limit in limits.items()
            if limit is not None
        ]
        if tests:
            predicate = f"[](auto x) {{ return {' && '.join(tests)}; }}"
            checks.append(f"cdr::holds_for_each(value.{access}, {predicate})")
    start = f"  static bool is_valid(const {type_name}& value) {{"
    body = "    return " + " &&\n           ".join(checks) + ";"
    return [start, *body.splitlines(), "  }"] if checks else []
