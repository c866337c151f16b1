"""How each tool installs a stack: from its own kind of lock, with hashes, in its quickest way."""

from __future__ import annotations

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from lab import Lab, Stack
from shell import Command, remove


@dataclass(frozen=True)
class Tool:
    name: str
    create: Command
    prefix: Path
    cache: Path

    def remove_environment(self) -> None:
        remove(self.prefix)

    def remove_all(self) -> None:
        remove(self.prefix, self.cache)

    def installed(self) -> Tool:
        if not self.prefix.exists():
            self.create.run()
        return self


def envctl(
    lab: Lab,
    stack: Stack,
    bytecode: bool = False,
    clients: bool = False,
    name: str = "envctl",
    trial: bool = True,
) -> Tool:
    folder = lab.folder(f"envctl-{stack.folder.name}-{bytecode}")
    for file in ("envctl.toml", "envctl.lock"):
        shutil.copy(stack.folder / file, folder)
    cache = lab.runs / "envctl-cache"
    words = ["create", "--locked", *([] if bytecode else ["--no-bytecode"])]
    words += [] if trial else ["--no-trial"]
    command = lab.command(
        folder,
        lab.envctl,
        *words,
        ENVCTL_CACHE=cache,
        ENVCTL_MIRROR="" if clients else lab.server.url,
        MAMBA_ROOT_PREFIX=cache / "mamba",
    )
    return Tool(name, command, folder / ".envctl", cache)


def pixi(lab: Lab) -> Tool:
    """It compiles no bytecode."""
    folder = lab.folder("pixi")
    pins = (package.conda_pin for package in lab.conda.packages)
    (folder / "pixi.toml").write_text(
        f'[workspace]\nchannels = ["{lab.server.url}/conda-forge"]\nplatforms = ["linux-64"]\n'
        "conda-pypi-map = {}\n[dependencies]\n"
        + "".join(f'"{name}" = "=={version}"\n' for name, version, _ in pins)
    )
    program = lab.program("pixi")
    command = lab.command(folder, program, "install", "--frozen", PIXI_CACHE_DIR=folder / "cache")
    if not (folder / "pixi.lock").exists():
        command.saying(program, "lock").run()
    return Tool("pixi", command, folder / ".pixi", folder / "cache")


def micromamba(lab: Lab, bytecode: bool = False, by_name: bool = False) -> Tool:
    folder = lab.folder(f"micromamba-{bytecode}")
    cache = lab.runs / "micromamba-cache"
    channel = f"{lab.server.url}/conda-forge/linux-64"
    (folder / "explicit.txt").write_text(
        "@EXPLICIT\n"
        + "".join(f"{channel}/{each.file}#{each.sha256}\n" for each in lab.conda.packages)
    )
    words = ["create", "--yes", "--quiet", "--prefix", str(folder / "env")]
    words += ["--pyc" if bytecode else "--no-pyc"]
    # From an explicit list it compiles nothing, whatever it is told.
    if by_name or bytecode:
        words += ["--override-channels", "--channel", "conda-forge"]
        words += ["{}=={}={}".format(*package.conda_pin) for package in lab.conda.packages]
    else:
        words += ["--file", "explicit.txt"]
    command = lab.command(
        folder,
        lab.program("micromamba"),
        *words,
        MAMBA_ROOT_PREFIX=cache,
        CONDA_PKGS_DIRS=cache / "pkgs",
    )
    return Tool("micromamba", command, folder / "env", cache)


def write_requirements(lab: Lab, folder: Path) -> None:
    (folder / "requirements.txt").write_text(
        "".join(
            f"{each.name}=={each.version} --hash=sha256:{each.sha256}\n"
            for each in lab.wheels.packages
        )
    )


def uv(lab: Lab, bytecode: bool = False) -> Tool:
    folder = lab.folder(f"uv-{bytecode}")
    write_requirements(lab, folder)
    script = (
        f"uv venv --python {shlex.quote(str(lab.python))} && "
        "exec uv pip sync --require-hashes requirements.txt"
        + (" --compile-bytecode" if bytecode else "")
    )
    command = lab.command(folder, "sh", "-c", script, UV_CACHE_DIR=folder / "cache")
    return Tool("uv", command, folder / ".venv", folder / "cache")


def pip(lab: Lab) -> Tool:
    folder = lab.folder("pip")
    write_requirements(lab, folder)
    words = "pip install --no-deps --no-compile --no-cache-dir --ignore-installed --prefix env"
    command = lab.command(folder, *words.split(), "--requirement", "requirements.txt")
    return Tool("pip", command, folder / "env", folder / "cache")
