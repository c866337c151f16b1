"""One rank of a self-test: runs its script, then looks for a GPU library that is mapped twice."""

from __future__ import annotations

import json
import os
import runpy
import sys
from fnmatch import fnmatch
from pathlib import Path

# envctl's further names for a library are ELF files that only name the real one.
LARGEST_FORWARDER = 4096


def mapped_libraries() -> set[Path]:
    with open("/proc/self/maps", "rb") as maps:
        paths = {Path(os.fsdecode(line[line.find(b"/") :].rstrip(b"\n"))) for line in maps}
    return {each for each in paths if each.is_file() and each.stat().st_size > LARGEST_FORWARDER}


def require_one_copy(title: str, files: list[Path]) -> None:
    """A library's parts lie in one directory, each under one name."""
    for one in files:
        for other in files:
            is_same_part = one.name.split(".so")[0] == other.name.split(".so")[0]
            if (is_same_part or one.parent != other.parent) and not one.samefile(other):
                sys.exit(f"two copies of {title} are loaded:\n{one}\n{other}")


def main() -> None:
    families = json.loads(sys.argv.pop())
    try:
        runpy.run_path("selftest_script.py", run_name="__main__")
    finally:  # A second copy is the likely cause of whatever went wrong.
        mapped = sorted(mapped_libraries())
        for title, globs in families.items():
            require_one_copy(
                title, [each for each in mapped if any(fnmatch(each.name, glob) for glob in globs)]
            )


if __name__ == "__main__":
    main()
