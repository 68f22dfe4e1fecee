"""What `rtpskit::Topic` says of a ROS message, service or action: its type hashes and descriptions."""

from __future__ import annotations

from . import names
from .model import Catalog, Declaration, Name, RosField, Service, Struct, dds_name
from .ros_descriptions import referenced_by, type_hash
from .ros_implicit import part_of
from .spelling import quote


def members(declaration: Declaration, catalog: Catalog) -> list[str]:
    name = declaration.name
    if isinstance(declaration, Struct) and name in catalog.ros_descriptions:
        return indented(hash_of(name, catalog) + description_of(name, catalog))
    if not isinstance(declaration, Service):
        return []
    if name[1] == "srv":
        return indented(hash_of(name, catalog))
    return indented(
        name_of(name)
        + hash_of(name, catalog)
        + implicit_service(name, "SendGoal", catalog)
        + implicit_service(name, "GetResult", catalog)
        + implicit_message(name, "FeedbackMessage", catalog)
    )


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def name_of(name: Name) -> list[str]:
    return [f'static constexpr auto type_name = "{dds_name(name)}";']


def hash_of(name: Name, catalog: Catalog) -> list[str]:
    return ["static constexpr auto type_hash =", f'    "{type_hash(name, catalog.ros_descriptions)}";']


def implicit_message(owner: Name, part: str, catalog: Catalog) -> list[str]:
    name = part_of(owner, part)
    lines = name_of(name) + hash_of(name, catalog) + description_of(name, catalog, is_implicit=True)
    return [f"struct {part} {{", *indented(lines), "};"]


def implicit_service(owner: Name, part: str, catalog: Catalog) -> list[str]:
    name = part_of(owner, part)
    lines = implicit_message(name, "Request", catalog) + implicit_message(name, "Response", catalog)
    return [f"struct {part} {{", *indented(lines + hash_of(name, catalog)), "};"]


def description_of(name: Name, catalog: Catalog, is_implicit: bool = False) -> list[str]:
    """Nothing where a type holds itself, which ROS cannot build and so cannot decode."""
    descriptions = catalog.ros_descriptions
    if any(each in referenced_by(each, descriptions) for each in referenced_by(name, descriptions)):
        return []
    fields = descriptions[name]
    return [
        f"static constexpr std::array<ros2::FieldDescription, {len(fields)}> ros_fields{{{{",
        *(f"    {{{initializers(each, is_implicit)}}}," for each in fields),
        "}};",
        "static constexpr ros2::IndividualTypeDescription ros_description{",
        f'    "{"/".join(name)}", ros_fields}};',
    ]


def initializers(field: RosField, is_implicit: bool) -> str:
    nested = "nullptr"
    if field.nested and is_implicit and field.nested[1] == "msg":
        # The library describes the time and the goal's id, since their headers may not be generated.
        nested = f"&ros2::detail::standard::{field.nested[-1]}::ros_description"
    elif field.nested:
        nested = f"&Topic<{names.qualified(field.nested)}>::ros_description"
    numbers = map(str, (field.type_id, field.capacity, field.string_capacity))
    values = [f'"{field.name}"', *numbers, nested, quote(field.default, 8, '"')]
    while values[-1] in ("0", "nullptr", '""'):
        values.pop()
    return ", ".join(values)
