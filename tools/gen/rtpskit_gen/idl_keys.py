"""The older ways to name a key: `#pragma keylist`, and `//@key` after a field."""

from __future__ import annotations

from pathlib import Path

from .idl_scopes import Scopes
from .idl_source import Comments
from .idl_syntax import identifier
from .model import InputError, Name, Named, Place, Struct
from .report import AlreadyReported, Report

IN_COMMENTS = {"id", "optional", "extensibility", "final", "appendable", "mutable", "bitbound", "bit_bound"}


class Keylists:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._keys: dict[Name, set[str]] = {}

    def apply(self, pragma: str, scope: Name, place: Place) -> None:
        """A key such as `a.b` marks `a`, and `b` in the struct of `a`."""
        words = pragma.split("keylist", 1)[1].replace(",", " ").split()
        if not words:
            raise InputError(place, "#pragma keylist needs the name of a struct")
        parts = tuple(map(identifier, words[0].removeprefix("::").split("::")))
        name, found = self._scopes.find_parts(parts, scope, place)
        if not isinstance(found, Struct):
            raise InputError(place, f"'{words[0]}' is not a struct")
        keys: dict[Name, set[str]] = {}
        for path in words[1:]:
            owner = self._scopes.catalog.resolve(Named(name))
            for part in map(identifier, path.split(".")):
                members = owner.members if isinstance(owner, Struct) else []
                member = next((each for each in members if each.name == part), None)
                if part in self._scopes.syntax.skipped and not member:
                    raise AlreadyReported
                if not member or not isinstance(owner, Struct):
                    raise InputError(place, f"'{path}' is not one of the own fields of '{words[0]}'")
                member.key = True
                keys.setdefault(owner.name, set()).add(part)
                owner = self._scopes.catalog.resolve(member.type)
        for name, fields in keys.items():
            if self._keys.setdefault(name, fields) != fields:
                raise InputError(place, f"an earlier keylist gives '{name[-1]}' other keys")


def mark_commented_keys(struct: Struct, comments: dict[Path, Comments]) -> None:
    for last in {member.place: member for member in struct.members}.values():
        own = comments[last.place.file]
        last.key |= (last.place.line, "key") in own.annotations
        if last.key:
            own.like_keys.discard(last.place.line)


def check_comments(comments: dict[Path, Comments], report: Report) -> None:
    """Generators differ on such comments, and without its key a topic's instances become one."""
    for file, own in sorted(comments.items()):
        for line, name in own.annotations:
            if name in IN_COMMENTS:
                cause = f"write //@{name} as an annotation, before its subject"
                report.add(InputError(Place(file, line), cause))
        for line in sorted(own.like_keys):
            cause = "this comment makes no key; if it should, write @key before the field"
            report.warn(Place(file, line), cause)
