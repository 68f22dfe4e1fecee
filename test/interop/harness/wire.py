"""Just enough of RTPS to tell which submessage went where. The dissector's
fields cannot, once a datagram holds several."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address

HEARTBEAT = 0x07
GAP = 0x08
DATA = 0x15
DATA_FRAG = 0x16

# Where the writer's id is, which the first sequence number follows.
WRITER_AT = {HEARTBEAT: 8, GAP: 8, DATA: 12, DATA_FRAG: 12}


@dataclass(frozen=True)
class Submessage:
    kind: int
    flags: int
    is_builtin: bool
    is_multicast: bool
    number: int


def submessages(destination: str, message: bytes) -> Iterator[Submessage]:
    """Those that writers send."""
    at = 20
    while at + 4 <= len(message):
        kind, flags = message[at:at + 2]
        order = "<" if flags & 1 else ">"
        if kind in WRITER_AT:
            entity_kind, low = struct.unpack_from(
                order + "3xB4xI", message, at + WRITER_AT[kind])
            yield Submessage(kind, flags, entity_kind >= 0x40,
                             ip_address(destination).is_multicast, low)
        length, = struct.unpack_from(order + "H", message, at + 2)
        at += 4 + length


def of_users(sent: list[Submessage], kind: int) -> list[Submessage]:
    return [one for one in sent if one.kind == kind and not one.is_builtin]
