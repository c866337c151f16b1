"""Lists the skipped tests of JUnit reports: `skips.py EXPECTED REPORT...`.

It fails if one matches no pattern in the file EXPECTED, since a skipped test proves nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree


def read_patterns(file: str) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in Path(file).read_text().splitlines())
    return [line for line in lines if line]


def skipped_in(report: str) -> Iterator[tuple[str, str]]:
    """Each test's name, and why it was skipped."""
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname', '').rpartition('.')[2]}.{case.get('name')}"
        if (skip := case.find("skipped")) is not None:
            # GoogleTest puts the place in the source before the reason.
            yield name, skip.get("message", "").strip().rpartition("\n")[2]
        elif case.get("status") == "notrun":
            yield name, "disabled"


def main(expected: str, *reports: str) -> int:
    patterns = read_patterns(expected)
    unexpected = 0
    for name, reason in sorted({each for report in reports for each in skipped_in(report)}):
        is_expected = any(fnmatchcase(name, pattern) for pattern in patterns)
        unexpected += not is_expected
        print(f"{'skipped' if is_expected else 'UNEXPECTED SKIP'}  {name}: {reason}")
    if unexpected:
        print(f"error: {unexpected} of the skipped tests should have run", file=sys.stderr)
        print(f"hint: install what they need, or add them to `{expected}`", file=sys.stderr)
    return 1 if unexpected else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
