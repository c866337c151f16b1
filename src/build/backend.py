"""Calls a build backend (PEP 517 and 660) in the folder of a source.

    python THIS [needs-]wheel|[needs-]editable|metadata OUT BACKEND BACKEND-PATH KEY=VALUE…

It leaves the unpacked wheel, or at least its `.dist-info`, in OUT; or what else the backend needs
for that, in OUT/needs.
"""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
import zipfile
from typing import Any

import envctl_hooks


def load_backend(name: str, folders: list[str]) -> Any:
    sys.path[:0] = map(os.path.abspath, folders)
    module, _, attributes = name.partition(":")
    backend = importlib.import_module(module.strip())
    for attribute in filter(None, attributes.strip().split(".")):
        backend = getattr(backend, attribute)
    return backend


def unpack(wheel: str, output: str) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            path = archive.extract(member, output)
            if (member.external_attr >> 16) & 0o100:
                os.chmod(path, 0o755)


def call_backend() -> None:
    goal, output, name, folders, *pairs = sys.argv[1:]
    settings = dict(pair.split("=", 1) for pair in pairs) or None
    del sys.path[0]  # This file's folder.
    envctl_hooks.install()
    backend = load_backend(name, folders.split(":") if folders else [])
    os.makedirs(output, exist_ok=True)
    if goal.startswith("needs-"):
        ask: Any = getattr(backend, "get_requires_for_build_" + goal[len("needs-") :], lambda _: [])
        with open(os.path.join(output, "needs"), "w") as needs:
            needs.write("\n".join(ask(settings)))
        return
    if goal == "metadata" and hasattr(backend, "prepare_metadata_for_build_wheel"):
        backend.prepare_metadata_for_build_wheel(output, settings)
        return
    if goal == "editable" and not hasattr(backend, "build_editable"):
        sys.exit(f"the build backend `{name}` cannot install a directory in place (PEP 660)")
    build = backend.build_editable if goal == "editable" else backend.build_wheel
    with tempfile.TemporaryDirectory() as folder:
        unpack(os.path.join(folder, build(folder, settings)), output)


def main() -> None:
    command, folder, variables = [sys.executable, *sys.argv], os.getcwd(), dict(os.environ)
    try:
        call_backend()
    except Exception as error:
        if not envctl_hooks.needed_real_gpu(error):
            raise
        print(f"envctl: the script uses the GPU ({error}); starting again with none", flush=True)
        del variables["ENVCTL_JOB_GPUS"]
        os.chdir(folder)
        os.execve(sys.executable, command, variables)


if __name__ == "__main__":
    main()
