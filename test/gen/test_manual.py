"""docs/generator.md shows only what is tested, and its commands lead to a reader of Cyclone DDS's samples."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/generator.md").read_text()
# A network of its own, with loopback alone.
ISOLATED = ["unshare", "--user", "--map-root-user", "--net"]


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.mark.parametrize(
    "language, file",
    [
        ("idl", "examples/from_idl/weather.idl"),
        ("cpp", "examples/from_idl/reader.cpp"),
        ("meson", "test/packaging/gen_meson/meson.build"),
        ("cmake", "test/packaging/gen_cmake/CMakeLists.txt"),
    ],
)
def test_a_sample_is_from_a_tested_file(language, file):
    assert block(language) in (ROOT / file).read_text()


def test_from_idl_to_a_running_reader(tmp_path):
    if subprocess.run([*ISOLATED, "true"]).returncode != 0:
        pytest.skip("network namespaces cannot be made here")
    install, *build, reader = block("sh").splitlines()
    assert "apt-get install" in install and len(build) <= 3
    for folder in ("tools", "include", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    build += [
        "idlc examples/from_idl/weather.idl",
        f"cc -I. '{ROOT}/test/gen/weather_station.c' weather.c -lddsc -o station",
    ]
    subprocess.run(["sh", "-ec", "\n".join(build)], cwd=tmp_path, check=True)
    script = f"""
        ip link set lo up
        mkfifo lines
        env -u CYCLONEDDS_URI ./station & station=$!
        timeout 20 {reader} >lines & reader=$!
        head -n 1 lines
        kill $station $reader
    """
    done = subprocess.run([*ISOLATED, "sh", "-ec", script], cwd=tmp_path, stdout=subprocess.PIPE, text=True)
    assert done.stdout == "21.5 C, 0.25 mm\n"
