"""One ROS interface file to the model, through rosidl's parsers."""

from __future__ import annotations

import contextlib
import io
import re
from pathlib import Path
from typing import Any

from rosidl_adapter import parser as adapter  # type: ignore[import]

from .model import (
    ROS_PARTS,
    Array,
    InputError,
    Member,
    Name,
    Named,
    Place,
    Primitive,
    Sequence,
    Struct,
    Text,
    Type,
    Value,
    dds_name,
    read_text,
)
from .ros_implicit import part_of

PRIMITIVES = {"bool": "boolean", "byte": "octet", "char": "uint8", "float32": "float", "float64": "double"}
PLACEHOLDER = "structure_needs_at_least_one_member"
MISSING_SEPARATOR = {
    "srv": "a service needs '---' between its request and its response",
    "action": "an action needs '---' after its goal and after its result",
}


def read(file: Path, name: Name) -> list[Struct]:
    """A message, or those of a service or an action."""
    if not adapter.is_valid_package_name(name[0]):
        raise InputError(Place(file), f"'{name[0]}' is not a valid name for a ROS package")
    if not adapter.is_valid_message_name(name[2]):
        raise InputError(Place(file), f"'{name[2]}' is not a valid name for a ROS type, such as LaserScan")
    text = read_text(file)
    if "\0" in text:
        raise InputError(Place(file, 1), "this is not UTF-8 text")
    parts = [name] if name[1] == "msg" else [part_of(name, part) for part in ROS_PARTS[name[1]]]
    structs = [Struct(part, Place(file, 1), [], [], dds_name(part)) for part in parts]
    if file.suffix == ".idl":
        read_idl(file, text, structs)
    else:
        for struct, lines in zip(structs, sections(file, text, name[1], len(structs))):
            read_section(struct, lines)
    for struct in structs:
        struct.members = struct.members or [Member(PLACEHOLDER, struct.place, Primitive("uint8"))]
    return structs


def sections(file: Path, text: str, kind: str, count: int) -> list[dict[Place, str]]:
    found: list[dict[Place, str]] = [{}]
    for number, raw in enumerate(text.split("\n"), start=1):
        # rosidl would end a comment at any of Unicode's line breaks, and takes no indented field.
        line = " ".join(raw.splitlines()).rstrip()
        if line.strip() != "---":
            found[-1][Place(file, number)] = line if line.lstrip().startswith("#") else line.lstrip()
        elif len(found) == count:
            raise InputError(Place(file, number), "this '---' is one too many")
        else:
            found.append({})
    if len(found) < count:
        raise InputError(Place(file, number), MISSING_SEPARATOR[kind])
    return found


def parse(struct: Struct, place: Place, text: str) -> Any:
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return adapter.parse_message_string(struct.name[0], struct.name[2], text)
    except adapter.InvalidFieldDefinition as error:
        raise InputError(place, f"expected a type and a name, not '{error}'") from None
    except Exception as error:  # It raises many kinds, built-in ones too.
        raise InputError(place, str(error)) from None


def read_section(struct: Struct, lines: dict[Place, str]) -> None:
    # Its errors name no line, so each is first parsed alone.
    places: dict[str, Place] = {}
    for place, line in lines.items():
        alone = parse(struct, place, line)
        for one in alone.fields + alone.constants:
            if places.setdefault(one.name, place) != place:
                raise InputError(place, f"'{one.name}' is also defined at {places[one.name]}")
    # The parser would take what is in brackets out of a comment, as a unit. No file holds a NUL.
    text = re.sub("#.*", lambda comment: comment[0].replace("[", "\0"), "\n".join(lines.values()))
    message = parse(struct, struct.place, text)
    struct.comment = comment_of(message)
    for members, parsed in ((struct.members, message.fields), (struct.constants, message.constants)):
        for one in parsed:
            place = places[one.name]
            type_ = type_of(adapter.Type(one.type) if members is struct.constants else one.type, place)
            value = one.value if members is struct.constants else one.default_value
            members.append(Member(one.name, place, type_, unescape(value, place), comment_of(one)))


