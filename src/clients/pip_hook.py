"""`sitecustomize` for pip and its children.

pip asks the build backend for metadata even to download an sdist, and `setup.py` may import torch,
look for nvcc or use the network. So this file takes the place of the child that would call the
backend, and answers from PKG-INFO. The two talk through files in a folder.

For wheels, it makes `pip download` write to its output rather than to files.
"""

import json
import os
import shutil
import sys
from importlib import import_module
from typing import Any


def read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def write_metadata(folder: str) -> str:
    """pip is told to leave out dependencies, so a name and a version will do."""
    headers = read("PKG-INFO").partition("\n\n")[0].splitlines()
    kept = [line for line in headers if line.startswith(("Name:", "Version:"))]
    name = next(line[5:].strip() for line in kept if line.startswith("Name:"))
    info = name.replace("-", "_") + ".dist-info"
    os.mkdir(os.path.join(folder, info))
    with open(os.path.join(folder, info, "METADATA"), "w", encoding="utf-8") as file:
        file.write("\n".join(["Metadata-Version: 2.1", *dict.fromkeys(kept), ""]))
    return info


def answer(hook: str, control: str) -> None:
    value: object = []
    if hook == "prepare_metadata_for_build_wheel":
        arguments = json.loads(read(os.path.join(control, "input.json")))["kwargs"]
        value = write_metadata(arguments["metadata_directory"])
    with open(os.path.join(control, "output.json"), "w", encoding="utf-8") as file:
        json.dump({"unsupported": False, "return_val": value}, file)
    os._exit(0)


def stream(command: Any, options: Any, _: Any) -> int:
    """Reads lines of a name and a hash, and writes each file after 20 digits that give its size."""
    output = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)
    session = command.get_default_session(options)
    target = import_module("pip._internal.cli.cmdoptions").make_target_python(options)
    finder = command._build_package_finder(options, session, target, True)
    for name, file, sha256 in map(str.split, sys.stdin):
        links = [each.link for each in finder.find_all_candidates(name)]
        links.sort(key=lambda each: each.hash != sha256)
        link = next(each for each in links if each.hash == sha256 or each.filename == file)
        headers = {"Accept-Encoding": "identity"}
        with session.get(link.url_without_fragment, headers=headers, stream=True) as response:
            response.raise_for_status()
            output.write(b"%020d" % int(response.headers["Content-Length"]))
            shutil.copyfileobj(response.raw, output, 1 << 18)
            output.flush()
    os._exit(0)


def run_hidden_sitecustomize() -> None:
    """A site may set up its certificates or proxies there."""
    # An environment's own looks for a hidden one likewise, and must not find this one again.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    for folder in sys.path:
        path = os.path.join(folder, "sitecustomize.py")
        if os.path.isfile(path):
            exec(compile(read(path), path, "exec"), {"__name__": __name__, "__file__": path})
            return


# Before 3.8, Python sets `sys.argv` only after this file has run.
argv = getattr(sys, "argv", None) or read("/proc/self/cmdline").split("\0")[1:-1]
if len(argv) == 3 and argv[0].endswith("_in_process.py") and os.path.isfile("PKG-INFO"):
    answer(argv[1], argv[2])
run_hidden_sitecustomize()
if os.environ.get("ENVCTL_PIP_STREAMS"):
    import_module("pip._internal.commands.download").DownloadCommand.run = stream
