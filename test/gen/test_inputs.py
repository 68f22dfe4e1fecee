"""Which files are read, and that their spelling does not matter."""

import re
import subprocess
from pathlib import Path

import pytest

ROS_PACKAGE = Path("/usr/share/test_interface_files")
SAMPLES = {
    "a.idl": '#include "b.idl"\nmodule m {\n  // Größe, 長さ\n'
    "  struct A {\n    @key B id;\n    string s;\n  };\n};\n",
    "b.idl": "#ifndef B_IDL\n#define B_IDL\nstruct B { long x; };\n#endif\n",
    "pkg/msg/C.msg": '# Größe, 長さ\nint32 LIMIT=3\nstring name "x"\nfloat64[] values  # [m]\n',
    "pkg/srv/D.srv": "C question\n---\nbool answer true\n",
}
PUBLISHED_HASHES = {
    "String": "df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18",
    "Time": "b106235e25a4c5ed35098aa0a61a3ee9c9b18d197f398b0e4206cea9acf9c197",
    "CompressedImage": "15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a",
    "Imu": "7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b",
    "AddTwoInts_Request": "000c5fd92d6b2e1a05949348f584d6d652adea1e92d691792011ac2273508302",
    "AddTwoInts_Response": "de5c030d4af33cba2749310b249737b631594703f9300495f48bffb2b44dcc2f",
    "ParameterDescriptor": "52175dbfda6c51153101d33d2a9da05743f66f02d5ab2ca9ec4709b46b73d704",
    "NodeEntitiesInfo": "8ffef65ee2d088c63b1e8fcd31e800ba9fc8dbe0ee15ca60d1676de5218087a7",
}
# These two are from Jazzy's rosidl. Each covers the types that ROS derives from the interface.
SERVICE_HASH = "e118de6bf5eeb66a2491b5bda11202e7b68f198d6f67922cf30364858239c81a"
ACTION_HASH = "daeb44d740ded3ddd4e498917f5e7e926c54ae39be0f428b64156d97283e8af3"
SPELLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "indented": lambda text: re.sub(r"(?m)^(.*)$", r"  \1 ", text).encode(),
    "latin-1 comments": lambda text: text.encode("latin-1", "replace"),
    "odd breaks in comments": lambda text: text.replace("長", "\u2028int32 x\x85\x0c").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


def code_of(headers):
    return {
        name: [line for line in text.split("\n") if not re.match(r"\s*//|#ifndef|#define", line)]
        for name, text in headers.items()
    }


