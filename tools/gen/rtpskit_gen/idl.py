"""OMG IDL to the model."""

from __future__ import annotations

import os
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path

from . import cyclone as tree
from .idl_source import DEFAULT, LITERAL, VALUE, Comments, Line, Source
from .model import (
    EXTENSIBILITIES,
    Alias,
    Array,
    Choice,
    Constant,
    Declaration,
    Enum,
    Forward,
    InputError,
    Member,
    Name,
    Named,
    Place,
    Primitive,
    Sequence,
    Struct,
    Switch,
    Text,
    Type,
    Value,
    read_text,
)

UNSUPPORTED = re.compile(r"\b(?:(map|fixed)\s*<|(bitset|interface|exception|valuetype|native|any)\s+\w)")
KEYWORD_AS_NAME = re.compile(
    r"\s*(any|bitmask|case|const|default|enum|fixed|map|module|sequence|struct|switch|union)\s*[;,\[]"
)
IN_COMMENTS = {"id", "optional", "extensibility", "final", "appendable", "mutable", "bitbound", "bit_bound"}
REPRESENTATIONS = {0b001: "xcdr1", 0b100: "xcdr2"}

Owned = list[tuple[Path, Declaration]]  # Each with the file that it belongs to.


def read(source: Source, extensibility: str) -> tuple[Owned, list[str]]:
    """The declarations and the warnings."""
    main = source.lines[0].place.file
    for file in sorted(source.files):
        if "\0" in read_text(file):
            raise InputError(Place(file, 1), "this is not UTF-8 text")
    # In a process of its own, since the parser prints its errors, and on some input crashes.
    with tempfile.NamedTemporaryFile() as log, ProcessPoolExecutor(1) as pool:
        try:
            parsed = pool.submit(parse, source.lines, extensibility, log.name).result()
        except BrokenProcessPool:
            raise InputError(Place(main), "Cyclone DDS's IDL parser crashed on this file") from None
        messages = [locate(text, source.lines) for text in read_text(Path(log.name)).split("\n") if text]
    if parsed is None:
        raise InputError(*(messages[-1] if messages else (Place(main), "this is not valid IDL")))
    declarations, warnings = parsed
    return declarations, [f"{place}: warning: {cause}" for place, cause in messages + warnings]


def locate(message: str, lines: list[Line]) -> tuple[Place, str]:
    found = re.fullmatch(r"idl:(\d+):(\d+): (.*)", message)
    if not found:
        return Place(lines[0].place.file), message
    if int(found[1]) > len(lines):
        return lines[-1].place, "the file ends within a definition"
    line = lines[int(found[1]) - 1]
    if construct := UNSUPPORTED.search(line.text):
        return line.place, f"'{construct[1] or construct[2]}' is not supported"
    cause = found[3]
    if cause == "syntax error":
        column = int(found[2]) - 1
        rest = line.text.encode(errors="surrogateescape")[column:].decode("ascii", "backslashreplace")
        if keyword := KEYWORD_AS_NAME.match(rest):
            return line.place, f"'{keyword[1]}' is a keyword of IDL; as a name, write _{keyword[1]}"
        cause += f" at '{rest.strip()[:40]}'"
    return line.place, cause.replace(DEFAULT, "default").replace(VALUE, "value")


def parse(lines: list[Line], extensibility: str, log: str) -> tuple[Owned, list[tuple[Place, str]]] | None:
    os.dup2(os.open(log, os.O_WRONLY), 2)
    root = tree.parse("".join(line.text + "\n" for line in lines), EXTENSIBILITIES.index(extensibility))
    if root is None:
        return None
    walker = Walker(lines, extensibility)
    walker.definitions(root, ())
    check_divisions(lines, [each for _, each in walker.found if isinstance(each, Constant)])
    return walker.found, walker.warnings()


def check_divisions(lines: list[Line], constants: list[Constant]) -> None:
    """The parser divides as if without sign, so 6 / -2 would be 0. Its tree keeps only the result."""
    negatives = {each.name[-1] for each in constants if isinstance(each.value, int) and each.value < 0}
    reals = {"float", "double", *(each.name[-1] for each in constants if isinstance(each.value, float))}
    text = re.sub(LITERAL, "", "\n".join(line.text for line in lines))
    for part in re.finditer("[^;{},@]+", text):
        words = set(re.findall(r"\w+\b(?!\s*=)", part[0]))
        division = re.search("[/%]", part[0])
        if not division or words & reals or re.search(r"\.|\b\d+[eE]", part[0]):
            continue
        # The sign of -(a / b) comes after the division.
        signed = re.sub(r"([=(])\s*-\s*(\([^()]*\))(?!\s*[*/%])", r"\1\2", part[0])
        if words & negatives or re.search(r"(\bcase|[^\w)\s])\s*-|~", signed):
            line = lines[text.count("\n", 0, part.start() + division.start())]
            raise InputError(line.place, "division with a negative integer is not supported")


