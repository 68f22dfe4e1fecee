"""OMG IDL to the model.

After an error it goes on with the next member or declaration. A member that had an error stays as an integer,
so that its type is whole for the later checks.
"""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, replace
from typing import Any, Callable, TypeVar

from lark import Token

from . import idl_keys
from .idl_annotations import Annotations, hashed_id
from .idl_scopes import Broken, Enumerator, Module, Scopes
from .idl_source import Comments, Source
from .idl_syntax import Node, Syntax, identifier, parse
from .idl_types import TypeReader, check_try_construct
from .idl_values import Evaluator
from .model import (
    Aggregate,
    Alias,
    Array,
    Bitset,
    Choice,
    Constant,
    Declaration,
    Enum,
    Forward,
    InputError,
    Member,
    Name,
    Named,
    Owned,
    Place,
    Primitive,
    Struct,
    Switch,
    Text,
    Type,
    integer_bits,
    names_in,
    read_text,
)
from .report import Report

Kind = TypeVar("Kind", bound=Declaration)
STAND_IN = Primitive("int32")


def read(source: Source, extensibility: str, report: Report) -> Owned:
    for file in sorted(source.files):
        if "\0" in read_text(file):
            raise InputError(Place(file, 1), "this is not UTF-8 text")
    return Walker(parse(source.lines, report), extensibility, report).walk()


@dataclass(frozen=True)
class Context:
    """What the enclosing modules say."""

    scope: Name = ()
    hashes_ids: bool = False
    nests_types: bool = False


