"""Types and declarations, whichever kind of file they came from."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable, Iterator, Union

Name = tuple[str, ...]
EXTENSIBILITIES = ("final", "appendable", "mutable")
MAX_MEMBER_ID = 0x0FFFFFFF
# The messages of a ROS service and of an action, in the order of their file.
ROS_PARTS = {"srv": ("Request", "Response"), "action": ("Goal", "Result", "Feedback")}


@dataclass(frozen=True)
class Place:
    file: Path
    line: int = 0

    def __str__(self) -> str:
        shown = self.file.relative_to(Path.cwd()) if self.file.is_relative_to(Path.cwd()) else self.file
        return f"{shown}:{self.line}" if self.line else str(shown)


class InputError(Exception):
    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(place, cause)
        self.place = place

    def __str__(self) -> str:
        return f"{self.args[0]}: error: {self.args[1]}"


def read_text(file: Path) -> str:
    """Bytes that are not UTF-8 are kept, as surrogates."""
    return file.read_text(encoding="utf-8-sig", errors="surrogateescape")


def printable(text: str) -> str:
    """For a terminal or a comment, where a control character could act."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


@dataclass(frozen=True)
class Primitive:
    name: str  # boolean, char, wchar, octet, float, double, long double, or int8 to uint64

    @property
    def is_real(self) -> bool:
        return self.name in ("float", "double", "long double")


@dataclass(frozen=True)
class Text:
    kind: str  # string, wstring or ros_wstring
    bound: int | None


@dataclass(frozen=True)
class Sequence:
    element: Type
    bound: int | None


@dataclass(frozen=True)
class Array:
    element: Type
    size: int


@dataclass(frozen=True)
class Map:
    key: Type
    element: Type
    bound: int | None


@dataclass(frozen=True)
class External:
    """A member on the heap, through which a type holds itself. The wire does not show it."""

    element: Type


@dataclass(frozen=True)
class Named:
    name: Name


@dataclass(frozen=True)
class Choice:
    """An enumerator, as a value."""

    enum: Name
    name: str


Type = Union[Primitive, Text, Sequence, Array, Map, External, Named]
Value = Union[bool, int, float, str, Choice, list["Value"]]


@dataclass(frozen=True)
class Annotation:
    """As the IDL has it, whether or not it has an effect. A lone argument has the name `value`."""

    name: str
    arguments: dict[str, Value]


@dataclass
class Member:
    """A field, a union's case, an enumerator, a bitfield or a ROS message's constant."""

    name: str
    place: Place
    type: Type
    value: Value | None = None
    comment: list[str] = field(default_factory=list)
    id: int | None = None
    key: bool = False
    optional: bool = False
    must_understand: bool = False
    labels: list[Value] = field(default_factory=list)
    is_default: bool = False
    minimum: Value | None = None
    maximum: Value | None = None
    external: bool = False
    position: int = 0  # Of a bitfield's lowest bit.
    width: int = 0
    annotations: list[Annotation] = field(default_factory=list)


@dataclass
class Declaration:
    name: Name
    place: Place
    comment: list[str]
    annotations: list[Annotation] = field(default_factory=list, init=False)


@dataclass
class Constant(Declaration):
    type: Type
    value: Value


@dataclass
class Alias(Declaration):
    type: Type


@dataclass
class Forward(Declaration):
    pass


@dataclass
class Enum(Declaration):
    members: list[Member]
    bit_bound: int
    is_bitmask: bool
    is_appendable: bool = False


@dataclass
class Bitset(Declaration):
    members: list[Member]  # Inherited ones too.
    bits: int = 0  # Those of bitfields without a name too.
    base: Name | None = None


@dataclass
class Aggregate(Declaration):
    members: list[Member]
    type_name: str
    extensibility: str = "final"
    representation: str | None = None
    states_extensibility: bool = False
    hashes_ids: bool = False
    is_nested: bool = False
    idl_types: list[str] = field(default_factory=list)  # In C++, if its fields do not show them.


@dataclass
class Struct(Aggregate):
    base: Name | None = None
    constants: list[Member] = field(default_factory=list)
    unbounded_key: bool = False


@dataclass
class Switch(Aggregate):
    """A union."""

    discriminator: Type = Primitive("int32")


@dataclass
class Service(Declaration):
    """A ROS service or action, which only names its messages."""


@dataclass(frozen=True)
class RosField:
    """A field in ROS's description of a type. It keeps the file's bounds when capacities are applied."""

    name: str
    type_id: int
    capacity: int = 0
    string_capacity: int = 0
    nested: Name | None = None
    default: str = ""


