"""Cyclone DDS's IDL parser, and the parts of its syntax tree (idl/tree.h of 0.10) that are read."""

from __future__ import annotations

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint16, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import Any, Iterator

# Later versions, whose tree differs, have another number.
LIBRARY = "libcycloneddsidl.so.0"

MODULE, CONST, FORWARD, ENUMERATOR, DECLARATOR = (1 << bit for bit in (34, 33, 31, 28, 26))
TYPEDEF, BITMASK, STRUCT, UNION, ENUM, SEQUENCE, STRING = (1 << bit for bit in range(19, 12, -1))
TYPE_BITS = (1 << 20) - 1

PRIMITIVES: dict[int, tuple[str, Any]] = {
    0x402: ("char", ctypes.c_uint8),
    0x406: ("boolean", c_bool),
    0x409: ("octet", ctypes.c_uint8),
    0x501: ("float", ctypes.c_float),
    0x502: ("double", ctypes.c_double),
    **{
        0x600 | code << 1 | unsigned: (name, getattr(ctypes, "c_" + name))
        for code, bits in enumerate((16, 32, 64, 8, 16, 32, 64), start=1)
        for unsigned, name in enumerate((f"int{bits}", f"uint{bits}"))
    },
}


def record(**fields: Any) -> Any:
    return type("Record", (ctypes.Structure,), {"_fields_": list(fields.items())})


def annotatable(value: Any) -> Any:
    return record(annotation=c_void_p, value=value)


POSITION = record(source=c_void_p, file=c_void_p, line=c_uint32, column=c_uint32)
HEAD = record(
    first=POSITION,
    last=POSITION,
    mask=c_uint64,
    methods=c_void_p * 3,
    references=c_int,
    annotations=c_void_p,
    declaration=c_void_p,
    parent=c_void_p,
    previous=c_void_p,
    next=c_void_p,
)


def layout(**fields: Any) -> Any:
    return record(head=HEAD, **fields)


NODE = layout()
FLAG, NUMBER, POINTER = annotatable(c_bool), annotatable(c_uint32), annotatable(c_void_p)
MODULE_NODE = layout(name=c_void_p, definitions=c_void_p)
CONST_NODE = layout(name=c_void_p, type=c_void_p, value=c_void_p)
LITERAL_NODE = layout(value=ctypes.c_longdouble)
SEQUENCE_NODE = layout(type=c_void_p, bound=c_uint32)
STRING_NODE = layout(bound=c_uint32)
TYPEDEF_NODE = layout(type=c_void_p, declarators=c_void_p)
DECLARATOR_NODE = layout(name=c_void_p, sizes=c_void_p, id=NUMBER)
MEMBER_NODE = layout(
    type=c_void_p,
    declarators=c_void_p,
    key=FLAG,
    optional=FLAG,
    external=FLAG,
    must_understand=FLAG,
    try_construct=NUMBER,
)
STRUCT_NODE = layout(
    inherit=c_void_p,
    name=c_void_p,
    members=c_void_p,
    keylist=c_void_p,
    xcdr2=c_int,
    id=NUMBER,
    autoid=NUMBER,
    nested=FLAG,
    extensibility=NUMBER,
    representations=NUMBER,
)
UNION_NODE = layout(
    name=c_void_p,
    switch=c_void_p,
    cases=c_void_p,
    default=c_void_p,
    unused=c_uint64,
    xcdr2=c_int,
    nested=FLAG,
    extensibility=NUMBER,
    autoid=NUMBER,
    representations=NUMBER,
)
SWITCH_NODE = layout(type=c_void_p, key=FLAG)
CASE_NODE = layout(labels=c_void_p, type=c_void_p, declarator=c_void_p, external=FLAG, try_construct=NUMBER)
ENUM_NODE = layout(name=c_void_p, members=c_void_p, default=c_void_p, bit_bound=annotatable(c_uint16))
ENUMERATOR_NODE = layout(name=c_void_p, value=NUMBER)
BITMASK_NODE = layout(name=c_void_p, members=c_void_p, bit_bound=annotatable(c_uint16))
BIT_NODE = layout(name=c_void_p, position=annotatable(c_uint16))
LINK_NODE = layout(target=c_void_p)  # A struct's base, or a case's label.
APPLICATION_NODE = layout(annotation=c_void_p, parameters=c_void_p)
PARAMETER_NODE = layout(member=c_void_p, value=c_void_p)
ANNOTATION_MEMBER_NODE = layout(type=c_void_p, declarator=c_void_p)

CONFIG = record(
    flags=c_uint32, extensibility=c_int, nested=c_bool, muted=ctypes.POINTER(c_int), muted_count=c_size_t
)
STATE = record(
    keylists=c_bool,
    annotations=c_bool,
    config=CONFIG,
    files_and_scopes=c_void_p * 7,
    builtin_root=c_void_p,
    root=c_void_p,
)

# Case-sensitive names, extended data types, anonymous types and annotations.
DIALECT = 0b11110
# Advice against inheriting from appendable structs and gaps in enums, which an existing system cannot take.
MUTED_WARNINGS = (c_int * 2)(4, 5)


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(LIBRARY)
    loaded.idl_identifier.restype = c_char_p
    return loaded


def parse(text: str, default_extensibility: int) -> int | None:
    """The first definition, or None after an error, which goes to standard error. The tree is never freed."""
    state = ctypes.POINTER(STATE)()
    if library().idl_create_pstate(DIALECT, None, ctypes.byref(state)) != 0:
        raise MemoryError
    config = state.contents.config
    config.extensibility, config.muted, config.muted_count = default_extensibility, MUTED_WARNINGS, 2
    # It crashes on an unknown annotation unless the text has a name.
    if library().idl_parse_string(state, b'#line 1 "idl"\n' + text.encode(errors="surrogateescape")) != 0:
        return None
    return int(state.contents.root)


def mask(node: int) -> int:
    return int(NODE.from_address(node).head.mask)


def identifier(node: int) -> str:
    return str(library().idl_identifier(c_void_p(node)).decode())


def each(first: int | None) -> Iterator[int]:
    while first:
        yield first
        first = NODE.from_address(first).head.next


def literal(node: int) -> bool | int | float | str:
    address, kind = node + LITERAL_NODE.value.offset, mask(node) & TYPE_BITS
    if kind == STRING:
        return (c_char_p.from_address(address).value or b"").decode(errors="surrogateescape")
    name, c_type = PRIMITIVES.get(kind, ("a bitmask", c_uint64))
    value: bool | int | float = c_type.from_address(address).value
    return bytes([int(value)]).decode(errors="surrogateescape") if name == "char" else value


def applied_to(node: int) -> dict[str, int | None]:
    """Those applied to the node, each with its first parameter."""
    applied = map(APPLICATION_NODE.from_address, each(NODE.from_address(node).head.annotations))
    return {
        identifier(one.annotation): one.parameters and PARAMETER_NODE.from_address(one.parameters).value
        for one in applied
    }


def limits_of(node: int) -> dict[str, bool | int | float | str]:
    """The "min" and "max" that @range, @min and @max give the node."""
    limits = {}
    for applied in map(APPLICATION_NODE.from_address, each(NODE.from_address(node).head.annotations)):
        name = identifier(applied.annotation)
        for parameter in map(PARAMETER_NODE.from_address, each(applied.parameters)):
            if name in ("min", "max"):
                limits[name] = literal(parameter.value)
            elif name == "range":
                declarator = ANNOTATION_MEMBER_NODE.from_address(parameter.member).declarator
                limits[identifier(declarator)] = literal(parameter.value)
    return limits
