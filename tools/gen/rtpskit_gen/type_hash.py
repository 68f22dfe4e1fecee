"""ROS 2's type hash, RIHS01: the SHA-256 of a type's description in JSON."""

from __future__ import annotations

import hashlib
import json

from .model import Array, Catalog, InputError, Member, Named, Primitive, Sequence, Struct, Text

# From type_description_interfaces/msg/FieldType.
NESTED, BOUNDED_TEXT, ARRAY, BOUNDED_SEQUENCE, UNBOUNDED_SEQUENCE = 1, 4, 48, 96, 144
TYPE_IDS = {
    "int8": 2,
    "uint8": 3,
    "int16": 4,
    "uint16": 5,
    "int32": 6,
    "uint32": 7,
    "int64": 8,
    "uint64": 9,
    "float": 10,
    "double": 11,
    "char": 13,
    "boolean": 15,
    "octet": 16,
    "string": 17,
    "ros_wstring": 18,
}


def field_type(member: Member) -> dict[str, object]:
    type_, type_id, capacity, string_capacity, nested = member.type, 0, 0, 0, ""
    if isinstance(type_, Array):
        capacity = type_.size
        type_, type_id = type_.element, ARRAY
    elif isinstance(type_, Sequence):
        capacity = type_.bound or 0
        type_, type_id = type_.element, BOUNDED_SEQUENCE if capacity else UNBOUNDED_SEQUENCE
    if isinstance(type_, Named):
        type_id, nested = type_id + NESTED, "/".join(type_.name)
    elif isinstance(type_, Text):
        string_capacity = type_.bound or 0
        type_id += TYPE_IDS[type_.kind] + (BOUNDED_TEXT if string_capacity else 0)
    elif isinstance(type_, Primitive):
        type_id += TYPE_IDS[type_.name]
    else:
        raise InputError(member.place, "ROS has no arrays or sequences of arrays or sequences")
    return {
        "type_id": type_id,
        "capacity": capacity,
        "string_capacity": string_capacity,
        "nested_type_name": nested,
    }


def describe(struct: Struct) -> dict[str, object]:
    return {
        "type_name": "/".join(struct.name),
        "fields": [{"name": member.name, "type": field_type(member)} for member in struct.members],
    }


def type_hash(struct: Struct, catalog: Catalog) -> str:
    used = [
        part for part in catalog.within(Named(struct.name)) if isinstance(part, Struct) and part is not struct
    ]
    used.sort(key=lambda part: "/".join(part.name))
    text = json.dumps(
        {
            "type_description": describe(struct),
            "referenced_type_descriptions": [describe(part) for part in used],
        }
    )
    return "RIHS01_" + hashlib.sha256(text.encode()).hexdigest()
