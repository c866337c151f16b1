#!/usr/bin/env python3
"""Measures how envctl's time and memory grow with ten times the packages and files.

bench/scale.py [PACKAGES [FILES_EACH]]

The packages are generated, and installed from a folder mirror over this Python. Bytecode is left
out: it is Python's work, and its linear cost would hide envctl's own. It needs GNU time.
"""

from __future__ import annotations

import importlib
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))
kit = importlib.import_module("kit")


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, variables: dict[str, str], arguments: list[str]) -> Cost:
    # A child's peak memory starts from its parent's, so a small process stands between.
    report = folder.parent / "cost"
    command = ["time", "-o", str(report), "-f", "%M", str(kit.ENVCTL), *map(str, arguments)]
    before, start = children_cpu(), time.monotonic()
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=False)
    wall, cpu = time.monotonic() - start, children_cpu() - before
    if result.returncode != 0:
        sys.exit(result.stderr.decode())
    return Cost(wall, cpu, int(report.read_text()) / 1000)


def costs(packages: int, files_each: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as root:
        site = kit.Site(root)
        for n in range(packages):
            files = {f"p{n}/d{i // 12}/m{i}.py": f"N = {n, i}\n" * 40 for i in range(files_each)}
            needs = [f"p{other}>=1" for other in {n // 2, n // 3, n - 1} if 0 <= other < n]
            site.add_wheel(f"p{n}", "1.0", files=files, requires=needs)
        site.add_wheel("late", "1.0")
        project = site.project()
        (project.folder / "r.txt").write_text("".join(f"p{n}\n" for n in range(packages)))
        commands = {
            "create, empty store": site.create_arguments("-r", "r.txt", "--no-bytecode"),
            "create, no change": ["create"],
            "add": ["add", "late", "--no-bytecode"],
            "why": ["why", "p0"],
            "verify": ["verify"],
            "rollback": ["rollback"],
            "remove": ["remove", "p0", "--no-bytecode"],
            "gc": ["gc", "--keep", "0"],
        }
        return {
            name: measure(project.folder, project.variables, arguments)
            for name, arguments in commands.items()
        }


def main() -> None:
    packages = int(sys.argv[1]) if sys.argv[1:] else 100
    files_each = int(sys.argv[2]) if sys.argv[2:] else 250
    usual, tenfold = costs(packages, files_each), costs(10 * packages, files_each)
    print("| command | seconds | CPU seconds | peak MB |\n|---|---|---|---|")
    for name in usual:
        cells = [
            f"{small:.2f} → {large:.2f} (×{large / small:.1f})"
            for small, large in zip(usual[name], tenfold[name])
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
