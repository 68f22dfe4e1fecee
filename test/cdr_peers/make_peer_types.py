"""Usage: make_peer_types.py cyclone|fastdds PEER.idl BRIDGE.inc LIST.hpp ROS_PACKAGE IDL...

Writes one IDL file for a peer's own generator, and C++ that fills its types from ours by field name.
The ROS package's IDL is what ROS's own converter makes of it, less what the peers' generators cannot take.
"""

import re
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/gen"))

from rosidl_adapter import convert_to_idl  # noqa: E402
from rtpskit_gen import model, order  # noqa: E402
from rtpskit_gen.inputs import Inputs  # noqa: E402


def ros_idl(package, file, peer):
    with tempfile.TemporaryDirectory() as folder:
        text = convert_to_idl(package, package.name, file.relative_to(package), Path(folder)).read_text(
            "latin-1"
        )
    text = re.sub(r'#include.*|@\w+ \((?:"(?:\\.|[^"\\])*"|[^")])*\)', "", text)
    text = re.sub(r"module \w+_Constants \{.*?\n    \};", "", text, flags=re.DOTALL)
    for type_, name, size in reversed(re.findall(r"typedef (\S+) (\w+)(\[\d+\])?;", text)):
        text = re.sub(rf"typedef \S+ {name}(\[\d+\])?;", "", text)
        text = re.sub(rf"\b{name} (\w+)", rf"{type_} \1{size}", text)
    text = re.sub(r"::msg::(\w+)", r"::msg::dds_::\1_", text)
    text = re.sub(r"struct (\w+) (\{.*?\};)", r"module dds_ { struct \1_ \2 };", text, flags=re.DOTALL)
    if peer == "cyclone":
        # idlc 0.10 has no wstring. These are the bytes that ROS's layer on Cyclone DDS writes for one.
        return re.sub(r"\bwstring\b", "sequence<uint32> ", text)
    # The code of fastddsgen 2.3 never reads an array of strings. A struct of one string has the same bytes.
    return re.sub(r"\b(w?)string (\w+\[)", r"boxed::\1text \2", text)


def copy_struct(struct, theirs, peer):
    fields = [f"copy(from.{one.name}, to.{one.name}{'()' * (peer == 'fastdds')});" for one in struct.members]
    if struct.base:
        base = "to.parent" if peer == "cyclone" else f"static_cast<::peer::{'::'.join(struct.base)}&>(to)"
        fields.append(f"copy(static_cast<const ::{'::'.join(struct.base)}&>(from), {base});")
    ours = "::" + "::".join(struct.name)
    if peer == "cyclone":
        return fields, [
            f"static const dds_topic_descriptor_t& descriptor(const {ours}&) {{ return {theirs}_desc; }}",
            f"static {theirs} counterpart(const {ours}&) {{ return {{}}; }}",
        ]
    return fields, [f"static {theirs}PubSubType support(const {ours}&) {{ return {{}}; }}"]


def copy_union(union, peer):
    if peer == "cyclone":
        cases = [
            f'if (const auto* one = from.get<"{case.name}">()) copy(*one, to._u.{case.name});'
            for case in union.members
        ]
        return [*cases, "copy(from.discriminator(), to._d);"]
    cases = [
        f'if (const auto* one = from.get<"{case.name}">()) {{ to.{case.name}({{}}); '
        f"copy(*one, to.{case.name}()); }}"
        for case in union.members
    ]
    return [*cases, "copy(from.discriminator(), to._d());"]


def bridge(declaration, peer, is_ros):
    theirs = declaration.type_name if is_ros else "peer::" + declaration.type_name
    theirs = theirs.replace("::", "_") if peer == "cyclone" else "::" + theirs
    if isinstance(declaration, model.Struct):
        body, more = copy_struct(declaration, theirs, peer)
    else:
        body, more = copy_union(declaration, peer), []
    return [
        f"static void copy(const ::{'::'.join(declaration.name)}& from, {theirs}& to) {{",
        *body,
        "}",
        *more,
    ]


def main(peer, idl_file, bridge_file, list_file, package, *files):
    inputs = Inputs([], [], "final")
    # The package's action has a field called `sequence`, which the peers' generators take for the keyword.
    catalog = inputs.read([Path(package, "msg"), Path(package, "srv"), *map(Path, files)])
    texts = ["module boxed { struct text { string boxed_value; }; struct wtext { wstring boxed_value; }; };"]
    texts *= peer == "fastdds"
    for unit in order.of_units(inputs.units, catalog):
        if unit.source.suffix == ".idl":
            texts.append(f"module peer {{\n{re.sub('#include.*', '', unit.source.read_text())}}};")
        else:
            texts.append(ros_idl(Path(package), unit.source, peer))
    Path(idl_file).write_text("\n".join(texts) + "\n")

    aggregates = [each for each in catalog.declarations.values() if isinstance(each, model.Aggregate)]
    bridges = (bridge(each, peer, each.name in catalog.ros_descriptions) for each in aggregates)
    Path(bridge_file).write_text("".join(line + "\n" for lines in bridges for line in lines))

    structs = ["::" + "::".join(each.name) for each in aggregates if isinstance(each, model.Struct)]
    lines = [
        f"#include <{peer}_ours.hpp>",
        f'#include "{Path(__file__).resolve().parents[1]}/fuzz/random_sample.hpp"',
        f"using GeneratedTypes = boost::mp11::mp_list<{', '.join(structs)}>;",
    ]
    for mask in catalog.declarations.values():
        if isinstance(mask, model.Enum) and mask.is_bitmask:
            lines.append(
                f"template <> inline constexpr std::uint64_t fuzz::flags_of<{'::'.join(mask.name)}> = "
                f"{sum(flag.value for flag in mask.members)};"
            )
    Path(list_file).write_text("\n".join(lines) + "\n")


main(*sys.argv[1:])
