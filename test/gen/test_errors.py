"""Bad input gets its place and cause, and leaves the output as it was."""

import subprocess
from pathlib import Path

import pytest

INCLUDE = Path(__file__).resolve().parents[2] / "include"
IDL = [
    ("struct A {\n  long x\n};", 3, "syntax error at '};'"),
    ("struct A {\n  long x;", 2, "the file ends within a definition"),
    ("struct A {\n  long\u00a0x; };", 2, r"syntax error at '\xc2\xa0x; };'"),
    ("\n/* open", 2, "unterminated comment"),
    ('\n#include "absent.idl"', 2, "cannot find absent.idl"),
    ("struct A { long a;\n  Absent x; };", 2, "'Absent' cannot be resolved"),
    ("struct A {\n  map<double, long> x; };", 2, "the key of a map must be"),
    ("struct A {\n  fixed<4, 2> x; };", 2, "'fixed' is not supported"),
    ("struct A {\n  any x; };", 2, "'any' is not supported"),
    ("\nbitset B { bitfield<40> x; bitfield<25> y; };", 2, "1 to 64 bits, not 65"),
    ("bitset B {\n  bitfield<9, octet> x; };", 2, "an integer of 9 bits or more"),
    ("interface I { void f(); };\nstruct A { I x; };", 2, "the interface 'I' is not a data type"),
    ("@mutable union U switch (long) {\n  case 1: @id(0) long x; };", 2, "the id of 'the discriminator'"),
    ("union U switch (long) { case 1: long x;\n  case 1: long y; };", 2, "given twice"),
    ("@mutable struct A { @id(1) long x;\n  @id(1) long y; };", 2, "'y' has the id of 'x'"),
    ("struct A {\n  @mutable long x; };", 2, "@mutable cannot be applied to this field"),
    ("struct B;\nstruct A { long x; }; struct A { long y; };", 2, "A is also defined at bad.idl:2"),
    ("\nstruct B; struct A { sequence<B> x; };", 2, "'B' is used but never defined"),
    ("struct A {\n  @min(1) @default(0) long x; };", 2, "the default of 'x' is outside its range"),
    ("struct A {\n  @non_serialized long x; };", 2, "@non_serialized is not supported"),
    ('struct A { long x; };\n#pragma DCPS_DATA_KEY "A x"', 2, "mark the field with @key"),
    ("struct A {\n  long x; //@Optional\n};", 2, "write //@optional as an annotation"),
    ("struct A {\n  long x; //@key //@ID 4\n};", 2, "write //@id as an annotation"),
    ("union U switch (long) { case 1: long x; };\nstruct A { @key U x; };", 2, "a union is not supported"),
    ("\nstruct A { @optional long x; };\nstruct B { @key A x; };", 2, "nothing can be optional"),
    ("struct A {\n  @key map<long, long> x; };", 2, "a map is not supported"),
    ("struct A; struct A {\n  @key sequence<A> x; };", 2, "a type that holds itself cannot"),
    ("struct A; struct A {\n  @optional A next; };", 2, "only through a sequence"),
    ("struct A; struct A {\n  @external A next; };", 2, "that is optional or in a union"),
    ("struct E {};\nstruct A { sequence<E> x; };", 2, "without fields"),
    ("struct A {\n  @default(256) octet x; };", 2, "256 is not a value of std::uint8_t"),
    ('struct A {\n  @default("abc") string<2> x; };', 2, "longer than the string's bound"),
    ("enum E { a }; enum F { b };\nstruct S { @default(b) E x; };", 2, "b is not a value of E"),
    ("@bit_bound(8) enum E { a,\n  @value(256) b };", 2, "256 does not fit 8 bits"),
    ("enum E { a,\n  @value(0) b };", 2, "'b' has the value of 'a'"),
    ("\nconst long H = 1 << 31;", 2, "2147483648 is not a value of std::int32_t"),
    ("\nconst unsigned long H = 0 - 1;", 2, "-1 is not a value of std::uint32_t"),
    ("const long N = 0;\nconst long H = 6 / N;", 2, "division by zero"),
    ("\nconst long long H = 1 << 64;", 2, "a shift must be by 0 to 63 bits"),
    ("\nconst double H = 1.5 | 1;", 2, "'|' needs integers"),
    ("struct A {\n  long x[2 - 3]; };", 2, "an array's size must be an integer from 1"),
    ("struct A { long x; };".encode("utf-16"), 1, "not UTF-8"),
]
ROS = [
    ("msg/A.msg", "# Comment\n\nint32\n", 3, "expected a type and a name"),
    ("msg/A.msg", "int32 a\nint32 Bad\n", 2, "invalid field name"),
    ("msg/A.msg", "int32 a\nint8 b 200\n", 2, "<= 127"),
    ("msg/A.msg", "int32 a\nfloat32 b 1e39\n", 2, "not a value of float"),
    ("msg/A.msg", "int32 a\nint32 a\n", 2, "also defined at pkg/msg/A.msg:1"),
    ("msg/A.msg", "int32 a\nother/Absent b\n", 2, "cannot find other/msg/Absent"),
    ("msg/A.msg", "int32 a\ntime b\n", 2, "use builtin_interfaces/Time"),
    ("msg/A.msg", "int32 a\nA b\n", 2, "only through a sequence"),
    ("msg/A.msg", "int32 a\n---\n", 2, "one too many"),
    ("msg/A.msg", "int32 a\n\x1b[2Jx b\n", 2, "invalid message name"),
    ("srv/A.srv", "int32 a\n---\nint32 a\nbool b maybe\n", 4, "must be either"),
    ("srv/A.srv", "int32 a", 1, "needs '---'"),
    ("action/A.action", "int32 a\n---\nint32 b", 3, "an action needs '---'"),
    ("action/A.action", "---\n---\nother/Absent b\n", 3, "cannot find other/msg/Absent"),
    ("msg/A.idl", "module pkg { module msg {\nstruct A { int32 ; }; }; };", 2, ""),
]