def hashes_in(headers):
    return dict(
        re.findall(r'type_name = ".*::(\w+)_";\n.*type_hash =\s*"RIHS01_(\w+)"', "".join(headers.values()))
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling_does_not_matter(project, spelling):
    project.write(SAMPLES)
    plain = project.generate("a.idl", "pkg", output="plain")
    assert sorted(plain) == ["a.hpp", "b.hpp", "pkg/msg/c.hpp", "pkg/srv/d.hpp"]
    assert "/// Größe, 長さ" in plain["a.hpp"] and "/// Größe, 長さ" in plain["pkg/msg/c.hpp"]
    project.write({name: SPELLINGS[spelling](text) for name, text in SAMPLES.items()})
    assert code_of(project.generate("a.idl", "pkg")) == code_of(plain)


def test_the_locale_does_not_matter(project, monkeypatch):
    project.write(SAMPLES)
    plain = project.generate("a.idl", "pkg", output="plain")
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert project.generate("a.idl", "pkg") == plain


def test_an_annotation_that_is_commented_out_has_no_effect(project):
    project.write({"a.idl": "//@mutable\nstruct A {\n  // @key long y;\n  //@optional\n  long x;\n};"})
    assert not re.search("mutable|Key|optional", project.generate("a.idl")["a.hpp"])


def test_a_comment_cannot_swallow_or_add_code(project):
    project.write(
        {"pkg/msg/A.msg": "int32 a  # one \\ \nint32 b  # two ??/\nint32 c  # \u202e\x1b[2J\x0bint d;\n"}
    )
    lines = project.generate("pkg")["pkg/msg/a.hpp"].split("\n")
    assert [line for line in lines if "///" in line] == [
        "  /// one",
        "  /// two",
        "  /// \ufffd\ufffd[2J int d;",
    ]


def test_brackets_stay_where_they_are_in_a_comment(project):
    comments = ["Speed [m/s] over ground", "The sum of x[i] and y"]
    project.write({"pkg/msg/A.msg": "".join(f"int32[] a{n}  # {text}\n" for n, text in enumerate(comments))})
    assert re.findall("/// (.*)", project.generate("pkg")["pkg/msg/a.hpp"]) == comments


def test_division_without_a_negative_integer_is_evaluated(project):
    project.write(
        {"a.idl": "const long A = (9 - 1) / 2; const long B = -(A / 2); const double C = 1.0 / -4.0;"}
    )
    assert re.findall(r" [ABC] = (.*);", project.generate("a.idl")["a.hpp"]) == ["4", "-2", "-0.25"]


def test_division_with_a_negative_integer_rounds_towards_zero(project):
    project.write({"a.idl": "const long A = -7 / 2; const long B = -7 % -4; const long C = 9 + 6 / (1 - 3);"})
    assert re.findall(r" [ABC] = (.*);", project.generate("a.idl")["a.hpp"]) == ["-3", "-3", "6"]


def test_a_keyword_is_a_name_where_it_cannot_be_the_keyword(project):
    project.write({"a.idl": "struct A { string map; long in, default[2]; map<long, long> bitset; };"})
    assert re.findall(r" (\w+){};", project.generate("a.idl")["a.hpp"]) == ["map", "in", "default_", "bitset"]


def test_a_folder_gives_all_its_idl_files_and_is_searched_for_includes(project):
    project.write(
        {
            "idl/a.idl": '#include "sub/b.idl"\nstruct A { B b; };',
            "idl/sub/b.idl": '#include "common/c.idl"\nstruct B { C c; };',
            "idl/common/c.idl": "struct C { long x; };",
            "idl/notes.txt": "",
        }
    )
    assert sorted(project.generate("idl", "--depfile", "deps")) == ["a.hpp", "common/c.hpp", "sub/b.hpp"]
    read = (project.folder / "deps").read_text().split(": ")[1].split()
    assert {Path(each).name for each in read if Path(each).is_dir()} == {"idl", "sub", "common"}


def test_includes_are_found_and_become_headers(project):
    project.write(
        {
            "app/a.idl": '#include <lib/b.idl>\n#include "../lib/b.idl"\n'
            '#if BIG\nmodule m {\n#include "part.idl"\n};\n#endif',
            "lib/b.idl": "struct B { long x; };",
            "app/part.idl": "struct Part { B x; };",
        }
    )
    headers = project.generate("app/a.idl", "-I", ".", "-D", "BIG=1", "--depfile", "deps")
    assert sorted(headers) == ["app/a.hpp", "lib/b.hpp"]
    assert '#include "../lib/b.hpp"' in headers["app/a.hpp"] and '"m::Part"' in headers["app/a.hpp"]
    read = (project.folder / "deps").read_text().split(": ")[1].split()
    assert {Path(each).name for each in read} >= {"a.idl", "part.idl", "b.idl", "declarations.py"}


def test_a_build_watches_every_folder_where_an_interface_could_appear(project):
    project.write({"ws/repo/pkg/msg/A.msg": "int32 a"})
    project.generate("ws", "--depfile", "deps")
    read = (project.folder / "deps").read_text().split(": ")[1].split()
    assert {Path(each).name for each in read if Path(each).is_dir()} == {"ws", "repo", "pkg", "msg"}


def test_the_default_extensibility_can_be_set(project):
    project.write({"a.idl": "struct A { long x; }; @final struct B { long x; }; struct C : B { long y; };"})
    assert "extensibility" not in project.generate("a.idl")["a.hpp"]
    header = project.generate("a.idl", "--extensibility", "mutable")["a.hpp"]
    assert re.findall(r'"(\w)";\n.*Extensibility::(\w+)', header) == [("A", "mutable_")]


@pytest.mark.parametrize(
    "form, spelled",
    [("xtypes", "std::u16string"), ("fastcdr1", "std::u32string"), ("fastcdr2", "FastCdr2WString<>")],
)
def test_the_form_of_wide_text_is_chosen_for_idl_alone(project, form, spelled):
    project.write({"a.idl": "struct A { wstring text; };", "pkg/msg/B.msg": "wstring text"})
    headers = project.generate("a.idl", "pkg", "--wstring", form)
    assert f"{spelled} text" in headers["a.hpp"] and "RosWString<> text" in headers["pkg/msg/b.hpp"]


def test_a_workspace_gives_its_packages_and_what_they_use(project):
    project.write(
        {
            "ws/src/repo/package.xml": "<package><name>robot_msgs</name></package>",
            "ws/src/repo/msg/GPSFix2D.msg": "units/Metres x",
            "ws/srv/notes.txt": "",
            "ws/build/COLCON_IGNORE": "",
            "ws/build/old/msg/Stale.msg": "int8 x",
            "share/units/msg/Metres.msg": "float64 value",
            "share/units/msg/Unused.msg": "float64 value",
        }
    )
    assert sorted(project.generate("ws", "-I", "share")) == [
        "robot_msgs/msg/gps_fix2_d.hpp",
        "units/msg/metres.hpp",
    ]


def test_type_hashes_equal_those_of_ros_2_jazzy(project):
    project.write(
        {
            "std_msgs/msg/String.msg": "string data",
            "std_msgs/msg/Header.msg": "builtin_interfaces/Time stamp\nstring frame_id",
            "builtin_interfaces/msg/Time.msg": "int32 sec\nuint32 nanosec",
            "sensor_msgs/msg/CompressedImage.msg": "std_msgs/Header header\nstring format\nuint8[] data",
            "sensor_msgs/msg/Imu.msg": "std_msgs/Header header\n"
            + "".join(
                f"geometry_msgs/{kind} {name}\nfloat64[9] {name}_covariance\n"
                for kind, name in [
                    ("Quaternion", "orientation"),
                    ("Vector3", "angular_velocity"),
                    ("Vector3", "linear_acceleration"),
                ]
            ),
            "geometry_msgs/msg/Quaternion.msg": "float64 x 0\nfloat64 y 0\nfloat64 z 0\nfloat64 w 1",
            "geometry_msgs/msg/Vector3.msg": "float64 x\nfloat64 y\nfloat64 z",
            "example_interfaces/srv/AddTwoInts.srv": "int64 a\nint64 b\n---\nint64 sum",
            "rcl_interfaces/msg/ParameterDescriptor.msg": "string name\nuint8 type\nstring description\n"
            "string additional_constraints\nbool read_only\nbool dynamic_typing\n"
            "FloatingPointRange[<=1] floating_point_range\nIntegerRange[<=1] integer_range",
            "rcl_interfaces/msg/FloatingPointRange.msg": "float64 from_value\nfloat64 to_value\nfloat64 step",
            "rcl_interfaces/msg/IntegerRange.msg": "int64 from_value\nint64 to_value\nuint64 step",
            "rmw_dds_common/msg/NodeEntitiesInfo.msg": "string<=256 node_namespace\nstring<=256 node_name\n"
            "Gid[] reader_gid_seq\nGid[] writer_gid_seq",
            "rmw_dds_common/msg/Gid.msg": "char[16] data",
        }
    )
    hashes = hashes_in(project.generate(".", "--max-string", "8", "--max-sequence", "8"))
    assert {name: hashes[name] for name in PUBLISHED_HASHES} == PUBLISHED_HASHES


def test_a_service_and_an_action_have_the_hashes_of_jazzy_without_other_packages(project):
    project.write({"example_interfaces/srv/AddTwoInts.srv": "int64 a\nint64 b\n---\nint64 sum"})
    headers = project.generate(ROS_PACKAGE / "action", ".", "--max-sequence", "8")
    both = "".join(headers.values())
    assert "BoundedSequence<std::int32_t, 8> sequence" in both
    assert re.search(r'AddTwoInts> {\n.*type_hash =\s*"RIHS01_(\w+)"', both)[1] == SERVICE_HASH
    assert hashes_in(headers)["Fibonacci"] == ACTION_HASH


def test_an_action_that_is_left_out_is_named(project):
    project.write({"pkg/msg/A.msg": "int32 a", "pkg/actions/B.action": "---\n---\n"})
    done = project.run("pkg")
    assert done.returncode == 0
    assert done.stderr.startswith("pkg/actions/B.action: warning: it is left out")


def test_a_ros_packages_idl_gives_the_types_of_its_interface_files(project):
    files = [
        "msg/Arrays.msg",
        "msg/BasicTypes.msg",
        "msg/Constants.msg",
        "msg/Defaults.msg",
        "msg/Strings.msg",
        "msg/WStrings.msg",
        "srv/Empty.srv",
        "action/Fibonacci.action",
    ]
    convert = (
        "import sys; from pathlib import Path; from rosidl_adapter import convert_to_idl\n"
        "for name in map(Path, sys.argv[2:]):\n"
        "    convert_to_idl(Path(sys.argv[1]), Path(sys.argv[1]).name, name, Path('converted'))"
    )
    subprocess.run(["/usr/bin/python3", "-c", convert, ROS_PACKAGE, *files], cwd=project.folder, check=True)
    project.write({"converted/package.xml": f"<package><name>{ROS_PACKAGE.name}</name></package>"})
    expected = project.generate(*(ROS_PACKAGE / name for name in files), output="expected")
    assert len(expected) == len(files)
    assert code_of(project.generate("converted")) == code_of(expected)