class Walker:
    def __init__(self, syntax: Syntax, extensibility: str, report: Report) -> None:
        self._syntax = syntax
        self._extensibility = extensibility
        self._report = report
        self._found: Owned = []
        self._context = Context()
        self._scopes = Scopes(syntax)
        self._catalog = self._scopes.catalog
        self._keylists = idl_keys.Keylists(self._scopes)
        self._comments = {file: Comments(file) for file in {line.place.file for line in syntax.lines}}
        self._alias_values: dict[Name, Member] = {}  # A typedef's default and limits.

    def walk(self) -> Owned:
        self._definitions(self._syntax.definitions)
        idl_keys.check_comments(self._comments, self._report)
        used = {name for _, each in self._found for name in names_in(each)}
        for file, each in list(self._found):
            if self._scopes.get(each.name) is each and isinstance(each, Forward) and each.name in used:
                if each.name[-1] not in self._syntax.skipped:
                    self._report.add(InputError(each.place, f"'{each.name[-1]}' is used but never defined"))
                members = [Member("stand_in", each.place, STAND_IN)]
                self._found.append((file, Struct(each.name, each.place, [], members, "")))
        return self._found

    def _definitions(self, nodes: list[Any]) -> None:
        for node in nodes:
            with self._report.catching():
                if isinstance(node, Token):
                    self._keylists.apply(node, self._context.scope, self._syntax.place(node))
                elif node.data == "annotation_type":
                    name = (*self._context.scope, "@" + identifier(node.children[0]))
                    self._scopes.declare(name, Module(self._syntax.place(node), "annotation"))
                elif node.data == "definition":
                    self._declaration(node.children[0].children, node.children[1])

    def _declaration(self, annotations: list[Node], node: Node) -> None:
        readers: dict[str, Callable[[Annotations, Node], None]] = {
            "module": self._module,
            "interface": self._interface,
            "foreign": self._foreign,
            "const": self._constant,
            "typedef": self._typedef,
            "forward": self._forward,
            "struct": self._struct,
            "union": self._union,
            "enum": self._enum,
            "bitmask": self._enum,
            "bitset": self._bitset,
        }
        if node.data == "typedef":
            annotations = annotations + node.children[0].children
            if node.children[1].data in readers:
                self._declaration(annotations, node.children[1])
                annotations = []
        subject = {"const": "constant", "forward": "forward declaration", "foreign": "definition"}
        readers[node.data](self._annotations(annotations, subject.get(node.data, node.data)), node)

    def _annotations(self, nodes: list[Node], subject: str) -> Annotations:
        return Annotations(nodes, subject, self._scopes, self._context.scope, self._report)

    def _types(self) -> TypeReader:
        return TypeReader(self._scopes, self._context.scope, self._report)

    def _evaluator(self, wanted: Type | None = None) -> Evaluator:
        return Evaluator(self._scopes, self._context.scope, wanted)

    def _name(self, token: str) -> Name:
        return (*self._context.scope, identifier(token))

    def _comment(self, place: Place, applied: Annotations) -> list[str]:
        unit = [f"[{applied.value('unit')}]"] if "unit" in applied else []
        return self._comments[place.file].take(place.line) + unit

    def _head(self, token: Token, applied: Annotations) -> tuple[Name, Place, list[str]]:
        """Until the declaration is kept, its name counts as one that had an error."""
        name, place = self._name(token), self._syntax.place(token)
        if not self._scopes.get(name):
            self._scopes.declare(name, Broken(place))
        return name, place, self._comment(place, applied)

    def _keep(self, token: Token, declaration: Kind, applied: Annotations) -> Kind:
        self._scopes.declare(declaration.name, declaration)
        declaration.annotations = applied.for_model()
        self._found.append((self._syntax.line(token).unit, declaration))
        return declaration

    def _enter(self, token: Token, module: Module, applied: Annotations, definitions: list[Any]) -> None:
        outer = self._context
        self._scopes.declare(self._name(token), module)
        nests_types = applied.flag("default_nested") if "default_nested" in applied else outer.nests_types
        self._context = Context(self._name(token), applied.hashes_ids(outer.hashes_ids), nests_types)
        self._definitions(definitions)
        self._context = outer

    def _module(self, applied: Annotations, node: Node) -> None:
        token, *definitions = node.children
        self._enter(token, Module(self._syntax.place(token), "module"), applied, definitions)

    def _interface(self, applied: Annotations, node: Node) -> None:
        token, bases, *definitions = node.children
        inherited = [self._scopes.find(each, self._context.scope)[0] for each in bases.children]
        module = Module(self._syntax.place(token), "interface", inherited)
        if self._name(token) in inherited or (inherited and self._scopes.is_inherited(self._name(token))):
            raise InputError(module.place, "an interface must be defined before it is inherited")
        self._enter(token, module, applied, definitions)

    def _foreign(self, _: Annotations, node: Node) -> None:
        kind, token = node.children[:2]
        place = self._syntax.place(token)
        self._scopes.declare(self._name(token), Module(place, str(kind)))
        if kind == "valuetype":
            self._report.warn(place, f"the valuetype '{token}' is left out; to send it, make it a struct")

    def _constant(self, applied: Annotations, node: Node) -> None:
        type_node, token, expression = node.children
        head = self._head(token, applied)
        type_ = self._types().type(type_node)
        found = self._catalog.resolve(type_)
        if not isinstance(found, (Primitive, Text, Enum)):
            raise InputError(head[1], "a constant must be a number, character, string, enum or bitmask")
        value = self._evaluator(type_).value(expression)
        if isinstance(found, Primitive) and type(value) in (int, float) and isinstance(value, (int, float)):
            # Later expressions must see a real, with the precision of its type.
            if found.name == "float" and abs(rounded := ctypes.c_float(value).value) != float("inf"):
                value = rounded
            elif found.name.endswith("double"):
                value = float(value)
        self._keep(token, Constant(*head, type_, value), applied)

    def _typedef(self, applied: Annotations, node: Node) -> None:
        _, type_node, declarators = node.children
        heads = [self._head(each.children[0], applied) for each in declarators.children]
        is_inline = type_node.data in ("struct", "union", "enum", "bitmask", "bitset")
        element = Named(self._name(type_node.children[0])) if is_inline else self._types().type(type_node)
        for head, declarator in zip(heads, declarators.children):
            values = Member("", head[1], self._types().with_sizes(element, declarator))
            self._read_values(values, applied)
            self._alias_values[head[0]] = values
            self._keep(declarator.children[0], Alias(*head, values.type), applied)

    def _forward(self, applied: Annotations, node: Node) -> None:
        token = node.children[0]
        if not isinstance(self._scopes.get(self._name(token)), (Aggregate, Forward)):
            self._keep(token, Forward(*self._head(token, applied)), applied)

    def _describe(self, aggregate: Aggregate, applied: Annotations) -> None:
        with self._report.catching():
            if stated := applied.extensibility():
                aggregate.extensibility, aggregate.states_extensibility = stated, True
            aggregate.representation = applied.representation()
            aggregate.hashes_ids = applied.hashes_ids(self._context.hashes_ids)
            is_nested = applied.flag("nested") if "nested" in applied else self._context.nests_types
            aggregate.is_nested = is_nested and "topic" not in applied

    def _base(self, node: Node, kind: type[Kind], what: str) -> Kind:
        base = self._catalog.resolve(self._types().type(node))
        if not isinstance(base, kind):
            raise InputError(self._syntax.place(node), f"the base of a {what} must be a defined {what}")
        return base

    def _struct(self, applied: Annotations, node: Node) -> None:
        token, base_node, *members = node.children
        name, place, comment = self._head(token, applied)
        struct = Struct(name, place, comment, [], "::".join(name), self._extensibility)
        with self._report.catching():
            if base_node:
                base = self._base(base_node, Struct, "struct")
                struct.base, struct.extensibility = base.name, base.extensibility
                struct.states_extensibility = base.states_extensibility
        self._describe(struct, applied)
        self._keep(token, struct, applied)
        inherited = self._catalog.fields(struct)
        for member in members:
            annotations, type_node, declarators = member.children
            own = self._annotations(annotations.children, "field")
            struct.members += [self._member(own, type_node, each) for each in declarators.children]
        number(struct, (inherited[-1].id or 0) + 1 if inherited else 0)
        idl_keys.mark_commented_keys(struct, self._comments)

    def _member(self, applied: Annotations, type_node: Node, declarator: Node) -> Member:
        member = Member(identifier(declarator.children[0]), self._syntax.place(declarator), STAND_IN)
        with self._report.catching():
            member.comment = self._comment(self._syntax.place(type_node), applied)
            member.annotations = applied.for_model()
            member.id = applied.member_id(member.name)
            member.key, member.optional = applied.flag("key"), applied.flag("optional")
            member.must_understand = applied.flag("must_understand")
            member.external = applied.flag("external")
            if applied.flag("non_serialized"):
                raise InputError(member.place, "@non_serialized is not supported")
        with self._report.catching():
            member.type = self._types().with_sizes(self._types().type(type_node), declarator)
            self._read_values(member, applied)
        return member

    def _read_values(self, member: Member, applied: Annotations) -> None:
        """The default and the limits. What the member does not state, it has from its typedef."""
        check_try_construct(applied, self._report)
        element = member.type
        while isinstance(element, Array):
            element = element.element
        if isinstance(element, Named) and (alias := self._alias_values.get(element.name)):
            member.minimum, member.maximum = alias.minimum, alias.maximum
            member.value = alias.value if element is member.type else None
        if "default" in applied:
            member.value = applied.value("default", member.type)
        found = self._catalog.resolve(member.type)
        while isinstance(found, Array):
            found = self._catalog.resolve(found.element)
        for annotation in (name for name in ("range", "min", "max") if name in applied):
            if not isinstance(found, Primitive) or found.name in ("boolean", "char", "wchar"):
                raise InputError(member.place, f"@{annotation} needs a number, or an array of numbers")
            if annotation != "max":
                member.minimum = applied.value(annotation, found, "min")
            if annotation != "min":
                member.maximum = applied.value(annotation, found, "max")

    def _union(self, applied: Annotations, node: Node) -> None:
        token, annotations, type_node, *cases = node.children
        name, place, comment = self._head(token, applied)
        union = Switch(name, place, comment, [], "::".join(name), self._extensibility)
        self._describe(union, applied)
        self._keep(token, union, applied)
        with self._report.catching():
            union.discriminator = self._discriminator(annotations, type_node)
            union.members = [self._case(each, union.discriminator) for each in cases]
            if not cases and not self._syntax.skipped:
                raise InputError(place, "a union needs at least one case")
        union.members = [each for each in union.members if each.labels or each.is_default]
        union.members = union.members or [Member("stand_in", place, STAND_IN, is_default=True)]
        # The discriminator has the id 0 (XTypes 1.3 §7.2.2.4.4.4.6). Only a mutable union sends ids, and
        # in the type of any other, Cyclone DDS 0.10 gives that one to the first case.
        number(union, int(union.extensibility == "mutable"))

    def _discriminator(self, annotations: Node, node: Node) -> Type:
        applied = self._annotations(annotations.children, "discriminator")
        if "default" in applied:
            cause = "@default on a discriminator has no effect: a union starts as its default or lowest case"
            self._report.warn(applied.place("default"), cause)
        check_try_construct(applied, self._report)
        if applied.flag("key"):
            raise InputError(applied.place("key"), "@key on a discriminator is not supported")
        type_ = self._types().type(node)
        found = self._catalog.resolve(type_)
        if isinstance(found, Enum) or (isinstance(found, Primitive) and not found.is_real):
            return type_
        cause = "a discriminator must be an integer, character, boolean, enum or bitmask"
        raise InputError(self._syntax.place(node), cause)

    def _case(self, node: Node, discriminator: Type) -> Member:
        before, labels, after, type_node, declarator = node.children
        applied = self._annotations(before.children + after.children, "case")
        member = self._member(applied, type_node, declarator)
        if "default" in applied:
            self._report.add(InputError(member.place, "@default in a union is not supported"))
        member.value = None
        for label in labels.children:
            member.is_default |= not label.children
            with self._report.catching():
                member.labels += map(self._evaluator(discriminator).value, label.children)
        return member

    def _enum(self, applied: Annotations, node: Node) -> None:
        token, *enumerators = node.children
        is_bitmask = node.data == "bitmask"
        head = self._head(token, applied)
        bits = applied.integer("bit_bound", 1, 64 if is_bitmask else 32) or 32
        if not enumerators and not self._syntax.skipped:
            raise InputError(head[1], f"this {node.data} is empty")
        is_appendable = (applied.extensibility() or self._extensibility) == "appendable"
        enum = self._keep(token, Enum(*head, [], bits, is_bitmask, is_appendable), applied)
        implied = 0
        for each in enumerators:
            with self._report.catching():
                implied = self._enumerator(each, enum, implied) + 1
        enum.members = enum.members or [Member("stand_in", enum.place, Named(enum.name), 0)]
        defaults = [each for each in enum.members if each.is_default] or enum.members[:1]
        defaults[0].is_default = not is_bitmask
        if len(defaults) > 1:
            raise InputError(defaults[1].place, "only one enumerator can be the @default_literal")

    def _enumerator(self, node: Node, enum: Enum, implied: int) -> int:
        """Returns its value, or a flag's position."""
        annotations, token, expression = node.children
        applied = self._annotations(annotations.children, "flag" if enum.is_bitmask else "enumerator")
        name, place = identifier(token), self._syntax.place(token)
        self._scopes.declare((*enum.name, name), Broken(place))
        limits = (0, enum.bit_bound - 1) if enum.is_bitmask else (-(1 << 31), (1 << 32) - 1)
        given = applied.integer("position" if enum.is_bitmask else "value", *limits)
        if expression and (enum.is_bitmask or given is not None):
            instead = "@position(N) before" if enum.is_bitmask else "only one value for"
            raise InputError(place, f"write {instead} '{name}'")
        if expression:
            given = self._evaluator().integer(expression, "an enumerator's value", *limits)
        given = implied if given is None else given
        value = 1 << given if enum.is_bitmask else given
        meaning = Enumerator(place, value if enum.is_bitmask else Choice(enum.name, name), value)
        self._scopes.declare((*enum.name, name), meaning)
        member = Member(name, place, Named(enum.name), value, self._comment(place, applied))
        enum.members.append(
            replace(member, is_default="default_literal" in applied, annotations=applied.for_model())
        )
        return given

    def _bitset(self, applied: Annotations, node: Node) -> None:
        token, base_node, *fields = node.children
        bitset = Bitset(*self._head(token, applied), [])
        if base_node:
            base = self._base(base_node, Bitset, "bitset")
            bitset.base, bitset.members, bitset.bits = base.name, list(base.members), base.bits
        self._keep(token, bitset, applied)
        for each in fields:
            with self._report.catching():
                self._bitfields(each, bitset)
        if not 0 < bitset.bits <= 64 and (bitset.bits or not fields):
            raise InputError(bitset.place, f"a bitset needs 1 to 64 bits, not {bitset.bits}")

    def _bitfields(self, node: Node, bitset: Bitset) -> None:
        annotations, size, stated, *tokens = node.children
        applied = self._annotations(annotations.children, "bitfield")
        place = self._syntax.place(size)
        width = self._evaluator().integer(size, "a bitfield's size", 1, 64)
        # Without a type it has the smallest that holds it (IDL 4.2 §7.4.13.4.3.2).
        least = next(bits for bits in (1, 8, 16, 32, 64) if bits >= width)
        type_: Type = Primitive("boolean" if least == 1 else f"uint{least}")
        type_ = self._types().type(stated.children[0]) if stated.children else type_
        if integer_bits(self._catalog.resolve(type_)) < width:
            raise InputError(place, f"the type of this bitfield must be an integer of {width} bits or more")
        for token in tokens:
            member = Member(identifier(token), place, type_, comment=self._comment(place, applied))
            bitset.members.append(
                replace(member, position=bitset.bits, width=width, annotations=applied.for_model())
            )
            bitset.bits += width
        bitset.bits += 0 if tokens else width


def number(aggregate: Aggregate, first: int) -> None:
    """Gives each member that states no id the hash of its name, or the id after that of the one before it."""
    for member in aggregate.members:
        if member.id is None:
            member.id = hashed_id(member.name) if aggregate.hashes_ids else first
        first = member.id + 1
