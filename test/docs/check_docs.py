"""Holds the README and docs/ to the code.

Each paragraph of a C++ sample must stand in one source that the tests compile, but for layout and comments.
The README's samples are examples/hello.cpp and hello_threads.cpp exactly. Every link must lead somewhere.
Each vendor quirk must name a test that exists. So must each link to a test case, and each link to a function
must name one that its file defines. A sequence diagram must have the lines that its test asserts.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [path for folder in ("examples", "test/docs", "test/gen", "test/packaging")
           for path in (ROOT / folder).rglob("*.[ch]pp")] + [ROOT / "test/unit/own_policies_test.cpp"]
HEADERS = sorted((ROOT / "include/rtpskit").rglob("*.hpp"))
# These name the library's internals, which no compiled sample holds to the code.
INTERNAL_PAGES = [ROOT / "docs" / name for name in ("architecture.md", "protocol.md", "writing-policies.md")]


def bare(code):
    return re.sub(r"\s|//.*|/\*.*?\*/|policies::", "", code)


def code_in(path):
    return re.sub(r"//.*", "", path.read_text())


def prose_in(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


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


def defines(header, function):
    definition = rf"^ *(?!return\b)[\w:][\w:<>*&, ]* {function}\([^;{{]*\{{"
    return re.search(definition, code_in(header), re.MULTILINE)


def case_in(test, name):
    found = re.search(rf'^TEST_CASE\w*\([\w,\s]*"{re.escape(name)}"\)(.*?)^}}', test.read_text(),
                      re.MULTILINE | re.DOTALL)
    return found and found[1]


def stale_code_links(page):
    for text, name in re.findall(r"\[([^]]*)\]\(([^)#]*\.[ch]pp)\)", prose_in(page)):
        target = page.parent / name
        if not target.exists():
            continue
        if text.startswith('"') and not case_in(target, text.strip('"')):
            yield f"{page.name}: {target.name} has no test case {text}"
        named = re.fullmatch(r"(\w+\.hpp)(?: `(\w+)`)?", text)
        if named and (named[1] != target.name or (named[2] and not defines(target, named[2]))):
            yield f"{page.name}: {text} is not in {name}"


def untested_diagrams(page):
    pattern = r'^```mermaid\n(.*?)^```\n\n(?:Asserted by \["(.*?)"\]\((.*?)\))?'
    for diagram, case, name in re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL):
        test = page.parent / name
        body = test.is_file() and case_in(test, case)
        arrows = re.findall(r"^ *([AB]-.*)", diagram, re.MULTILINE)
        if not body or arrows != re.findall(r'"([AB]-[^"]*)"', body):
            yield f"{page.name}: no test asserts this diagram\n{diagram}"


def stale_names():
    words = set(re.findall(r"\w+", "".join(map(code_in, HEADERS + SOURCES))))
    paths = [str(path) for folder in ("include", "test", "examples", ".ci")
             for path in (ROOT / folder).rglob("*")]
    for page in INTERNAL_PAGES:
        for text in re.findall(r"`([^`\n]+)`", prose_in(page)):
            if re.fullmatch(r"[\w/.]+(\.[ch]pp|\.py|/)", text):
                is_known = any(path.endswith("/" + text.rstrip("/")) for path in paths)
            else:
                # A name of one plain word may as well be an argument or a topic.
                is_known = words.issuperset(re.findall(r"\b(?:\w+_\w+|[A-Z]\w*[a-z]\w*)", text))
            if not is_known:
                yield f"{page.name}: the code has no `{text}`"


def unlisted_policy_members():
    listed = set(re.findall(r"\w+", (ROOT / "docs/writing-policies.md").read_text()))
    for header, pattern in [("policies.hpp", r"using detail::(\w+);"),
                            ("transport/transport.hpp", r"(?:transport\.|unchanged\.|T::|virtual \w+ )(\w+)"),
                            ("reliability/custom_machines.hpp", r"virtual \w+ (\w+)")]:
        for name in set(re.findall(pattern, code_in(ROOT / "include/rtpskit" / header))) - listed:
            yield f"writing-policies.md: it leaves out `{name}` of {header}"


def problems():
    yield from quirks_without_tests()
    yield from stale_names()
    yield from unlisted_policy_members()
    sources = [bare(path.read_text()) for path in SOURCES]
    for index, program in enumerate(["examples/hello.cpp", "examples/hello_threads.cpp"]):
        if samples_in(PAGES[0])[index] != (ROOT / program).read_text():
            yield f"README.md: its sample {index + 1} is not {program}"
    for page in PAGES:
        for sample in samples_in(page):
            if not is_compiled(sample, sources):
                yield f"{page.name}: no test compiles this; add it to test/docs/samples.cpp\n{sample}"
        yield from stale_code_links(page)
        yield from untested_diagrams(page)
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_in(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                yield f"{page.name}: the link to {name}#{anchor} leads nowhere"


found = list(problems())
print(*found, sep="\n")
sys.exit(bool(found))
