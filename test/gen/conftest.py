import subprocess
from pathlib import Path

import pytest

GENERATOR = Path(__file__).resolve().parents[2] / "tools/gen/rtpskit-gen"


class Project:
    """A user's folder."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, *arguments, output="out"):
        return subprocess.run(
            [GENERATOR, *arguments, "-o", output], cwd=self.folder, capture_output=True, text=True, timeout=60
        )

    def generate(self, *arguments, output="out"):
        """The headers' texts, by their names."""
        done = self.run(*arguments, output=output)
        assert (done.returncode, done.stderr) == (0, "")
        root = self.folder / output
        return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
