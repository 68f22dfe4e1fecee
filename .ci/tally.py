"""Prints `PASSED FAILED`: the test cases of the last `meson test` in the given build folder.

With `--failures` before the folder, it prints the end of each failed test's output instead.

A Catch2 or pytest run counts as its cases, and any other test as one. A skip counts as a failure.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
CATCH_ALL_PASSED = re.compile(r"^All tests passed \(\d+ assertions? in (\d+) test cases?\)$", re.MULTILINE)
CATCH_SUMMARY = re.compile(r"^test cases: +\d+ (\|.*)$", re.MULTILINE)
PYTEST_SUMMARY = re.compile(r"^=* ?((?:\d+ \w+,? )+)in [\d.]+s", re.MULTILINE)
JUNIT_OPTION = re.compile(r"--junit-?xml[= ](.+?\.xml)")
NOT_CASES = {"warning", "warnings", "deselected"}


def junit_cases(report: Path) -> Counter[str]:
    return Counter(
        next((child.tag for child in case if child.tag in {"failure", "error", "skipped"}), "passed")
        for case in ElementTree.parse(report).iter("testcase")
    )


def cases(build: Path, command: str, output: str) -> Counter[str]:
    """Counts by outcome. It is empty if the test gives no account of its cases."""
    if (junit := JUNIT_OPTION.search(command)) and (build / junit[1]).exists():
        return junit_cases(build / junit[1])
    if all_passed := CATCH_ALL_PASSED.search(output):
        return Counter(passed=int(all_passed[1]))
    summaries = CATCH_SUMMARY.findall(output) or PYTEST_SUMMARY.findall(output) or [""]
    counts: Counter[str] = Counter()
    for count, outcome in re.findall(r"(\d+) (\w+)", summaries[-1]):
        if outcome not in NOT_CASES:
            counts[outcome] += int(count)
    return counts


def main() -> None:
    build = Path(sys.argv[-1])
    shows_failures = sys.argv[1] == "--failures"
    passed = failed = 0
    for line in (build / "meson-logs/testlog.json").read_text().splitlines():
        test = json.loads(line)
        counts = cases(build, " ".join(test["command"]), COLOUR.sub("", test.get("stdout", "")))
        if test["result"] == "OK" and not counts:
            counts["passed"] = 1
        others = counts.total() - counts["passed"]
        if test["result"] != "OK":
            # A crash, a timeout or a leak may leave no failed case behind.
            others = max(others, 1)
        if others and shows_failures:
            output = COLOUR.sub("", test.get("stderr", "") + test.get("stdout", ""))
            print(f"{test['name']}: {test['result']} {dict(counts)}", *output.splitlines()[-40:], sep="\n")
        passed += counts["passed"]
        failed += others
    if not shows_failures:
        print(passed, failed)


if __name__ == "__main__":
    main()
