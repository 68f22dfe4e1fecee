"""Each source here must fail to compile, with the text that its first line gives as `// expect: TEXT`.

A second line `// at most: N lines` bounds the message. Only lines that begin with a position, or with the
bullet of g++ 16's nested notes, count, for both: source excerpts could hold the text by accident, and lists
of includes say nothing.

The one argument is the build folder, whose compiler and flags are used.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

PREFIX = "// expect: "
BOUND = re.compile(r"// at most: (\d+) lines")
DIAGNOSTIC = re.compile(r"^\S.*?:\d+:\d+: .*|^ +[•*] .*", re.MULTILINE)


def compiler(build: Path) -> list[str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    words = shlex.split(next(e["command"] for e in entries if e["file"].endswith("test/unit/main.cpp")))
    # From -MD on, the command names its own files. Without -w a warning could pass for the refusal.
    return words[: words.index("-MD")] + ["-fsyntax-only", "-w", "-fdiagnostics-color=never"]


def problem(source: Path, command: list[str], build: Path) -> str | None:
    first_line, second_line, *_ = source.read_text().split("\n")
    expected = first_line.removeprefix(PREFIX).strip()
    if not first_line.startswith(PREFIX) or not expected:
        return f"its first line is not '{PREFIX}TEXT'"
    bound = BOUND.fullmatch(second_line)
    if second_line.startswith("// at most") and not bound:
        return "its second line is not '// at most: N lines'"
    result = subprocess.run([*command, str(source)], cwd=build, capture_output=True, text=True)
    if result.returncode == 0:
        return "it compiles"
    message = DIAGNOSTIC.findall(result.stderr)
    if not any(expected in line for line in message):
        return f"the compiler does not say '{expected}':\n{result.stderr}"
    if bound and len(message) > int(bound[1]):
        return f"the message has {len(message)} lines, not at most {bound[1]}:\n{result.stderr}"
    return None


def main() -> int:
    build = Path(sys.argv[1])
    sources = sorted(Path(__file__).resolve().parent.glob("*.cpp"))
    if not sources:
        sys.exit("there is no source to check")
    command = compiler(build)
    problems = {source.name: problem(source, command, build) for source in sources}
    for name, text in problems.items():
        print(f"{name}: {text or 'refused as expected'}")
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main())
