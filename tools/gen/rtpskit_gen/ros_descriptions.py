"""ROS 2's descriptions of types (REP 2016), and their hash, RIHS01: the SHA-256 of a description in JSON."""

from __future__ import annotations

import hashlib
import json
from typing import Mapping

from .model import Array, InputError, Member, Name, Named, Primitive, RosField, Sequence, Text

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

Descriptions = Mapping[Name, list[RosField]]


def describe(member: Member) -> RosField:
    type_, type_id, capacity, string_capacity, nested = member.type, 0, 0, 0, None
    if isinstance(type_, Array):
        capacity = type_.size
        type_, type_id = type_.element, ARRAY
    elif isinstance(type_, Sequence):
        capacity = type_.bound or 0
        type_, type_id = type_.element, BOUNDED_SEQUENCE if capacity else UNBOUNDED_SEQUENCE
    if isinstance(type_, Named):
        type_id, nested = type_id + NESTED, type_.name
    elif isinstance(type_, Text):
        string_capacity = type_.bound or 0
        type_id += TYPE_IDS[type_.kind] + (BOUNDED_TEXT if string_capacity else 0)
    elif isinstance(type_, Primitive):
        type_id += TYPE_IDS[type_.name]
    else:
        raise InputError(member.place, "ROS has no arrays or sequences of arrays or sequences")
    value = tuple(member.value) if isinstance(member.value, list) else member.value
    default = "" if value is None else str(value)
    return RosField(member.name, type_id, capacity, string_capacity, nested, default)


def referenced_by(name: Name, descriptions: Descriptions) -> set[Name]:
    """The types within it, at any depth."""
    found: set[Name] = set()
    pending = [name]
    while pending:
        new = {each.nested for each in descriptions[pending.pop()] if each.nested} - found
        found |= new
        pending += new
    return found


def type_hash(name: Name, descriptions: Descriptions) -> str:
    def without_defaults(each: Name) -> dict[str, object]:
        fields = [
            {
                "name": field.name,
                "type": {
                    "type_id": field.type_id,
                    "capacity": field.capacity,
                    "string_capacity": field.string_capacity,
                    "nested_type_name": "/".join(field.nested or ()),
                },
            }
            for field in descriptions[each]
        ]
        return {"type_name": "/".join(each), "fields": fields}

    used = sorted(referenced_by(name, descriptions) - {name}, key="/".join)
    text = json.dumps(
        {
            "type_description": without_defaults(name),
            "referenced_type_descriptions": [without_defaults(each) for each in used],
        }
    )
    return "RIHS01_" + hashlib.sha256(text.encode()).hexdigest()
