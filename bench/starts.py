"""Starts on a node that has read nothing yet of a network file system. These need root."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import time
from functools import cache
from pathlib import Path

from catalogue import write_channel, write_index
from lab import Lab, Stack
from measure import Contender, Row
from shell import Command, Failure, remove

ROUND_TRIP_MICROSECONDS = 1000
TRAINING = ("transformers", "datasets", "peft", "accelerate", "megatron-core")
# The packages beside torch, and the program.
WORKLOADS = {
    "torch": ((), "import torch"),
    "hugging-face": (
        TRAINING,
        "import torch, datasets, peft\n"
        "from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments",
    ),
    "megatron": (TRAINING, "import megatron.core"),
}


class SlowMount:
    """Lies over a folder for one turn, and counts the round trips."""

    def __init__(self, lab: Lab, folder: Path) -> None:
        self.folder, self.report = folder, lab.runs / "round-trips.json"
        self.program, self.scratch = lab.runs / "slowfs", lab.runs / f"envctl-{os.geteuid()}"
        self.server: subprocess.Popen[bytes] | None = None
        script = 'cc -O2 "$0" $(pkg-config --cflags --libs fuse3) -o "$1"'
        source = Path(__file__).with_name("slowfs.c")
        Command(["sh", "-c", script, source, self.program], folder).run()

    def mount(self) -> None:
        remove(self.scratch)
        delay = str(ROUND_TRIP_MICROSECONDS)
        self.server = subprocess.Popen([self.program, self.folder, self.folder, delay, self.report])
        while not os.path.ismount(self.folder):
            if self.server.poll() is not None:
                raise Failure("the start rows need root and FUSE")
            time.sleep(0.02)

    def unmount(self) -> None:
        if self.server:
            subprocess.run(["umount", "--lazy", self.folder], check=True)
            self.server.wait()
            self.server = None

    def counts(self) -> str:
        self.unmount()
        counts = json.loads(self.report.read_text())
        return f"{counts['metadata']:,} metadata round trips, {counts['bytes'] / 1e6:.0f} MB"


def install_wheels(command: Command, stack: Stack, python: str) -> None:
    pins = [f"{each.name}=={each.version}" for each in stack.packages if each.source == "pypi"]
    options = ["--no-deps", "--compile-bytecode", "--link-mode=copy", "--no-cache"]
    if pins:
        command.saying("uv", "pip", "install", "--python", python, *options, *pins).run()


@cache
def shared_folder(lab: Lab, packages: tuple[str, ...]) -> Command:
    """Each tool's environment with these packages. uv's has PyPI's build of the same torch."""
    name = "training" if packages else "portable"
    stack = lab.lock(name, f'profile = "cpu"\npackages = {json.dumps(packages)}')
    conda = [
        each for each in stack.packages if each.source != "pypi" and "sysroot" not in each.file
    ]
    torch = next(each.version for each in conda if each.name == "pytorch")
    pins = [f"{each.name}=={each.version}" for each in stack.packages if each.name in packages]
    wheels = lab.lock(
        f"{name}-wheels",
        f"base = {json.dumps(str(lab.python))}\n"
        f"packages = {json.dumps([f'torch=={torch}', 'numpy', *pins])}\n"
        '[target]\ngpus = ["sm_80"]\ndriver = "580.65.06"',
    )
    write_channel(lab.mirror / "conda-forge", conda, lab.program("zstd"))
    remove(lab.runs / "shared")
    store = lab.runs / "envctl-cache"
    command = lab.command(
        lab.folder("shared"),
        ENVCTL_CACHE=store,
        ENVCTL_MIRROR=lab.server.url,
        MAMBA_ROOT_PREFIX=store / "mamba",
    )
    for file in ("envctl.toml", "envctl.lock"):
        shutil.copy(stack.folder / file, command.folder)
    command.saying(lab.envctl, "create", "--locked").run()
    create = ["micromamba", "create", "-yq", "-p", "./mamba", "--no-rc", "-c", "conda-forge"]
    command.saying(*create, *("{}=={}={}".format(*each.conda_pin) for each in conda)).run()
    command.saying("uv", "venv", "--python", lab.python).run()
    for each, python in ((stack, "mamba/bin/python"), (wheels, ".venv/bin/python")):
        write_index(lab.mirror / "simple", [one for one in each.packages if one.source == "pypi"])
        install_wheels(command, each, python)
    return command


def start(lab: Lab, workload: str) -> Row:
    packages, program = WORKLOADS[workload]
    shell = shared_folder(lab, packages)
    envctl, python = shlex.quote(str(lab.envctl)), f"python -c {shlex.quote(program)}"
    in_place, from_image = f"{envctl} run {python}", f"{envctl} run --image env.sqsh {python}"
    for line in (
        in_place,
        f"mamba/bin/{python} && .venv/bin/{python}",
        f"{envctl} pack env.sqsh && {envctl} pack env.tar.zst",
        "test -e plain.sqsh || mksquashfs .envctl plain.sqsh -comp zstd -quiet -e g1/envctl/hints",
    ):
        shell.saying("sh", "-c", line).run()
    slow, mount = SlowMount(lab, shell.folder), lab.folder("plain")
    lines = {
        "envctl in place": in_place,
        "micromamba": f"mamba/bin/{python}",
        "uv": f".venv/bin/{python}",
        "`run --image`": from_image,
        "`stage`": f"$({envctl} stage env.tar.zst)/bin/{python}",
        "a plain image under `squashfuse_ll`": f"squashfuse_ll plain.sqsh {mount} && "
        f"{mount}/bin/{python} && umount {mount}",
    }
    for name, line in {"in place": in_place, "`run --image`": from_image}.items():
        if not packages:
            lines[f"eight ranks, {name}"] = f"seq 8 | xargs -P 8 -I RANK {line}"
    contenders = [
        Contender(name, shell.saying("sh", "-c", line), slow.mount, slow.unmount, slow.counts)
        for name, line in lines.items()
    ]
    warm = shell.saying("sh", "-c", in_place)
    contenders.append(Contender("envctl on a warm local disk", warm))
    return Row(f"a cold start, {workload}", contenders, rounds=3)