@dataclass
class Unit:
    """One input file, and the header that it becomes."""

    source: Path
    header: Path
    declarations: list[Declaration] = field(default_factory=list)
    includes: list[Path] = field(default_factory=list)


Owned = list[tuple[Path, Declaration]]  # Each with the file that it belongs to.


def dds_name(ros_name: Name) -> str:
    return f"{ros_name[0]}::{ros_name[1]}::dds_::{ros_name[2]}_"


def innermost(type_: Type) -> Type:
    return innermost(type_.element) if isinstance(type_, (Array, Sequence)) else type_


def integer_bits(type_: Type | Declaration) -> int:
    """0 unless it is an integer, an octet or a boolean."""
    name = type_.name if isinstance(type_, Primitive) else ""
    return int(name.split("int")[1]) if "int" in name else {"boolean": 1, "octet": 8}.get(name, 0)


def parts_of(type_: Type) -> list[Type]:
    """The types directly within it."""
    if isinstance(type_, Map):
        return [type_.key, type_.element]
    return [type_.element] if isinstance(type_, (Array, Sequence, External)) else []


def types_in(declaration: Declaration) -> Iterator[Type]:
    if isinstance(declaration, (Alias, Constant)):
        yield declaration.type
    if isinstance(declaration, Struct) and declaration.base:
        yield Named(declaration.base)
    if isinstance(declaration, Switch):
        yield declaration.discriminator
    if isinstance(declaration, (Aggregate, Bitset)):
        yield from (member.type for member in declaration.members)


def spelled_in(declaration: Declaration) -> Iterator[Type]:
    """Every type that its text has, without a look behind names."""
    pending = list(types_in(declaration))
    while pending:
        yield pending[0]
        pending[:1] = parts_of(pending[0])


def names_in(declaration: Declaration) -> Iterator[Name]:
    return (each.name for each in spelled_in(declaration) if isinstance(each, Named))


class Catalog:
    """All declarations of a run, by name."""

    def __init__(self, units: Iterable[Unit]) -> None:
        self.declarations: dict[Name, Declaration] = {}
        self.unit_of: dict[Name, Unit] = {}
        self.ros_descriptions: dict[Name, list[RosField]] = {}  # Of the types that ROS derives, too.
        for unit in units:
            for declaration in unit.declarations:
                if isinstance(declaration, Forward):
                    continue
                first = self.declarations.setdefault(declaration.name, declaration)
                if first is not declaration:
                    raise InputError(
                        declaration.place, f"{'::'.join(first.name)} is also defined at {first.place}"
                    )
                self.unit_of[declaration.name] = unit

    def resolve(self, type_: Type) -> Type | Declaration:
        """Sees through typedefs and names."""
        if not isinstance(type_, Named):
            return type_
        found = self.declarations[type_.name]
        return self.resolve(found.type) if isinstance(found, Alias) else found

    def lineage(self, struct: Struct) -> list[Struct]:
        """Its bases, the first one first, and itself."""
        base = self.resolve(Named(struct.base)) if struct.base else None
        return [*self.lineage(base), struct] if isinstance(base, Struct) else [struct]

    def fields(self, struct: Struct) -> list[Member]:
        return [member for each in self.lineage(struct) for member in each.members]

    def within(self, type_: Type, through_sequences: bool = True) -> list[Type | Declaration]:
        """The type and all that it holds, at any depth. Maps and external members count as sequences."""
        found: dict[int, Type | Declaration] = {}
        pending = [type_]
        while pending:
            part = self.resolve(pending.pop())
            if id(part) in found:
                continue
            found[id(part)] = part
            if isinstance(part, Declaration):
                pending += types_in(part)
            elif isinstance(part, Array) or through_sequences:
                pending += parts_of(part)
        return list(found.values())

    def key_parts(self, struct: Struct, nested: bool = False) -> Iterator[tuple[Member, Type | Declaration]]:
        """Every type within the key, with the field that has it."""
        pending = [(each, each.type) for each in self._key_fields(struct, nested)]
        opened: set[Name] = set()
        while pending:
            member, type_ = pending.pop()
            yield member, (part := self.resolve(type_))
            if isinstance(part, (Array, Sequence)):
                pending.append((member, part.element))
            elif isinstance(part, Struct) and part.name not in opened:
                opened.add(part.name)
                pending += [(each, each.type) for each in self._key_fields(part, nested=True)]

    def _key_fields(self, struct: Struct, nested: bool) -> list[Member]:
        """A struct that has no key gives all its fields to the key of another."""
        fields = self.fields(struct)
        return [each for each in fields if each.key] or (fields if nested else [])
