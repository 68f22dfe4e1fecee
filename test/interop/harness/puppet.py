"""A participant that announces what no vendor's library would let it.

As a program it takes its part as JSON, with names in hex, and plays it for
whoever greets it.
"""

import json
import socket
import struct
import sys
import time
from typing import Any

GROUP, GROUP_PORT = "239.255.0.1", 7400
SPDP, PUBLICATIONS, SUBSCRIPTIONS = 0x000100c2, 0x000003c2, 0x000004c2


def string(text: bytes) -> bytes:
    return struct.pack("<I", len(text) + 1) + text + b"\0"


def parameters(*pairs: tuple[int, bytes]) -> bytes:
    listed = b"\0\3\0\0"
    for pid, value in (*pairs, (1, b"")):
        value += bytes(-len(value) % 4)
        listed += struct.pack("<HH", pid, len(value)) + value
    return listed


def data(writer: int, number: int, payload: bytes) -> bytes:
    body = (struct.pack("<HH", 0, 16) + struct.pack(">II", 0, writer)
            + struct.pack("<II", 0, number) + payload)
    return struct.pack("<BBH", 0x15, 5, len(body)) + body


def heartbeat(writer: int, last: int, count: int) -> bytes:
    return (struct.pack("<BBH", 7, 3, 28) + struct.pack(">II", 0, writer)
            + struct.pack("<5I", 0, 1, 0, last, count))


class Puppet:
    def __init__(self, part: dict[str, Any]) -> None:
        self.part = part
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("", 0))
        self.port = self.socket.getsockname()[1]
        self.prefix = b"\x7f\x7fpuppet" + struct.pack(">I", self.port)
        self.vendor = bytes.fromhex(part.get("vendor", "7f7f"))
        self.count = 0

    def send(self, to: tuple[str, int], *submessages: bytes) -> None:
        self.socket.sendto(
            b"RTPS\2\3" + self.vendor + self.prefix + b"".join(submessages), to)

    def announcement(self) -> bytes:
        locator = (struct.pack("<II12x", 1, self.port)
                   + socket.inet_aton(self.part["address"]))
        return data(SPDP, 1, parameters(
            (0x50, self.prefix + b"\0\0\1\xc1"), (0x15, b"\2\3"),
            (0x16, self.vendor), (0x58, struct.pack("<I", 0x3f)),
            (0x62, string(bytes.fromhex(self.part["name"]))),
            (0x32, locator), (0x31, locator)))

    def endpoint(self, entity: int, wanted: dict[str, Any]) -> bytes:
        name = string(bytes.fromhex(wanted["name"]))
        return parameters(
            (0x5a, self.prefix + struct.pack(">I", entity)),
            (0x05, string(bytes.fromhex(wanted["topic"]))), (0x07, name),
            (0x29, struct.pack("<I", 1) + name),
            *((pid, bytes.fromhex(value)) for pid, value in wanted["qos"]))

    def answer(self, to: tuple[str, int], listener: bytes) -> None:
        """Each writer has no key, and sends the odd sequence numbers."""
        self.count += 1
        only_for = struct.pack("<BBH", 0x0e, 1, 12) + listener
        for sedp, kind, role in ((PUBLICATIONS, 3, "writers"),
                                 (SUBSCRIPTIONS, 4, "readers")):
            endpoints = self.part[role]
            self.send(to, only_for,
                      heartbeat(sedp, len(endpoints), self.count))
            for number, wanted in enumerate(endpoints, 1):
                entity = number << 8 | kind
                self.send(to, only_for,
                          data(sedp, number, self.endpoint(entity, wanted)))
                if role == "writers":
                    self.send(to, only_for, data(
                        entity, 2 * self.count - 1, b"\0\1\0\0ping"))

    def play(self) -> None:
        self.socket.setblocking(False)
        listeners: dict[tuple[str, int], bytes] = {}
        print("ready", flush=True)
        while True:
            self.send((GROUP, GROUP_PORT), self.announcement())
            for address, prefix in listeners.items():
                self.answer(address, prefix)
            try:
                while True:
                    message, address = self.socket.recvfrom(65536)
                    listeners[address] = message[8:20]
            except BlockingIOError:
                time.sleep(0.1)


if __name__ == "__main__":
    Puppet(json.loads(sys.argv[1])).play()
