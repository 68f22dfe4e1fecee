"""Types and values in C++."""

from __future__ import annotations

import ast
import ctypes
import math
import re
from dataclasses import dataclass

from . import names
from .model import (
    Array,
    Catalog,
    Choice,
    Enum,
    External,
    InputError,
    Map,
    Name,
    Named,
    Place,
    Primitive,
    Sequence,
    Text,
    Type,
    Value,
)
from .report import Report

BUILT_IN = {"boolean": "bool", "char": "char", "float": "float", "double": "double", "octet": "std::uint8_t"}
ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", "\\": "\\\\"}
LONGEST_INITIALIZER = 100_000


@dataclass(frozen=True)
class Forms:
    """How the system sends what implementations differ on, in the words of the command line."""

    wstring: str
    long_double: str
    bitset: str


@dataclass(frozen=True)
class Speller:
    catalog: Catalog
    fixed: bool
    forms: Forms
    report: Report
    scope: Name = ()
    hidden: frozenset[str] = frozenset()  # Names that mean something else here.

    @property
    def _wide_bits(self) -> int:
        return 32 if self.forms.wstring == "fastcdr1" else 16

    def name(self, name: Name) -> str:
        short = names.scoped(name)[-1]
        return short if name[:-1] == self.scope and short not in self.hidden else names.qualified(name)

    def type(self, type_: Type) -> str:
        if isinstance(type_, Named):
            return self.name(type_.name)
        if isinstance(type_, Primitive):
            if type_.name == "wchar":
                return f"char{self._wide_bits}_t"
            if type_.name == "long double":
                return "rtpskit::X87LongDouble" if self.forms.long_double == "x87" else type_.name
            return BUILT_IN.get(type_.name, f"std::{type_.name}_t")
        if isinstance(type_, Text):
            return self._text_type(type_)
        element = self.type(type_.element)
        if isinstance(type_, Array):
            return f"std::array<{element}, {type_.size}>"
        if isinstance(type_, External):
            return f"rtpskit::External<{element}>"
        if isinstance(type_, Map):
            entry = f"{self.type(type_.key)}, {element}"
            return f"rtpskit::BoundedMap<{entry}, {type_.bound}>" if type_.bound else f"std::map<{entry}>"
        if type_.bound is None:
            return f"std::vector<{element}>"
        return f"rtpskit::{'BoundedSequence' if self.fixed else 'BoundedVector'}<{element}, {type_.bound}>"

    def _unit_bits(self, text: Text) -> int:
        return {"string": 8, "wstring": self._wide_bits, "ros_wstring": 16}[text.kind]

    def _text_type(self, text: Text) -> str:
        bits = self._unit_bits(text)
        if text.bound is None:
            spelled = "std::string" if bits == 8 else f"std::u{bits}string"
        else:
            spelled = f"rtpskit::BoundedString<{text.bound}{'' if bits == 8 else f', char{bits}_t'}>"
        if text.kind == "string" or (text.kind == "wstring" and self.forms.wstring != "fastcdr2"):
            return spelled
        dialect = "Ros" if text.kind == "ros_wstring" else "FastCdr2"
        return f"rtpskit::{dialect}WString<{spelled if text.bound else ''}>"

    def constant_type(self, type_: Type) -> str:
        found = self.catalog.resolve(type_)
        if found == Primitive("long double"):
            return "long double"
        if not isinstance(found, Text):
            return self.type(type_)
        return "std::string_view" if found.kind == "string" else f"std::u{self._unit_bits(found)}string_view"

    def initial(self, type_: Type, place: Place) -> str | None:
        """The value of a field without a default, unless `{}` gives it."""
        found = self.catalog.resolve(type_)
        if isinstance(found, Enum) and not found.is_bitmask:
            first = next(member for member in found.members if member.is_default)
            return None if first.value == 0 else self.value(type_, Choice(found.name, first.name), place)
        if isinstance(found, Array) and (element := self.initial(found.element, place)):
            if found.size * len(element) > LONGEST_INITIALIZER:
                raise InputError(place, "this array is too long for an enum whose default is not 0")
            return "{{" + ", ".join([element] * found.size) + "}}"
        return None

    def value(self, type_: Type, value: Value, place: Place) -> str:
        found = self.catalog.resolve(type_)
        spelled = None
        if isinstance(found, Primitive):
            spelled = self._primitive(found.name, value)
        elif isinstance(found, Text) and isinstance(value, str):
            spelled = self._text(found, value, place)
        elif isinstance(found, (Array, Sequence)):
            spelled = self._list(found, value, place)
        elif isinstance(found, Enum):
            spelled = self._enumerator(found, value)
        if spelled is None:
            shown = value.name if isinstance(value, Choice) else repr(value)
            raise InputError(place, f"{shown} is not a value of {self.type(type_)}")
        return spelled

    def _primitive(self, name: str, value: Value) -> str | None:
        if name == "boolean":
            return str(bool(value)).lower() if value in (0, 1) else None
        if name in ("char", "wchar"):
            bits = 8 if name == "char" else self._wide_bits
            fits = isinstance(value, str) and len(encode(value, bits)) * 8 == bits
            return quote(str(value), bits, "'") if fits else None
        if isinstance(value, bool) or not isinstance(value, (int, float)):
            return None
        return real(float(value), name) if Primitive(name).is_real else integer(value, name)

    def _text(self, text: Text, value: str, place: Place) -> str:
        bits = self._unit_bits(text)
        if "\0" in value:
            raise InputError(place, "a string cannot hold a NUL")
        if text.bound is not None and len(encode(value, bits)) * 8 > text.bound * bits:
            raise InputError(place, f"{value!r} is longer than the string's bound, {text.bound}")
        return quote(value, bits, '"')

    def _list(self, type_: Array | Sequence, value: Value, place: Place) -> str | None:
        if isinstance(value, str):
            # ROS writes a list in IDL as a Python tuple in a string.
            try:
                value = ast.literal_eval(value)
            except (ValueError, SyntaxError):
                return None
        if not isinstance(value, (list, tuple)) or (isinstance(type_, Array) and len(value) != type_.size):
            return None
        if isinstance(type_, Sequence) and type_.bound is not None and len(value) > type_.bound:
            raise InputError(place, f"the default has more elements than the sequence's bound, {type_.bound}")
        if isinstance(self.catalog.resolve(type_.element), (Array, Sequence)):
            return None
        return "{" + ", ".join(self.value(type_.element, each, place) for each in value) + "}"

    def _enumerator(self, enum: Enum, value: Value) -> str | None:
        if isinstance(value, Choice) and value.enum == enum.name:
            return f"{self.name(enum.name)}::{names.members(each.name for each in enum.members)[value.name]}"
        if enum.is_bitmask and isinstance(value, int) and 0 <= value < 1 << enum.bit_bound:
            return f"{self.name(enum.name)}{{{value:#x}}}"
        return None


