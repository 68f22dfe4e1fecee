"""Evaluates IDL's constant expressions (IDL 4.2 §7.4.1.4.3).

Integers are exact on the way, so only a result has to fit its type.
"""

from __future__ import annotations

import operator
import re
from typing import Any, Callable

from .idl_scopes import Enumerator, Scopes
from .idl_syntax import Node, identifier
from .model import Choice, Constant, Enum, InputError, Name, Place, Primitive, Type, Value

BOOLEANS = {"TRUE": True, "true": True, "FALSE": False, "false": False}
UNSIGNED_BITS = {"octet": 8, "uint8": 8, "uint16": 16, "uint32": 32, "uint64": 64}
ESCAPES = dict(zip(b"ntvbrfa\\?'\"", b"\n\t\v\b\r\f\a\\?'\""))
ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|(.))")
LARGEST = 1 << 128  # Far above any type's values. It keeps a chain of products from taking all memory.


def divide(a: Any, b: Any) -> Any:
    """Integers round towards zero, as in C."""
    if isinstance(a, float) or isinstance(b, float):
        return a / b
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
}
INTEGER_ONLY: dict[str, Callable[[Any, Any], Any]] = {
    "%": lambda a, b: a - b * divide(a, b),
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


class Evaluator:
    """`wanted` is the result's type, if that is known. `words` are names that an annotation brings along."""

    def __init__(
        self, scopes: Scopes, scope: Name, wanted: Type | None = None, words: dict[str, Value] | None = None
    ) -> None:
        self._scopes = scopes
        self._scope = scope
        self._wanted = scopes.catalog.resolve(wanted) if wanted else None
        self._words: dict[str, Value] = {**BOOLEANS, **(words or {})}

    def value(self, node: Node) -> Value:
        value = self._evaluate(node)
        if self._wanted == Primitive("char") and type(value) is int and 0 <= value <= 0xFF:
            # A number is no character in IDL, but fastddsgen passes it on to C++.
            return bytes([value]).decode(errors="surrogateescape")
        return self._number_of(value) if isinstance(self._wanted, Primitive) else value

    def integer(self, node: Node, what: str, least: int, most: int) -> int:
        value = self._number_of(self._evaluate(node))
        if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
            place = self._scopes.syntax.place(node)
            raise InputError(place, f"{what} must be an integer from {least} to {most}, not {value!r}")
        return value

    def _number_of(self, value: Value) -> Value:
        found = self._scopes.get((*value.enum, value.name)) if isinstance(value, Choice) else None
        return found.number if isinstance(found, Enumerator) else value

    def _evaluate(self, node: Node) -> Value:
        place = self._scopes.syntax.place(node)
        if node.data == "literal":
            return literal(node.children, place)
        if node.data == "name":
            return self._named(node, place)
        sign = str(node.children[-2])
        operands: list[Any] = [self._number_of(self._evaluate(each)) for each in node.children[::-2]][::-1]
        allowed = (int,) if sign == "~" or sign in INTEGER_ONLY else (int, float)
        if any(type(each) not in allowed for each in operands):
            raise InputError(place, f"'{sign}' needs {'numbers' if float in allowed else 'integers'}")
        if node.data == "binary":
            return binary(sign, operands[0], operands[1], place)
        number: float = operands[0]
        return self._complement(number) if sign == "~" else -number if sign == "-" else number

    def _complement(self, number: Any) -> int:
        bits = UNSIGNED_BITS.get(self._wanted.name) if isinstance(self._wanted, Primitive) else None
        if isinstance(self._wanted, Enum) and self._wanted.is_bitmask:
            bits = self._wanted.bit_bound
        return int(~number % (1 << bits) if bits else ~number)

    def _named(self, node: Node, place: Place) -> Value:
        word = "".join(node.children)
        if word in self._words:
            return self._words[word]
        own = None
        if isinstance(self._wanted, Enum):
            own = self._scopes.get((*self._wanted.name, identifier(word)))
        found = own or self._scopes.find(node, self._scope)[1]
        if not isinstance(found, (Constant, Enumerator)):
            raise InputError(place, f"'{word}' is not a constant")
        return found.value


def binary(sign: str, a: float, b: float, place: Place) -> Value:
    if sign in ("/", "%") and b == 0:
        raise InputError(place, "division by zero")
    if sign in ("<<", ">>") and not 0 <= b < 64:
        raise InputError(place, f"a shift must be by 0 to 63 bits, not {b}")
    result: float = {**ARITHMETIC, **INTEGER_ONLY}[sign](a, b)
    return within_reach(result, place)


def within_reach(number: float, place: Place) -> float:
    if abs(number) >= (LARGEST if isinstance(number, int) else float("inf")):
        raise InputError(place, "this number is too large")
    return number


def literal(tokens: list[str], place: Place) -> Value:
    """Several tokens are strings that join."""
    first = str(tokens[0])
    if first[-1] in "'\"":
        return "".join(unescape(token.removeprefix("L")[1:-1], place) for token in tokens)
    # C's suffixes are no IDL, but fastddsgen passes them on to C++.
    if digits := re.fullmatch(r"(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9]\d{0,99})[uU]?[lL]{0,2}", first):
        is_octal = re.fullmatch(r"0\d+", digits[1])
        return within_reach(int(digits[1], 8 if is_octal else 0), place)
    if digits := re.fullmatch(r"((?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)[fFlLdD]?", first):
        return within_reach(float(digits[1]), place)
    raise InputError(place, f"'{first[:40]}' is not a number")


def unescape(text: str, place: Place) -> str:
    """Octal and hexadecimal escapes are bytes, which may join into a character of UTF-8."""

    def replace(escape: re.Match[bytes]) -> bytes:
        octal, hexadecimal, unicode, other = escape.groups()
        if unicode:
            return chr(int(unicode, 16)).encode(errors="replace")
        byte = ESCAPES.get(other[0]) if other else int(octal, 8) if octal else int(hexadecimal, 16)
        if byte is None or byte > 0xFF:
            raise InputError(place, f"{escape[0].decode('ascii', 'replace')} is not an escape of IDL")
        return bytes([byte])

    return ESCAPE.sub(replace, text.encode(errors="surrogateescape")).decode(errors="surrogateescape")
