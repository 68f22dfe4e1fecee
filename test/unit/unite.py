"""Usage: unite.py OUTPUT SOURCE...

Writes one translation unit that holds all the sources, so that they share their template instantiations.
Each has a namespace of its own, so their names cannot collide. Their headers come first, outside it.
"""

import re
import sys
from pathlib import Path

INCLUDE = re.compile(r"^#include .*", re.MULTILINE)


def main() -> None:
    output, *sources = map(Path, sys.argv[1:])
    lines = list(dict.fromkeys(line for source in sources for line in INCLUDE.findall(source.read_text())))
    lines.append("namespace {")
    for source in sources:
        lines += [
            f"namespace {source.stem} {{",
            f'#include "{source.name}"  // NOLINT(bugprone-suspicious-include)',
            "}",
        ]
    output.write_text("\n".join([*lines, "}", ""]))


if __name__ == "__main__":
    main()
