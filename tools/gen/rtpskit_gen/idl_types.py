"""The type of a member, typedef or constant, from its syntax."""

from __future__ import annotations

from .idl_annotations import Annotations
from .idl_scopes import Module, Scopes
from .idl_syntax import Node
from .idl_values import Evaluator
from .model import (
    Array,
    Constant,
    Declaration,
    InputError,
    Map,
    Name,
    Named,
    Primitive,
    Sequence,
    Text,
    Type,
)
from .report import Report

PRIMITIVES = {
    **{name: name for name in ("boolean", "char", "wchar", "octet", "float", "double", "long double")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{name: f"int{bits}" for name, bits in (("short", 16), ("long", 32), ("long long", 64))},
    **{f"unsigned {name}": f"uint{bits}" for name, bits in (("short", 16), ("long", 32), ("long long", 64))},
}
LONGEST = 0xFFFFFFFF


def check_try_construct(annotations: Annotations, report: Report) -> None:
    """It changes no bytes, only what a reader does with a value that it cannot hold."""
    kind = annotations.word("try_construct", ("discard", "use_default", "trim"), "use_default")
    if kind and kind != "discard":
        report.warn(
            annotations.place("try_construct"),
            f"@try_construct({kind.upper()}) has no effect: a reader refuses a value that it cannot hold",
        )


class TypeReader:
    def __init__(self, scopes: Scopes, scope: Name, report: Report) -> None:
        self._scopes = scopes
        self._scope = scope
        self._report = report

    def type(self, node: Node) -> Type:
        if node.data == "sequence":
            annotations, element, bound = node.children
            return Sequence(self._element(annotations, element), self._bound(bound))
        if node.data == "map":
            key_annotations, key, annotations, element, bound = node.children
            key_type = self._element(key_annotations, key)
            return Map(key_type, self._element(annotations, element), self._bound(bound))
        if node.data == "text":
            return Text(str(node.children[0]), self._bound(node.children[1]))
        place = self._scopes.syntax.place(node)
        words = "fixed" if node.data == "fixed" else " ".join(node.children)
        if words in PRIMITIVES:
            return Primitive(PRIMITIVES[words])
        if words in ("fixed", "any"):
            raise InputError(place, f"'{words}' is not supported")
        name, found = self._scopes.find(node, self._scope)
        if isinstance(found, Module):
            raise InputError(place, f"the {found.kind} '{name[-1]}' is not a data type of DDS")
        if not isinstance(found, Declaration) or isinstance(found, Constant):
            raise InputError(place, f"'{name[-1]}' is a constant, not a type")
        return Named(name)

    def with_sizes(self, type_: Type, declarator: Node) -> Type:
        evaluator = Evaluator(self._scopes, self._scope)
        for size in reversed(declarator.children[1:]):
            type_ = Array(type_, evaluator.integer(size, "an array's size", 1, LONGEST))
        return type_

    def _element(self, annotations: Node, node: Node) -> Type:
        applied = Annotations(annotations.children, "element", self._scopes, self._scope, self._report)
        check_try_construct(applied, self._report)
        return self.type(node)

    def _bound(self, node: Node | None) -> int | None:
        """A bound of 0 is none, as in Cyclone DDS."""
        if node is None:
            return None
        return Evaluator(self._scopes, self._scope).integer(node, "a bound", 0, LONGEST) or None
