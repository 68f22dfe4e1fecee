"""Little-endian XCDR1 for the structs of ros2/ros.idl, between bytes and dictionaries."""

import re
import struct
from pathlib import Path
from typing import Any

IDL = Path(__file__).parents[1] / "ros2/ros.idl"
ENCAPSULATION = b"\0\1\0\0"
FORMATS = {"boolean": "?", "octet": "B", "long": "i", "unsigned long": "I", "long long": "q",
           "unsigned long long": "Q", "double": "d", "octet[16]": "16s"}


def _element_of(kind: str) -> str | None:
    return kind[len("sequence<"):-1] if kind.startswith("sequence<") else None


def _padding(offset: int, layout: str) -> int:
    return -offset % struct.calcsize(layout[-1])


class Codec:
    def __init__(self, is_cyclone: bool) -> None:
        text = IDL.read_text()
        header = re.search(r"#define HEADER(.+)", text)[1] if is_cyclone else ""
        self._structs = {
            name: {field: kind + size for kind, field, size in
                   re.findall(r"\s*([^;]+) (\w+)(\[\d+\])?;", body.replace("HEADER", header))}
            for name, body in re.findall(r"struct (\w+) \{(.*?)\}", text, re.DOTALL)}

    def encode(self, name: str, fields: dict[str, Any]) -> bytes:
        """A field that is left out is zero or empty."""
        out = bytearray()

        def write(kind: str, value: Any) -> None:
            if layout := FORMATS.get(kind):
                out.extend(bytes(_padding(len(out), layout)))
                zero = bytes(struct.calcsize(layout))
                out.extend(zero if value is None else struct.pack(f"<{layout}", value))
            elif kind == "string":
                write("sequence<octet>", (value or "").encode() + b"\0")
            elif element := _element_of(kind):
                write("unsigned long", len(value or []))
                for each in value or []:
                    write(element, each)
            else:
                assert set(value or {}) <= set(self._structs[kind]), f"{value} is no {kind}"
                for field, inner in self._structs[kind].items():
                    write(inner, (value or {}).get(field))
        write(name, fields)
        return ENCAPSULATION + out

    def decode(self, name: str, payload: bytes) -> dict[str, Any]:
        assert payload[:2] == ENCAPSULATION[:2]
        body = payload[len(ENCAPSULATION):]
        offset = 0

        def read(kind: str) -> Any:
            nonlocal offset
            if layout := FORMATS.get(kind):
                offset += _padding(offset, layout) + struct.calcsize(layout)
                return struct.unpack_from(f"<{layout}", body, offset - struct.calcsize(layout))[0]
            if kind == "string":
                return bytes(read("sequence<octet>"))[:-1].decode()
            if element := _element_of(kind):
                return [read(element) for _ in range(read("unsigned long"))]
            return {field: read(inner) for field, inner in self._structs[kind].items()}
        fields = read(name)
        assert len(body) - offset < 4, f"more than padding follows a {name}"
        return fields
