"""Times the contenders of a row in turn, so that a drift of the machine falls on all alike."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from statistics import median
from typing import Callable

from lab import Lab
from shell import Command


def nothing() -> None:
    pass


@dataclass(frozen=True)
class Contender:
    name: str
    command: Command
    before: Callable[[], None] = nothing
    after: Callable[[], None] = nothing
    # Says what the command made, which shows that the contenders did like work.
    describe: Callable[[], str] = str


@dataclass(frozen=True)
class Row:
    title: str
    # The first is the one that the others are compared with.
    contenders: list[Contender]
    rounds: int
    # Runs in a row at each turn, for commands that take milliseconds.
    runs: int = 1
    counts_calls: bool = False
    # A line under the table, from the contenders' median times.
    conclude: Callable[[list[float]], str] | None = None


@dataclass
class Result:
    walls: list[float] = field(default_factory=list)
    cpus: list[float] = field(default_factory=list)
    peaks: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def wall(self) -> float:
        return median(self.walls)


def time_turn(lab: Lab, command: Command, runs: int, result: Result) -> None:
    report = lab.runs / "hyperfine.json"
    options = ["--shell=none", "--show-output", f"--runs={runs}", f"--warmup={min(runs - 1, 3)}"]
    command.saying("hyperfine", *options, "--export-json", report, str(command)).run()
    (timing,) = json.loads(report.read_text())["results"]
    result.walls += timing["times"]
    result.cpus.append(timing["user"] + timing["system"])
    result.peaks.append(max(timing["memory_usage_byte"]))


def count_file_calls(lab: Lab, command: Command) -> str:
    """The system calls that name a path; on a cluster, each may wait for a metadata server."""
    report = lab.runs / "strace.txt"
    options = ["-f", "--seccomp-bpf", "-c", "-U", "calls,errors,name", "-e", "trace=%file"]
    command.saying("strace", *options, "-o", report, *command.words).run()
    *counts, _ = report.read_text().splitlines()[-1].split()
    calls, failing, *_ = [*map(int, counts), 0]
    return f"{calls:,} file calls, {failing:,} failing"


def measure(lab: Lab, row: Row, rounds: int) -> list[Result]:
    results = [Result() for _ in row.contenders]
    for number in range(rounds):
        for contender, result in zip(row.contenders, results):
            contender.before()
            # Or one tool would pay for writing out what the one before left in memory.
            os.sync()
            time_turn(lab, contender.command, row.runs, result)
            if number == 0:
                result.notes.append(contender.describe())
            contender.after()
    for contender, result in zip(row.contenders, results) if row.counts_calls else []:
        contender.before()
        result.notes.append(count_file_calls(lab, contender.command))
        contender.after()
    return results
