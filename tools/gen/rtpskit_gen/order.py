"""Puts files and declarations in an order in which C++ has seen each before it is needed."""

from __future__ import annotations

from pathlib import Path

from .model import Aggregate, Catalog, Declaration, Forward, InputError, Name, Named, Unit, names_in, types_in


def of_units(units: dict[Path, Unit], catalog: Catalog) -> list[Unit]:
    """Each after those that it uses, which are also added to its `includes`."""
    done: dict[Path, Unit] = {}

    def visit(unit: Unit, users: list[Path]) -> None:
        if unit.source in done:
            return
        users = [*users, unit.source]
        used = [path for path in unit.includes if path not in users]
        for declaration in unit.declarations:
            for name in names_in(declaration):
                path = catalog.unit_of[name].source
                if path in users[:-1]:
                    raise InputError(
                        declaration.place, f"this file and that of {'::'.join(name)} need each other"
                    )
                used.append(path)
        unit.includes = [path for path in dict.fromkeys(used) if path != unit.source]
        for path in unit.includes:
            visit(units[path], users)
        done[unit.source] = unit

    for each in units.values():
        visit(each, [])
    return list(done.values())


def of_declarations(unit: Unit, catalog: Catalog) -> list[Declaration]:
    """After a forward declaration IDL may hold a type in place, for which C++ needs its definition."""
    if not any(isinstance(each, Forward) for each in unit.declarations):
        return unit.declarations
    done: list[Declaration] = []
    begun: set[Name] = set()

    def holds(outer: Declaration, inner: Declaration, through_sequences: bool = True) -> bool:
        return any(
            part is inner for each in types_in(outer) for part in catalog.within(each, through_sequences)
        )

    def visit(declaration: Declaration) -> None:
        if declaration.name in begun or catalog.unit_of[declaration.name] is not unit:
            return
        begun.add(declaration.name)
        for used in (catalog.declarations[name] for name in names_in(declaration)):
            if not isinstance(used, Aggregate) or not holds(used, used):
                visit(used)
            elif catalog.unit_of[used.name] is unit and all(each.name != used.name for each in done):
                done.append(Forward(used.name, used.place, []))
        if isinstance(declaration, Aggregate):
            for part in catalog.within(Named(declaration.name)):
                if isinstance(part, Aggregate) and (
                    holds(declaration, part, False) or not holds(part, declaration)
                ):
                    visit(part)
        done.append(declaration)

    for each in unit.declarations:
        if not isinstance(each, Forward):
            visit(each)
    return done
