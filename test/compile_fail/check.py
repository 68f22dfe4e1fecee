"""Each source here must fail to compile, with the text that its first line gives as `// expect: TEXT`.

Further such lines demand further messages, so that one compilation serves many refusals. In TEXT, ` ... `
stands for anything, and a TEXT that is given twice must be said twice.

A line `// at most: N lines` after those bounds the message. Only lines that begin with a position, or with
the bullet of g++ 16's nested notes, count, for both: source excerpts could hold the text by accident, and
lists of includes say nothing.

The one argument is the build folder, whose compiler and flags are used.
"""

import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path

PREFIX = "// expect: "
BOUND = re.compile(r"// at most: (\d+) lines")
DIAGNOSTIC = re.compile(r"^\S.*?:\d+:\d+: .*|^ +[•*] .*", re.MULTILINE)


def compiler(build: Path) -> list[str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    words = shlex.split(next(e["command"] for e in entries if e["file"].endswith("test/unit/main.cpp")))
    # From -MD on, the command names its own files. Without -w a warning could pass for the refusal.
    command = words[: words.index("-MD")] + ["-fsyntax-only", "-w", "-fdiagnostics-color=never"]
    is_clang = "clang" in subprocess.run([*command, "--version"], capture_output=True, text=True).stdout
    # Every error is reported, and where a macro is used, not where it is defined.
    return command + ["-ferror-limit=0" if is_clang else "-ftrack-macro-expansion=0"]


def problem(source: Path, command: list[str], build: Path) -> str | None:
    lines = source.read_text().split("\n")
    expected = [line[len(PREFIX):].strip() for line in takewhile(lambda line: line.startswith(PREFIX), lines)]
    if not expected or not all(expected):
        return f"its first line is not '{PREFIX}TEXT'"
    following = lines[len(expected)]
    bound = BOUND.fullmatch(following)
    if following.startswith("// at most") and not bound:
        return "its bound is not '// at most: N lines'"
    if any(line.startswith(PREFIX) for line in lines[len(expected):]):
        return f"a '{PREFIX}' line is not at its start"
    result = subprocess.run([*command, str(source)], cwd=build, capture_output=True, text=True)
    if result.returncode == 0:
        return "it compiles"
    message = DIAGNOSTIC.findall(result.stderr)
    for text, times in Counter(expected).items():
        pattern = re.compile(".*".join(map(re.escape, text.split(" ... "))))
        if sum(bool(pattern.search(line)) for line in message) < times:
            return f"the compiler does not say '{text}' {times} time(s):\n{result.stderr}"
    if bound and len(message) > int(bound[1]):
        return f"the message has {len(message)} lines, not at most {bound[1]}:\n{result.stderr}"
    return None


def main() -> int:
    build = Path(sys.argv[1])
    sources = sorted(Path(__file__).resolve().parent.glob("*.cpp"))
    if not sources:
        sys.exit("there is no source to check")
    command = compiler(build)
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda source: problem(source, command, build), sources)
    problems = dict(zip((source.name for source in sources), found))
    for name, text in problems.items():
        print(f"{name}: {text or 'refused as expected'}")
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main())
