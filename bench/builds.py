#!/usr/bin/env python3
"""Times source builds, as ratios within one run. Each create starts from an empty store.

    bench/builds.py compare ENVCTL OTHER-ENVCTL CREATE-ARGUMENTS…
    bench/builds.py resume ENVCTL CREATE-ARGUMENTS…

`compare` sets two releases side by side. `resume` kills a create after half of a whole one's time,
and times the create that finishes it. Set ENVCTL_MIRROR, so that downloads do not count.
"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
import time


def create(envctl: str, arguments: list[str], folder: str, limit: float | None = None) -> float:
    """Returns the seconds that it took; at the limit it gets SIGKILL."""
    variables = {**os.environ, "ENVCTL_CACHE": f"{folder}/store", "ENVCTL_PREBUILT": "0"}
    command = [os.path.abspath(envctl), "create", "--no-bytecode", *arguments]
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.monotonic()
    try:
        subprocess.run(command, cwd=folder, env=variables, timeout=limit, check=True)
    except subprocess.TimeoutExpired:
        print(f"{envctl}: killed after {limit:.0f} s", flush=True)
        return time.monotonic() - start
    seconds = time.monotonic() - start
    busy = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2])
    print(f"{envctl}: {seconds:.0f} s, {busy / seconds:.1f} cores busy", flush=True)
    return seconds


def whole(envctl: str, arguments: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return create(envctl, arguments, folder)


def main() -> None:
    if len(sys.argv) < 4 or sys.argv[1] not in ("compare", "resume"):
        sys.exit(__doc__)
    mode, envctl, *arguments = sys.argv[1:]
    if mode == "compare":
        other = arguments.pop(0)
        ratio = whole(envctl, arguments) / whole(other, arguments)
        print(f"it takes {ratio:.2f} of the other's time")
        return
    total = whole(envctl, arguments)
    with tempfile.TemporaryDirectory() as folder:
        create(envctl, arguments, folder, total / 2)
        rest = create(envctl, arguments, folder)
    print(f"a build killed halfway finishes in {rest / total:.2f} of a whole one's time")


if __name__ == "__main__":
    main()
