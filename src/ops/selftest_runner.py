"""One node's part of `envctl selftest`. It reads a request as JSON, and prints one line of answer.

With no `script` in the request it describes the node. Otherwise it runs that script once for each
of the node's ranks, with the variables that torchrun would set.
"""

from __future__ import annotations

import ctypes
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MARK = "envctl-selftest: "
SKIPPED = 77
# In a job, the argument is the number of the first node of this step.
NODE = 0 if sys.argv[1] == "alone" else int(sys.argv[1]) + int(os.environ.get("SLURM_NODEID", "0"))


def find_gpus() -> dict[str, Any]:
    """Asks the driver, since torch says only "no GPU" when the two do not fit."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"gpus": []}
    status = driver.cuInit(0)
    stub, no_device = 34, 100
    if status != 0:
        return {"gpus": [], "error": 0 if status in (stub, no_device) else status}
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(count))
    gpus = []
    for device in range(count.value):
        driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
        gpus.append(10 * major.value + minor.value)
    return {"gpus": gpus}


def describe_node() -> dict[str, Any]:
    with socket.socket() as free:
        free.bind(("", 0))
        return {"address": socket.gethostname(), "port": free.getsockname()[1], **find_gpus()}


def start_ranks(request: dict[str, Any], folder: Path) -> list[subprocess.Popen[bytes]]:
    (folder / "envctl_selftest.py").write_text(request["helper"], encoding="utf-8")
    (folder / "selftest_script.py").write_text(request["script"], encoding="utf-8")
    (folder / "selftest_rank.py").write_text(request["rank"], encoding="utf-8")
    counts, together = request["ranks"], request["collective"]
    processes = []
    for local in range(counts[NODE]):
        variables = {
            "RANK": sum(counts[:NODE]) + local if together else 0,
            "WORLD_SIZE": sum(counts) if together else 1,
            "LOCAL_RANK": local,
            "LOCAL_WORLD_SIZE": counts[NODE] if together else 1,
            "MASTER_ADDR": request["address"],
            "MASTER_PORT": request["port"],
            "ENVCTL_SELFTEST_DEVICE": request["device"],
            "PYTHONUNBUFFERED": 1,
            "PYTHONFAULTHANDLER": 1,
        }
        with open(folder / f"{local}.out", "wb") as out, open(folder / f"{local}.err", "wb") as err:
            process = subprocess.Popen(
                [sys.executable, "selftest_rank.py", json.dumps(request["one-copy"])],
                cwd=folder,
                env={**os.environ, **{name: str(value) for name, value in variables.items()}},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )
        processes.append(process)
    return processes


def last_lines(file: Path, count: int) -> str:
    lines = [line for line in file.read_text(errors="replace").splitlines() if line.strip()]
    return "\n".join(line[:500] for line in lines[-count:])


def await_ranks(ranks: list[subprocess.Popen[bytes]], folder: Path, limit: int) -> dict[str, Any]:
    """Ends at the first failure, since the other ranks would wait for that one."""
    deadline = time.monotonic() + limit
    while True:
        statuses = [each.poll() for each in ranks]
        for local, status in enumerate(statuses):
            said = folder / f"{local}.err"
            if status not in (None, 0, SKIPPED):
                end = f"\nit was ended by signal {-status}" if status and status < 0 else ""
                detail = last_lines(said, 8) + end or f"it ended with status {status}"
                return {"status": "failed", "rank": local, "detail": detail.strip()}
            if status is None and time.monotonic() > deadline:
                detail = f"{last_lines(said, 4)}\nit did not end within {limit} seconds"
                return {"status": "failed", "rank": local, "detail": detail.strip()}
        if None not in statuses:
            local = statuses.index(SKIPPED) if SKIPPED in statuses else 0
            detail = last_lines(folder / f"{local}.out", 1)
            return {"status": "skipped" if statuses[local] else "passed", "detail": detail}
        time.sleep(0.05)


def run_test(request: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        ranks = start_ranks(request, Path(name))
        try:
            return await_ranks(ranks, Path(name), request["timeout"])
        finally:
            for each in ranks:
                each.kill()
                each.wait()


def main() -> None:
    request = json.load(sys.stdin)
    answer = run_test(request) if "script" in request else describe_node()
    name = os.environ.get("SLURMD_NODENAME", socket.gethostname())
    print(MARK + json.dumps({"node": NODE, "name": name, **answer}), flush=True)
    sys.exit(answer.get("status") == "failed")


main()
