"""Runs clang-tidy on the named sources: `tidy.py BUILD_FOLDER FILE...`.

Nearly all of clang-tidy's time goes to parsing library headers, so the sources that share compiler
options are checked as one unit. That takes a tenth of the time of checking them one by one.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Options that name one file, or gcc's precompiled header, which clang cannot read.
WITH_VALUE = {"-o", "-c", "-include", "-MT", "-MF"}
GCC_ONLY = re.compile(r"-Winvalid-pch|-MD|-fpch-.*|-fno-tree-.*|-mgeneral-regs-only")


def system_headers(compiler: str) -> list[str]:
    """The compiler's own C++ and system headers; clang keeps its own intrinsics."""
    command = [compiler, "-xc++", "-E", "-v", os.devnull]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = report.split("<...> search starts here:")[1].split("End of search")[0].split()
    intrinsics = re.compile(r".*/gcc/[^/]+/[^/]+/include(-fixed)?")
    kept = [f for f in map(os.path.normpath, folders) if not intrinsics.fullmatch(f)]
    return [f"-isystem{f}" if "c++" in f else f"-idirafter{f}" for f in kept]


def options_of(command: str) -> tuple[str, ...]:
    words = shlex.split(command)
    if Path(words[0]).name == "ccache":
        del words[0]
    return tuple(
        word
        for before, word in zip(["", *words], words)
        if not ({before, word} & WITH_VALUE or GCC_ONLY.fullmatch(word))
    )


def sources_in(file: str) -> list[str]:
    """The file itself, or those that CMake has joined in it for a unity build."""
    if Path(file).parent.name != "Unity":
        return [file]
    return re.findall(r'#include "(.*)"', Path(file).read_text())


def check(options: tuple[str, ...], sources: list[str]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{name}"  // NOLINT\n' for name in sources)
        unit.flush()
        command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", unit.name, "--"]
        command += [*options[1:], "-w", "-nostdlibinc", *system_headers(options[0])]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    database = json.loads(Path(sys.argv[1], "compile_commands.json").read_text())
    commands = {name: entry["command"] for entry in database for name in sources_in(entry["file"])}
    wanted = {os.path.abspath(name) for name in sys.argv[2:] if name.endswith(".cpp")}
    if unknown := wanted - commands.keys():
        sys.exit(f"the build does not know {', '.join(sorted(unknown))}")
    units: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
    for name in sorted(wanted):
        # Programs with an entry point each cannot share a unit.
        alone = re.search(r"\b(main|LLVMFuzzerTestOneInput)\(", Path(name).read_text())
        units[options_of(commands[name]), name if alone else os.path.dirname(name)].append(name)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, [options for options, _ in units], units.values()))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
