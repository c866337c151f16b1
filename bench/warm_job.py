#!/usr/bin/env python3
"""Times the first `torch.compile` step of a job, by where its JIT caches come from.

    bench/warm_job.py ENVCTL CREATE-ARGUMENTS…

A job is a process with a temporary directory of its own, as on a node that it has not seen. The
time of a job that starts from a saved file includes loading that file.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
ROUNDS = 3
STEP = f"""
import sys, time, torch
sys.path.insert(0, {str(EXAMPLES)!r})
from pretrain_gpt import GPT
device = "cuda" if torch.cuda.is_available() else "cpu"
model = GPT(256, width=256, layers=6).to(device)
tokens = torch.randint(128, (8, 256), device=device)
start = time.monotonic()
loss = torch.compile(model)(tokens).square().mean()
loss.backward()
assert loss.item() > 0
print(time.monotonic() - start)
"""


class Job:
    def __init__(self, envctl: str, project: str) -> None:
        self.envctl = envctl
        self.project = project
        self.variables = {**os.environ, "TMPDIR": tempfile.mkdtemp(dir=project)}

    def output(self, *command: str) -> str:
        return subprocess.check_output(command, cwd=self.project, env=self.variables, text=True)

    def seconds(self, *arguments: str) -> float:
        start = time.monotonic()
        self.output(self.envctl, *arguments)
        return time.monotonic() - start

    def first_step(self, prefix: str = ".envctl") -> float:
        return float(self.output(f"{prefix}/bin/python", "-c", STEP))


def from_file(job: Job) -> float:
    return job.seconds("jit-cache", "load", "kernels.jit") + job.first_step()


def from_stage(job: Job) -> float:
    prefix = job.output(job.envctl, "stage", "env.tar.zst").strip()
    loading = job.seconds("stage", "--jit-cache", "kernels.jit", "env.tar.zst")
    return loading + job.first_step(prefix)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    envctl = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as project:
        first = Job(envctl, project)
        first.seconds("create", *sys.argv[2:])
        first.seconds("pack", "env.tar.zst")
        times = {"empty caches": [first.first_step()]}
        saving = first.seconds("jit-cache", "save", "kernels.jit")
        size = os.path.getsize(f"{project}/kernels.jit")
        print(f"saved {size / 1e6:.1f} MB in {saving:.2f} s")
        for _ in range(ROUNDS):
            times.setdefault("warm caches", []).append(first.first_step())
            times.setdefault("`jit-cache load`", []).append(from_file(Job(envctl, project)))
            times.setdefault("`stage --jit-cache`", []).append(from_stage(Job(envctl, project)))
    warm = statistics.median(times["warm caches"])
    for name, each in times.items():
        median = statistics.median(each)
        print(f"| {name} | {median:.2f} s | {min(each):.2f} s to {max(each):.2f} s ", end="")
        print(f"| {median / warm:.2f} |")


if __name__ == "__main__":
    main()