class Walker:
    def __init__(self, lines: list[Line], extensibility: str) -> None:
        self.found: Owned = []
        self._lines = lines
        self._extensibility = extensibility
        self._names: dict[int, Name] = {}
        self._structs: dict[Name, Struct] = {}
        self._comments = {file: Comments(file) for file in {line.place.file for line in lines}}
        for file, comments in self._comments.items():
            for line, name in comments.annotations:
                if name in IN_COMMENTS:
                    raise InputError(
                        Place(file, line), f"write //@{name} as an annotation, before its subject"
                    )

    def definitions(self, first: int, scope: Name) -> None:
        for node in tree.each(first):
            mask = tree.mask(node)
            if mask & tree.MODULE:
                self.definitions(
                    tree.MODULE_NODE.from_address(node).definitions, (*scope, tree.identifier(node))
                )
            elif mask & tree.TYPEDEF:
                typedef = tree.TYPEDEF_NODE.from_address(node)
                for one in tree.each(typedef.declarators):
                    self._keep(one, Alias(*self._head(one, scope), self._declared(typedef.type, one)))
            elif mask & tree.FORWARD:
                self._keep(node, Forward(*self._head(node, scope)))
            elif mask & tree.CONST:
                self._keep(node, self._constant(node, scope))
            elif mask & tree.STRUCT:
                self._keep(node, self._struct(node, scope))
            elif mask & tree.UNION:
                self._keep(node, self._union(node, scope))
            elif mask & (tree.ENUM | tree.BITMASK):
                self._keep(node, self._enum(node, scope) if mask & tree.ENUM else self._bitmask(node, scope))

    def warnings(self) -> list[tuple[Place, str]]:
        """Generators differ on such comments, and without its key a topic's instances become one."""
        return [
            (Place(file, line), "this comment makes no key; if it should, write @key before the field")
            for file, comments in sorted(self._comments.items())
            for line in sorted(comments.like_keys)
        ]

    def _keep(self, node: int, declaration: Declaration) -> None:
        self.found.append((self._line(node).unit, declaration))

    def _line(self, node: int) -> Line:
        return self._lines[int(tree.NODE.from_address(node).head.first.line) - 1]

    def _refuse(self, node: int, what: str) -> InputError:
        return InputError(self._line(node).place, f"{what} is not supported")

    def _head(self, node: int, scope: Name) -> tuple[Name, Place, list[str]]:
        self._names[node] = (*scope, tree.identifier(node))
        place = self._line(node).place
        return (
            self._names[node],
            place,
            self._comments[place.file].take(place.line) + self._documentation(node),
        )

    def _documentation(self, node: int) -> list[str]:
        unit = tree.applied_to(node).get("unit")
        return [f"[{tree.literal(unit)}]"] if unit else []

    def _type(self, node: int) -> Type:
        if node in self._names:
            return Named(self._names[node])
        kind = tree.mask(node) & tree.TYPE_BITS
        wide = "w" if self._line(node).is_wide else ""
        if kind == tree.SEQUENCE:
            sequence = tree.SEQUENCE_NODE.from_address(node)
            return Sequence(self._type(sequence.type), sequence.bound or None)
        if kind == tree.STRING:
            return Text(wide + "string", tree.STRING_NODE.from_address(node).bound or None)
        if kind not in tree.PRIMITIVES:
            raise self._refuse(node, "'long double'")
        return Primitive(wide + tree.PRIMITIVES[kind][0])

    def _declared(self, type_node: int, declarator: int) -> Type:
        type_ = self._type(type_node)
        for size in reversed(list(tree.each(tree.DECLARATOR_NODE.from_address(declarator).sizes))):
            type_ = Array(type_, int(tree.literal(size)))
        return type_

    def _value(self, node: int) -> Value:
        if tree.mask(node) & tree.ENUMERATOR:
            return Choice(self._names[tree.NODE.from_address(node).head.parent], tree.identifier(node))
        return tree.literal(node)

    def _constant(self, node: int, scope: Name) -> Constant:
        raw = tree.CONST_NODE.from_address(node)
        return Constant(*self._head(node, scope), self._type(raw.type), self._value(raw.value))

    def _member(self, owner: int, declarator: int, type_: Type) -> Member:
        """`owner` is the node with the annotations."""
        place = self._line(declarator).place
        comment = self._comments[place.file].take(self._line(owner).place.line) + self._documentation(owner)
        annotations = tree.applied_to(owner)
        if "non_serialized" in annotations:
            raise self._refuse(owner, "@non_serialized")
        given = annotations.get(DEFAULT) or annotations.get(VALUE)
        value = self._value(given) if given else None
        limits = tree.limits_of(owner)
        return Member(
            tree.identifier(declarator),
            place,
            type_,
            value,
            comment,
            minimum=limits.get("min"),
            maximum=limits.get("max"),
        )

    def _struct(self, node: int, scope: Name) -> Struct:
        raw = tree.STRUCT_NODE.from_address(node)
        name, place, comment = self._head(node, scope)
        struct = self._structs[name] = Struct(
            name,
            place,
            comment,
            [],
            "::".join(name),
            self._extensibility,
            REPRESENTATIONS.get(raw.representations.value & 0b101),
        )
        if raw.inherit:
            struct.base = self._names[tree.LINK_NODE.from_address(raw.inherit).target]
            struct.extensibility = self._structs[struct.base].extensibility
            struct.states_extensibility = self._structs[struct.base].states_extensibility
        if raw.extensibility.annotation:
            struct.states_extensibility = True
            struct.extensibility = EXTENSIBILITIES[raw.extensibility.value]
        for owner in tree.each(raw.members):
            struct.members += self._fields(owner)
        for last in {member.place: member for member in struct.members}.values():
            comments = self._comments[last.place.file]
            last.key |= (last.place.line, "key") in comments.annotations
            if last.key:
                comments.like_keys.discard(last.place.line)
        return struct

    def _fields(self, node: int) -> list[Member]:
        raw = tree.MEMBER_NODE.from_address(node)
        if raw.try_construct.value != 0:
            raise self._refuse(node, "@try_construct, other than DISCARD,")
        return [
            replace(
                self._member(node, one, self._declared(raw.type, one)),
                key=raw.key.value,
                optional=raw.optional.value,
                must_understand=raw.must_understand.value,
                id=tree.DECLARATOR_NODE.from_address(one).id.value,
            )
            for one in tree.each(raw.declarators)
        ]

    def _union(self, node: int, scope: Name) -> Switch:
        raw = tree.UNION_NODE.from_address(node)
        switch = tree.SWITCH_NODE.from_address(raw.switch)
        name, place, comment = self._head(node, scope)
        given = (
            EXTENSIBILITIES[raw.extensibility.value] if raw.extensibility.annotation else self._extensibility
        )
        if given == "mutable":
            raise self._refuse(node, "a mutable union")
        if switch.key.value:
            raise self._refuse(node, "@key on a discriminator")
        return Switch(
            name,
            place,
            comment,
            [self._case(one) for one in tree.each(raw.cases)],
            "::".join(name),
            given,
            REPRESENTATIONS.get(raw.representations.value & 0b101),
            bool(raw.extensibility.annotation),
            self._type(switch.type),
        )

    def _case(self, node: int) -> Member:
        raw = tree.CASE_NODE.from_address(node)
        if raw.try_construct.value != 0:
            raise self._refuse(node, "@try_construct, other than DISCARD,")
        member = self._member(node, raw.declarator, self._declared(raw.type, raw.declarator))
        if member.value is not None:
            raise self._refuse(node, "@default in a union")
        for label in tree.each(raw.labels):
            if tree.mask(label) & 1:
                member.is_default = True
            else:
                member.labels.append(self._value(tree.LINK_NODE.from_address(label).target))
        return member

    def _enum(self, node: int, scope: Name) -> Enum:
        raw = tree.ENUM_NODE.from_address(node)
        enum = Enum(*self._head(node, scope), [], raw.bit_bound.value, is_bitmask=False)
        number = -1
        for one in tree.each(raw.members):
            member = self._member(one, one, Named(enum.name))
            if member.value is not None and not isinstance(member.value, int):
                raise InputError(member.place, "an enumerator's value must be an integer")
            number = number + 1 if member.value is None else member.value
            enum.members.append(replace(member, value=number, is_default=one == raw.default))
        return enum

    def _bitmask(self, node: int, scope: Name) -> Enum:
        raw = tree.BITMASK_NODE.from_address(node)
        name, place, comment = self._head(node, scope)
        flags = [
            replace(
                self._member(one, one, Named(name)), value=1 << tree.BIT_NODE.from_address(one).position.value
            )
            for one in tree.each(raw.members)
        ]
        return Enum(name, place, comment, flags, raw.bit_bound.value, is_bitmask=True)