@pytest.mark.parametrize(
    "name, text, line, cause",
    [*(("bad.idl", *row) for row in IDL), *(("pkg/" + row[0], *row[1:]) for row in ROS)],
)
def test_bad_file(project, name, text, line, cause):
    project.write(
        {
            name: text,
            "pkg/package.xml": "<package/>",
            "pkg/msg/Good.msg": "int32 a",
            "out/pkg/msg/good.hpp": "earlier",
        }
    )
    done = project.run("pkg/msg/Good.msg", name)
    assert done.returncode == 1
    assert done.stderr.startswith(f"{name}:{line}: error: ")
    assert cause in done.stderr
    assert done.stderr[:-1].isprintable()
    assert [path.read_text() for path in (project.folder / "out").rglob("*") if path.is_file()] == ["earlier"]


def test_an_error_in_an_included_file_names_that_file(project):
    project.write({"a.idl": '\n\n\n#include "sub/b.idl"\n', "sub/b.idl": "// One\nstruct B { Absent x; };"})
    assert project.run("a.idl").stderr.startswith("sub/b.idl:2: error: ")


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["absent.idl"], 1, "absent.idl: error: there is no such file"),
        (["notes.txt"], 1, "expected an .idl, .msg, .srv or .action file"),
        (["Loose.msg"], 1, "put it in PACKAGE/msg/"),
        (["empty"], 1, "holds no IDL files and no ROS interfaces"),
        (["map.idl", "--fixed"], 1, "a map needs the heap"),
        (["one/a.idl", "two/a.idl"], 1, "would both become a.hpp"),
        (["one/a.idl", "again.idl"], 1, "again.idl:1: error: A is also defined at one/a.idl:1"),
        (["one/a.idl", "--fixed"], 1, "one/a.idl:1: error: this string has no bound"),
        (["one/a.idl", "--max", "A.y=3"], 2, "there is no field A.y"),
        (["one/a.idl", "--max-string", "0"], 2, "invalid capacity"),
        (["tree.idl", "--max-sequence", "3"], 1, "has no fixed size"),
        (["one/a.idl", "--depfile", "notes.txt/d"], 1, "notes.txt"),
    ],
)
def test_bad_arguments(project, arguments, status, message):
    project.write(
        {
            "notes.txt": "",
            "empty/notes.txt": "",
            "map.idl": "struct M { map<long, long, 2> x; };",
            "Loose.msg": "",
            "one/a.idl": "struct A { string x; };",
            "two/a.idl": "struct B { long x; };",
            "again.idl": "struct A { long y; };",
            "tree.idl": "struct T; struct T { sequence<T> more; };",
        }
    )
    done = project.run(*arguments)
    assert done.returncode == status
    assert message in done.stderr
    assert not [path for path in (project.folder / "out").rglob("*") if path.is_file()]


@pytest.mark.parametrize("arguments", ["", "(FLAT_DATA)", '(kind = a::b, text = "x", size = 1 + N)'])
def test_an_unknown_annotation_is_reported(project, arguments):
    project.write({"a.idl": f"struct A {{\n  @kye{arguments} long x; }};"})
    done = project.run("a.idl")
    assert (done.returncode, done.stderr) == (0, "a.idl:2: warning: Unrecognized annotation: @kye\n")


