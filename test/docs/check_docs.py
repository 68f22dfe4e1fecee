"""Holds the README and docs/ to the code.

Each paragraph of a C++ sample must stand in one source that the tests compile, but for layout and comments.
The README's samples are examples/hello.cpp and hello_threads.cpp exactly. Every link must lead somewhere.
Each vendor quirk must name a test that exists.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [path for folder in ("examples", "test/docs", "test/gen", "test/packaging")
           for path in (ROOT / folder).rglob("*.[ch]pp")]


def bare(code):
    return re.sub(r"\s|//.*|/\*.*?\*/", "", code)


def samples_in(page):
    return re.findall(r"^```cpp\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def is_compiled(sample, sources):
    parts = [bare(part) for part in re.split(r"\n\n|(^#include.*)", sample, flags=re.MULTILINE) if part]
    return any(all(part in source for part in parts) for source in sources)


def anchors_in(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def quirks_without_tests():
    tests = "".join(path.read_text() for pattern in ("*_test.cpp", "test_*.py")
                    for path in (ROOT / "test").rglob(pattern))
    header = (ROOT / "include/rtpskit/core/vendor_quirks.hpp").read_text()
    members = header.split("struct VendorQuirks {")[1].split("};")[0]
    for comment, name in re.findall(r"((?:  ///.*\n)*)  \w[\w:]* (\w+).*;", members):
        named = re.search(r'Test: "(.*)"', " ".join(comment.replace("///", "").split()))
        if not named or not (f'"{named[1]}"' in tests or f"def {named[1]}(" in tests):
            yield f"vendor_quirks.hpp: {name} names no test that exists"


def problems():
    yield from quirks_without_tests()
    sources = [bare(path.read_text()) for path in SOURCES]
    for index, program in enumerate(["examples/hello.cpp", "examples/hello_threads.cpp"]):
        if samples_in(PAGES[0])[index] != (ROOT / program).read_text():
            yield f"README.md: its sample {index + 1} is not {program}"
    for page in PAGES:
        for sample in samples_in(page):
            if not is_compiled(sample, sources):
                yield f"{page.name}: no test compiles this; add it to test/docs/samples.cpp\n{sample}"
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                yield f"{page.name}: the link to {name}#{anchor} leads nowhere"


found = list(problems())
print(*found, sep="\n")
sys.exit(bool(found))