def integer(value: float, name: str) -> str | None:
    bits = int(name.lstrip("uint")) if name != "octet" else 8
    least = -(1 << bits - 1) if name.startswith("int") else 0
    if not isinstance(value, int) or not least <= value < least + (1 << bits):
        return None
    if value == -1 << 63:
        return "INT64_MIN"
    return f"{value}U" if value >= 1 << 63 else str(value)


def real(value: float, name: str) -> str | None:
    if not math.isfinite(value):
        special = "quiet_NaN" if math.isnan(value) else "infinity"
        return f"{'-' if value < 0 else ''}std::numeric_limits<{name}>::{special}()"
    if name != "float":
        return repr(value) + "L" * (name == "long double")
    exact = ctypes.c_float(value).value
    if math.isinf(exact):
        return None
    roundings = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return f"{next(short for short in roundings if ctypes.c_float(short).value == exact)!r}F"


def encode(text: str, bits: int) -> bytes:
    return re.sub("[\ud800-\udc7f\udd00-\udfff]" if bits == 8 else "[\ud800-\udfff]", "?", text).encode(
        "utf-8" if bits == 8 else f"utf-{bits}-le", "surrogateescape"
    )


def quote(text: str, bits: int, mark: str) -> str:
    def spell(character: str) -> str:
        if character == mark:
            return "\\" + mark
        if character.isprintable() or character in ESCAPES:
            return ESCAPES.get(character, character)
        # A byte that is not UTF-8 stays that byte, which in a wide string is Latin-1, IDL's own encoding.
        if bits == 8 or ord(character) < 0x80 or 0xD800 <= ord(character) < 0xE000:
            return "".join(f"\\{byte:03o}" for byte in encode(character, 8))
        return f"\\{ord(character):03o}" if ord(character) < 0x100 else f"\\U{ord(character):08x}"

    # Two question marks could start a trigraph.
    body = re.sub(r"(?<=\?)\?", r"\\?", "".join(map(spell, text)))
    return {8: "", 16: "u", 32: "U"}[bits] + mark + body + mark