@pytest.mark.parametrize(
    "field, warns",
    [
        ("long x;\n//@key", True),
        ("long x\n; //@key", True),
        ("\nlong x; // @key", True),
        ("\nlong x; /*@Key*/", True),
        ("\nlong x; //@key", False),
        ("\n@key long x; // @key", False),
    ],
)
def test_a_comment_that_looks_like_a_key_but_makes_none_is_reported(project, field, warns):
    project.write({"a.idl": f"struct A {{ {field}\n}};"})
    done = project.run("a.idl")
    assert done.returncode == 0
    assert done.stderr.startswith("a.idl:2: warning: this comment makes no key") == warns
    assert ("Key<" in (project.folder / "out/a.hpp").read_text()) != warns


@pytest.mark.parametrize(
    "text, option",
    [
        ("typedef sequence<wstring> W; struct A {\n  W x; };", ["--wstring", "xtypes"]),
        ("union U switch (long) {\n  case 1: wchar x; };", ["--wstring", "xtypes"]),
        ("struct A {\n  long double x; };", ["--long-double", "xtypes"]),
        ("bitset B { bitfield<3> x; }; struct A {\n  B x; };", ["--bitset", "xtypes"]),
        ("\nstruct A { long x; };\n@appendable struct B { A x[2]; };", ["--extensibility", "final"]),
        (
            "\nunion U switch (long) { case 1: long x; };\n@final struct B { U x; };",
            ["--extensibility", "final"],
        ),
    ],
)
def test_an_option_whose_default_could_misread_samples_must_be_given(project, text, option):
    project.write({"a.idl": text})
    done = project.run("a.idl", output="guessed")
    assert done.returncode == 1 and not (project.folder / "guessed").exists()
    assert done.stderr.startswith("a.idl:2: error: ") and option[0] in done.stderr
    assert list(project.generate("a.idl", *option)) == ["a.hpp"]


def test_one_run_reports_every_error_and_none_that_only_follows_from_another(project):
    project.write(
        {
            "a.idl": """struct A { wstring text; };
                const long N = 1 / 0;
                struct B { long x[N]; Absent y; };
                struct C { long x y; long z; };
                struct D { @default(300) octet x; B b; C c; };
                typedef sequence<long Broken;
                struct E { Broken x; @key @optional long y; };""",
            "b.idl": "enum F { a, @value(0) b };",
        }
    )
    done = project.run("b.idl", "a.idl")
    places = [line.split(": error: ")[0] for line in done.stderr.splitlines() if "warning" not in line]
    assert places == [*(f"a.idl:{line}" for line in range(1, 8)), "b.idl:1"]
    assert done.returncode == 1 and not (project.folder / "out").exists()


@pytest.mark.parametrize(
    "text, warns",
    [
        ("struct A { @optional long x; };", True),
        ("@appendable struct B { long x; }; struct A { B x; };", True),
        ("@data_representation(XCDR2) struct A { long x; };", True),
        ("struct A { long x; };", False),
        ("@final struct A { @optional long x; };", False),
    ],
)
def test_unstated_extensibility_is_reported_where_it_decides_the_bytes(project, text, warns):
    project.write({"a.idl": text})
    done = project.run("a.idl")
    assert done.returncode == 0
    assert done.stderr.startswith("a.idl:1: warning: 'A' states no extensibility") == warns
    project.generate("a.idl", "--extensibility", "appendable")


@pytest.mark.parametrize(
    "text",
    [
        "struct A { @try_construct(TRIM) string<2> x; };",
        "union U switch (@default(2) long) { case 1: long x; };",
    ],
)
def test_an_annotation_that_changes_no_bytes_and_is_not_followed_is_reported(project, text):
    project.write({"a.idl": text})
    done = project.run("a.idl")
    assert done.returncode == 0
    assert done.stderr.startswith("a.idl:1: warning: @") and "has no effect" in done.stderr


@pytest.mark.parametrize("element, compiles", [("Part", True), ("Table", False)])
def test_a_written_type_cannot_have_the_array_key_that_the_generator_refuses(project, element, compiles):
    source = f"""
        #include "out/a.hpp"
        struct Whole {{ std::array<{element}, 2> parts; }};
        BOOST_DESCRIBE_STRUCT(Whole, (), (parts))
        template <> struct rtpskit::Topic<Whole> {{ using key = Key<&Whole::parts>; }};
        auto hash = rtpskit::instance_of(Whole{{}});"""
    idl = "struct Table { map<long, long> x; }; struct Part { @key long id; Table x; };"
    project.write({"a.idl": idl, "a.cpp": source})
    project.generate("a.idl")
    command = ["g++", "-std=c++20", "-fsyntax-only", f"-I{INCLUDE}", project.folder / "a.cpp"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode == 0) == compiles
    assert ("cannot be a map" in done.stderr) != compiles
