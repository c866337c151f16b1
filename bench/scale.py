#!/usr/bin/env python3
"""Measures how envctl's time and memory grow from a small project to a large one.

bench/scale.py [SMALL LARGE FILES_EACH]

The packages are generated, and installed from a folder mirror over this Python. Bytecode is left
out where a command can: it is Python's work, and would hide envctl's own. It needs GNU time.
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


OTHER_COMMANDS = (
    *("lock", "lock --check", "update --no-bytecode", "list", "list --tree", "list --outdated"),
    *("why p0", "info", "info --all", "generations", "pin", "run true", "check", "verify"),
    *("export requirements", "export sbom", "export lmod", "mirror mirror", "pack env.tar.zst"),
    *("unpack env.tar.zst unpacked", "pack env.sqsh", "run --image env.sqsh true", "rollback"),
    *("patch p1", "patch --save p1", "remove p0 --no-bytecode", "gc --keep 0"),
)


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
            **{line: line.split() for line in OTHER_COMMANDS},
            "stage env.tar.zst": ["stage", "env.tar.zst", "--into", root],
        }
        found = {}
        for name, arguments in commands.items():
            if name == "patch --save p1":
                next(project.generation().glob("lib/*/*/p1/d0/m0.py")).write_text("edited = 1")
            found[name] = measure(project.folder, project.variables, arguments)
        return found


def main() -> None:
    small_size, large_size, files_each = map(int, sys.argv[1:] or (10, 1000, 50))
    usual, scaled = costs(small_size, files_each), costs(large_size, files_each)
    print("| command | seconds | CPU seconds | peak MB |\n|---|---|---|---|")
    for name in usual:
        cells = [f"{small:.2f} → {large:.2f}" for small, large in zip(usual[name], scaled[name])]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