def unescape(value: Value | None, place: Place) -> Value | None:
    """As in ROS, a backslash starts an escape in a string, but not in a list of them."""
    if not isinstance(value, str):
        return value
    try:
        return value.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except UnicodeDecodeError as error:
        raise InputError(place, f"bad escape in the string: {error.reason}") from None


def comment_of(parsed: Any) -> list[str]:
    return [line.replace("\0", "[") for line in parsed.annotations.get("comment", [])]


def type_of(parsed: Any, place: Place) -> Type:
    element: Type
    if parsed.pkg_name:
        element = Named((parsed.pkg_name, "msg", parsed.type))
    elif parsed.type in ("string", "wstring"):
        element = Text(parsed.type.replace("w", "ros_w"), parsed.string_upper_bound)
    elif parsed.type in ("time", "duration"):
        raise InputError(place, f"'{parsed.type}' is ROS 1's; use builtin_interfaces/{parsed.type.title()}")
    else:
        element = Primitive(PRIMITIVES.get(parsed.type, parsed.type))
    if parsed.is_fixed_size_array():
        return Array(element, parsed.array_size)
    return Sequence(element, parsed.array_size) if parsed.is_array else element


def read_idl(file: Path, text: str, structs: list[Struct]) -> None:
    # Here, because loading its grammar takes a while.
    from rosidl_parser import definition, parser  # type: ignore[import]

    try:
        with contextlib.redirect_stderr(io.StringIO()):
            content = parser.parse_idl_string(text)
    except Exception as error:  # It raises many kinds, assertions too.
        cause = str(error).strip().partition("\n")[0] or "this is not an interface that ROS accepts"
        raise InputError(Place(file, max(getattr(error, "line", 1), 1)), cause) from None
    messages = content.get_elements_of_type(definition.Message)
    for service in content.get_elements_of_type(definition.Service):
        messages += [service.request_message, service.response_message]
    for action in content.get_elements_of_type(definition.Action):
        messages += [action.goal, action.result, action.feedback]
    if [tuple(one.structure.namespaced_type.namespaced_name()) for one in messages] != [
        s.name for s in structs
    ]:
        raise InputError(Place(file, 1), f"expected {' and '.join('::'.join(s.name) for s in structs)} alone")
    for struct, message in zip(structs, messages):
        struct.comment = message.structure.get_comment_lines()
        struct.members = [idl_member(one, struct, text) for one in message.structure.members]
        struct.constants = [idl_member(one, struct, text) for one in message.constants]


def idl_member(parsed: Any, struct: Struct, text: str) -> Member:
    # The parser keeps no positions.
    found = re.search(rf"\b{parsed.name}\s*[;=\[]", text)
    place = Place(struct.place.file, text.count("\n", 0, found.start() if found else 0) + 1)
    has_default = parsed.has_annotation("default")
    value = parsed.get_annotation_value("default")["value"] if has_default else getattr(parsed, "value", None)
    if parsed.has_annotation("optional"):
        raise InputError(place, "@optional is not supported in a ROS interface")
    return Member(
        parsed.name,
        place,
        idl_type(parsed.type, struct.name, place),
        value,
        parsed.get_comment_lines(),
        key=parsed.has_annotation("key"),
    )


def idl_type(parsed: Any, owner: Name, place: Place) -> Type:
    kind = type(parsed).__name__
    bound = int(parsed.maximum_size) if hasattr(parsed, "maximum_size") else None
    if kind == "Array":
        return Array(idl_type(parsed.value_type, owner, place), parsed.size)
    if kind.endswith("Sequence"):
        return Sequence(idl_type(parsed.value_type, owner, place), bound)
    if kind.endswith("String"):
        return Text("ros_wstring" if kind.endswith("WString") else "string", bound)
    if kind != "BasicType":
        return Named((*getattr(parsed, "namespaces", (owner[0], "msg")), parsed.name))
    if parsed.typename in ("long double", "wchar"):
        raise InputError(place, f"'{parsed.typename}' is not supported in a ROS interface")
    return Primitive(parsed.typename)
