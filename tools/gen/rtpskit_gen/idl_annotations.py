"""The annotations before one declaration or member (IDL 4.2 §8, XTypes 1.3 §7.3.1.2)."""

from __future__ import annotations

import hashlib

from .idl_scopes import Scopes
from .idl_syntax import Node
from .idl_values import Evaluator
from .model import EXTENSIBILITIES, MAX_MEMBER_ID, Annotation, InputError, Name, Place, Type, Value
from .report import AlreadyReported, Report

AGGREGATES = ("struct", "union", "forward declaration")
TYPES = (*AGGREGATES, "enum", "bitmask", "bitset", "typedef")
VALUES = ("field", "case", "typedef")

# What each may stand before. To pass over a misplaced one would give another type than its author meant.
SUBJECTS = {
    **dict.fromkeys([*EXTENSIBILITIES, "extensibility"], TYPES),
    **dict.fromkeys(["autoid", "data_representation"], (*AGGREGATES, "module")),
    **dict.fromkeys(["id", "hashid", "must_understand"], ("field", "case", "discriminator")),
    **dict.fromkeys(["range", "min", "max"], VALUES),
    "default": (*VALUES, "discriminator"),
    "key": ("field", "discriminator"),
    "optional": ("field",),
    "non_serialized": ("field", "case"),
    "external": (*VALUES, "element"),
    "try_construct": (*VALUES, "element", "discriminator"),
    "value": ("enumerator",),
    "default_literal": ("enumerator",),
    "position": ("flag",),
    "bit_bound": ("enum", "bitmask"),
}
WITHOUT_EFFECT = """
    nested default_nested topic verbatim unit service oneway ami ignore_literal_names""".split()
# Older tools capitalize these, and to ignore one would change the type.
ANY_CASE = {"key", "id", "optional", "extensibility", "nested", "topic", "default", "value", *EXTENSIBILITIES}
REPRESENTATIONS: dict[str, Value] = {"XCDR1": 0b001, "XCDR": 0b001, "XML": 0b010, "XCDR2": 0b100}


def hashed_id(name: str) -> int:
    digest = hashlib.md5(name.encode(errors="surrogateescape"), usedforsecurity=False).digest()
    return int.from_bytes(digest[:4], "little") & MAX_MEMBER_ID


class Annotations:
    def __init__(self, nodes: list[Node], subject: str, scopes: Scopes, scope: Name, report: Report) -> None:
        self._scopes = scopes
        self._scope = scope
        self._applied: dict[str, Node] = {}
        for node in nodes:
            name = str(node.children[0][1:]).removeprefix("::")
            name = name.lower() if name.lower() in ANY_CASE else name
            place = scopes.syntax.place(node)
            if name in SUBJECTS and subject not in SUBJECTS[name]:
                report.add(InputError(place, f"@{name} cannot be applied to this {subject}"))
            elif name in SUBJECTS and name in self._applied:
                report.add(InputError(place, f"@{name} is given twice"))
            else:
                self._applied[name] = node
            if name not in SUBJECTS and name not in WITHOUT_EFFECT and not self._is_declared(name, place):
                report.warn(place, f"Unrecognized annotation: @{name}")

    def __contains__(self, name: str) -> bool:
        return name in self._applied

    def place(self, name: str) -> Place:
        return self._scopes.syntax.place(self._applied[name])

    def value(self, name: str, wanted: Type | None = None, parameter: str = "value") -> Value | None:
        """None if the annotation is absent, as for `integer` and `word`."""
        if name not in self:
            return None
        return Evaluator(self._scopes, self._scope, wanted).value(self._required(name, parameter))

    def integer(self, name: str, least: int, most: int) -> int | None:
        if name not in self:
            return None
        return Evaluator(self._scopes, self._scope).integer(self._required(name), f"@{name}", least, most)

    def flag(self, name: str) -> bool:
        if name not in self or not self._arguments(name):
            return name in self
        value = self.value(name)
        if value not in (True, False):
            raise InputError(self.place(name), f"@{name} takes TRUE or FALSE")
        return bool(value)

    def word(self, name: str, words: tuple[str, ...], default: str | None = None) -> str | None:
        """`default` is what the annotation means without an argument."""
        if name not in self:
            return None
        if default and not self._arguments(name):
            return default
        node = self._required(name)
        # Connext writes FINAL_EXTENSIBILITY, and has an older word for appendable.
        word = node.children[-1].lower().removesuffix("_extensibility") if node.data == "name" else ""
        word = word.replace("extensible", "appendable")
        if word not in words:
            raise InputError(self.place(name), f"@{name} takes {' or '.join(words).upper()}")
        return str(word)

    def extensibility(self) -> str | None:
        stated = {kind for kind in EXTENSIBILITIES if kind in self}
        stated |= {kind for kind in [self.word("extensibility", EXTENSIBILITIES)] if kind}
        if len(stated) > 1:
            place = self.place(next(kind for kind in EXTENSIBILITIES if kind in self))
            raise InputError(place, f"a type cannot be both {' and '.join(sorted(stated))}")
        return stated.pop() if stated else None

    def representation(self) -> str | None:
        """The one that is allowed, if it is only one."""
        name = "data_representation"
        if name not in self:
            return None
        evaluator = Evaluator(self._scopes, self._scope, words=REPRESENTATIONS)
        allowed = evaluator.integer(self._required(name, "allowed_kinds"), f"@{name}", 0, 0xFFFFFFFF)
        return {0b001: "xcdr1", 0b100: "xcdr2"}.get(allowed & 0b101)

    def hashes_ids(self, otherwise: bool) -> bool:
        kind = self.word("autoid", ("sequential", "hash"), "hash")
        return kind == "hash" if kind else otherwise

    def member_id(self, member: str) -> int | None:
        if "hashid" not in self:
            return self.integer("id", 0, MAX_MEMBER_ID)
        if "id" in self:
            raise InputError(self.place("id"), "a member cannot have both @id and @hashid")
        return hashed_id(str((self._arguments("hashid") and self.value("hashid")) or member))

    def for_model(self) -> list[Annotation]:
        """An argument that is no constant, such as a word of an unknown annotation, is kept as its words."""
        return [
            Annotation(name, {key: self._leniently(each) for key, each in self._arguments(name).items()})
            for name in self._applied
        ]

    def _leniently(self, node: Node) -> Value:
        try:
            return Evaluator(self._scopes, self._scope).value(node)
        except (InputError, AlreadyReported):
            parts = (each if isinstance(each, str) else self._leniently(each) for each in node.children)
            return "".join(map(str, parts))

    def _arguments(self, name: str) -> dict[str, Node]:
        arguments = (each.children for each in self._applied[name].children[1:])
        return {str(key or "value"): expression for key, expression in arguments}

    def _required(self, name: str, parameter: str = "value") -> Node:
        arguments = self._arguments(name)
        found = arguments.get(parameter) or (arguments.get("value") if name != "range" else None)
        if not found:
            raise InputError(self.place(name), f"@{name} lacks its argument '{parameter}'")
        return found

    def _is_declared(self, name: str, place: Place) -> bool:
        *modules, last = name.split("::")
        try:
            return bool(self._scopes.find_parts((*modules, "@" + last), self._scope, place))
        except (InputError, AlreadyReported):
            return False
