"""`--json`. test/interop/test_spy_idl_types.py has the spy read it."""

import json
import subprocess

import pytest
from conftest import GENERATOR

UINT16, UINT32, UINT64 = {"kind": 0x06}, {"kind": 0x07}, {"kind": 0x08}


def run(project, idl, *options):
    project.write({"a.idl": idl})
    command = [GENERATOR, "a.idl", "--json", *options]
    return subprocess.run(command, cwd=project.folder, capture_output=True, text=True, timeout=60)


def test_a_vendor_s_own_form_is_given_as_the_integers_that_it_sends(project):
    idl = "bitset B { bitfield<2>; bitfield<9> f; }; struct S { wstring<5> a; wchar b; long double c; };"
    done = run(project, idl, "--wstring=fastcdr1", "--long-double=x87", "--bitset=unpacked")
    types = json.loads(done.stdout)["types"]
    assert [member["type"] for member in types["S"]["members"]] == [
        {"kind": 0x60, "bound": 5, "element": UINT32},
        UINT32,
        {"kind": 0x61, "dimensions": [2], "element": UINT64},
    ]
    assert types["B"] == {"kind": 0x51, "members": [{"name": "f", "type": UINT16}]}


@pytest.mark.parametrize(
    "idl, options, status, cause",
    [
        ("struct S {\n wchar a; };", [], 1, "a.idl:2: error: systems differ on wide text"),
        ("union U switch (int64) {\n case 1 << 31: char a; };", [], 1, "a.idl:2: error: a label of 'a'"),
        ("struct S { char a; };", ["--fixed"], 2, "--json: not allowed"),
        ("struct S { char a; };", ["-o", "out"], 2, "not allowed with argument --json"),
    ],
)
def test_nothing_is_printed_after_an_error(project, idl, options, status, cause):
    done = run(project, idl, *options)
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr
