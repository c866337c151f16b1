"""Figures as Markdown."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path
from statistics import median

from lab import PEERS, Lab
from measure import Result, Row


def describe_machine(lab: Lab) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    file_system = lab.command(lab.runs, "df", "--output=fstype", ".").run().split()[-1]
    peers = ", ".join(f"{peer} {lab.version_of(peer)}" for peer in PEERS)
    return (
        f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()}), "
        f"{memory / 2**30:.0f} GiB, {file_system}, Linux {platform.release().split('-')[0]}; "
        f"{peers}.\n"
    )


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def format_row(name: str, row: Row, results: list[Result]) -> str:
    first = results[0]
    lines = [
        f"### `{name}`: {row.title}\n",
        f"| median of {len(first.walls)} | wall | range | CPU | memory | ratio | notes |",
        "|---|--:|--:|--:|--:|--:|---|",
    ]
    for contender, result in zip(row.contenders, results):
        cells = [
            contender.name,
            duration(result.wall),
            f"{duration(min(result.walls))} to {duration(max(result.walls))}",
            duration(median(result.cpus)),
            f"{median(result.peaks) / 1e6:.0f} MB",
            f"{result.wall / first.wall:.2f}",
            "; ".join(filter(None, result.notes)),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    if row.conclude:
        lines.append(f"\n{row.conclude([result.wall for result in results])}")
    return "\n".join(lines) + "\n"
