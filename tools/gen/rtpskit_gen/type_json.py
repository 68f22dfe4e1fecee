"""Types as JSON with the members of the library's `xtypes::Type`, for programs that learn of them late."""

from __future__ import annotations

import ctypes
import json
from dataclasses import dataclass
from typing import Any

from .model import (
    EXTENSIBILITIES,
    Aggregate,
    Alias,
    Array,
    Bitset,
    Catalog,
    Choice,
    Enum,
    External,
    InputError,
    Map,
    Member,
    Name,
    Named,
    Primitive,
    Sequence,
    Struct,
    Switch,
    Text,
    Type,
    Value,
    integer_bits,
)
from .spelling import Forms

Object = dict[str, Any]

# XTypes 1.3 §7.3.4.9.1.
KINDS = {
    "boolean": 0x01, "octet": 0x02, "int16": 0x03, "int32": 0x04, "int64": 0x05, "uint16": 0x06,
    "uint32": 0x07, "uint64": 0x08, "float": 0x09, "double": 0x0A, "long double": 0x0B, "int8": 0x0C,
    "uint8": 0x0D, "char": 0x10, "wchar": 0x11, "string": 0x20, "wstring": 0x21, "typedef": 0x30,
    "enum": 0x40, "bitmask": 0x41, "struct": 0x51, "union": 0x52, "bitset": 0x53, "sequence": 0x60,
    "array": 0x61, "map": 0x62,
}


def of_kind(keyword: str, **members: Any) -> Object:
    return {"kind": KINDS[keyword], **without_defaults(members)}


def without_defaults(members: Object) -> Object:
    return {name: value for name, value in members.items() if value}


@dataclass(frozen=True)
class Describer:
    catalog: Catalog
    forms: Forms

    def text(self) -> str:
        types = {
            self._name(each.name): self._definition(each)
            for each in self.catalog.declarations.values()
            if isinstance(each, (Aggregate, Alias, Enum, Bitset))
        }
        return json.dumps({"types": types})

    def _name(self, name: Name) -> str:
        """As endpoints announce it, which for a ROS message is not as it is declared."""
        found = self.catalog.declarations[name]
        return found.type_name if isinstance(found, Aggregate) else "::".join(name)

    def _reference(self, type_: Type) -> Object | str:
        if isinstance(type_, Named):
            return self._name(type_.name)
        if isinstance(type_, External):
            return self._reference(type_.element)
        type_ = self._with_standard_bytes(type_)
        if isinstance(type_, Primitive):
            return of_kind(type_.name)
        if isinstance(type_, Text):
            return of_kind(type_.kind, bound=type_.bound)
        if isinstance(type_, Sequence):
            return of_kind("sequence", bound=type_.bound, element=self._reference(type_.element))
        if isinstance(type_, Map):
            key, element = self._reference(type_.key), self._reference(type_.element)
            return of_kind("map", bound=type_.bound, key=key, element=element)
        dimensions = []
        while isinstance(type_, Array):
            dimensions.append(type_.size)
            type_ = type_.element
        return of_kind("array", dimensions=dimensions, element=self._reference(type_))

    def _with_standard_bytes(self, type_: Type) -> Type:
        """XTypes has no kind for a vendor's own form, so that becomes the integers that it is sent as."""
        wide = self.forms.wstring
        if isinstance(type_, Text) and type_.kind == "ros_wstring":
            return Sequence(Primitive("uint32"), type_.bound)
        if isinstance(type_, Text) and type_.kind == "wstring" and wide != "xtypes":
            return Sequence(Primitive("uint32" if wide == "fastcdr1" else "uint16"), type_.bound)
        if type_ == Primitive("wchar") and wide == "fastcdr1":
            return Primitive("uint32")
        if type_ == Primitive("long double") and self.forms.long_double == "x87":
            return Array(Primitive("uint64"), 2)
        return type_

    def _definition(self, declared: Aggregate | Alias | Enum | Bitset) -> Object:
        if isinstance(declared, Alias):
            return of_kind("typedef", element=self._reference(declared.type))
        if isinstance(declared, Enum):
            return self._enumerated(declared)
        if isinstance(declared, Bitset):
            return self._bitset(declared)
        flags = {
            "extensibility": EXTENSIBILITIES.index(declared.extensibility),
            "is_nested": declared.is_nested,
            "hashes_ids": declared.hashes_ids,
        }
        if isinstance(declared, Struct):
            fields = [self._member(each) for each in self.catalog.fields(declared)]
            base = declared.base and self._name(declared.base)
            return of_kind("struct", **flags, base=base, members=fields)
        assert isinstance(declared, Switch)
        cases = [
            self._member(each, labels=[self._label(label, each, declared) for label in each.labels])
            for each in declared.members
        ]
        return of_kind("union", **flags, discriminator=self._reference(declared.discriminator), members=cases)

    def _member(self, member: Member, **more: Any) -> Object:
        return without_defaults({
            "name": member.name,
            "type": self._reference(member.type),
            "id": member.id,
            "is_key": member.key,
            "is_optional": member.optional,
            "must_understand": member.must_understand,
            "is_default": member.is_default,
            "is_external": member.external,
            **more,
        })

    def _label(self, label: Value, case: Member, union: Switch) -> int:
        if isinstance(label, Choice):
            enum = self.catalog.declarations[label.enum]
            assert isinstance(enum, Enum)
            label = next(each.value or 0 for each in enum.members if each.name == label.name)
        number = ord(label) if isinstance(label, str) else label
        assert isinstance(number, int)
        found = self.catalog.resolve(union.discriminator)
        bits = found.bit_bound if isinstance(found, Enum) else integer_bits(found)
        if bits > 32 and ctypes.c_int32(number).value != number:
            raise InputError(case.place, f"a label of '{case.name}' does not fit the 32 bits that XTypes has")
        return ctypes.c_int32(number).value

    def _enumerated(self, enum: Enum) -> Object:
        members = []
        for each in enum.members:
            assert isinstance(each.value, int)
            value = each.value.bit_length() - 1 if enum.is_bitmask else ctypes.c_int32(each.value).value
            members.append(without_defaults({"name": each.name, "value": value}))
        keyword = "bitmask" if enum.is_bitmask else "enum"
        return of_kind(keyword, extensibility=int(enum.is_appendable), bound=enum.bit_bound, members=members)

    def _bitset(self, bitset: Bitset) -> Object:
        if self.forms.bitset == "unpacked":
            fields = [self._member(each, id=index) for index, each in enumerate(bitset.members)]
            return of_kind("struct", members=fields)
        fields = []
        for each in bitset.members:
            # XTypes gives a bitfield a primitive kind, and no typedef.
            holder = self.catalog.resolve(each.type)
            assert isinstance(holder, Primitive)
            bits = {"value": each.position, "width": each.width}
            fields.append(self._member(each, type=of_kind(holder.name), **bits))
        return of_kind("bitset", bound=bitset.bits, members=fields)
