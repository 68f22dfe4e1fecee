"""What the names of an IDL file mean, and how one is looked up (IDL 4.2 §7.5)."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Union

from .idl_syntax import Node, Syntax, identifier
from .model import Catalog, Declaration, Forward, InputError, Name, Place, Value
from .report import AlreadyReported


@dataclass
class Module:
    """A module, an interface or an annotation: a scope that is no data type."""

    place: Place
    kind: str
    bases: list[Name] = field(default_factory=list)


@dataclass
class Enumerator:
    """An enumerator, or a flag of a bitmask."""

    place: Place
    value: Value
    number: int


@dataclass
class Broken:
    """A declaration that had an error."""

    place: Place


Meaning = Union[Declaration, Module, Enumerator, Broken]


class Scopes:
    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.catalog = Catalog([])  # The declarations so far.
        self._meanings: dict[Name, Meaning] = {}
        # Enumerators are also visible beside their enum. C++ keeps them within it, so there they may clash.
        self._beside: dict[Name, list[Name]] = {}

    def get(self, name: Name) -> Meaning | None:
        return self._meanings.get(name)

    def is_inherited(self, name: Name) -> bool:
        return any(isinstance(each, Module) and name in each.bases for each in self._meanings.values())

    def declare(self, name: Name, meaning: Meaning) -> None:
        earlier = self._meanings.get(name)
        if isinstance(earlier, Module) and isinstance(meaning, Module) and earlier.kind == meaning.kind:
            earlier.bases += meaning.bases
            return
        if earlier and not isinstance(earlier, (Forward, Broken)):
            raise InputError(meaning.place, f"{'::'.join(name)} is also defined at {earlier.place}")
        self._meanings[name] = meaning
        if isinstance(meaning, Declaration):
            self.catalog.declarations[name] = meaning
        elif isinstance(meaning, Enumerator):
            self._beside.setdefault((*name[:-2], name[-1]), []).append(name)

    def find(self, node: Node, scope: Name) -> tuple[Name, Meaning]:
        """`node` is a `name` of the grammar."""
        parts = tuple(identifier(token) for token in node.children if token != "::")
        return self.find_parts(parts, () if node.children[0] == "::" else scope, self.syntax.place(node))

    def find_parts(self, parts: Name, scope: Name, place: Place) -> tuple[Name, Meaning]:
        for length in range(len(scope), -1, -1):
            found = [scope[:length]]
            for part in parts:
                found = [name for outer in found for name in self._within(outer, part)]
            if len(found) > 1:
                choices = " or ".join("::".join(name) for name in found)
                raise InputError(place, f"'{'::'.join(parts)}' is ambiguous; write {choices}")
            if found and isinstance(self._meanings[found[0]], Broken):
                raise AlreadyReported
            if found:
                return found[0], self._meanings[found[0]]
        if parts[-1] in self.syntax.skipped:
            raise AlreadyReported
        raise InputError(place, f"'{'::'.join(parts)}' cannot be resolved")

    def _within(self, outer: Name, part: str) -> list[Name]:
        name = (*outer, part)
        if name in self._meanings:
            return [name]
        module = self._meanings.get(outer)
        bases = module.bases if isinstance(module, Module) else []
        inherited = (each for base in bases for each in self._within(base, part))
        return self._beside.get(name) or list(dict.fromkeys(inherited))
