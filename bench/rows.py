"""What is compared. Any row can run alone; in a whole run, later rows reuse environments."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable

from lab import COMMON_PACKAGES, Lab, Stack
from measure import Contender, Row
from programs import program
from report import duration
from shell import Command, Failure, files_in, read_into_memory, remove
from starts import WORKLOADS, start
from tools import Tool, envctl, micromamba, pip, pixi, uv


def count_files(folder: Path) -> Callable[[], str]:
    return lambda: f"{len(files_in(folder)):,} files"


def generation_of(tool: Tool) -> Path:
    return tool.prefix / (tool.prefix / "current").read_text().strip()


def cold(stack: Stack, *tools: Tool) -> list[Contender]:
    def contender(tool: Tool) -> Contender:
        def start_afresh() -> None:
            tool.remove_all()
            # Or the server's disk would be measured.
            read_into_memory(stack.archives)

        files = count_files(tool.prefix)
        return Contender(tool.name, tool.create, start_afresh, tool.remove_all, files)

    return [contender(tool) for tool in tools]


def warm(*tools: Tool) -> list[Contender]:
    return [
        Contender(
            tool.name,
            tool.installed().create,
            before=tool.remove_environment,
            describe=count_files(tool.prefix),
        )
        for tool in tools
    ]


def inside(tool: Tool, *words: str | Path) -> Contender:
    """Another command in a tool's project, once its environment is there."""
    return Contender(tool.name, tool.installed().create.saying(*words))


def cold_conda(lab: Lab) -> Row:
    default = envctl(lab, lab.portable, name="envctl, with the private glibc and the trial")
    contenders = cold(
        lab.portable, envctl(lab, lab.conda, trial=False), default, pixi(lab), micromamba(lab)
    )
    return Row("cold create, conda packages", contenders, rounds=3)


def cold_conda_bytecode(lab: Lab) -> Row:
    contenders = cold(
        lab.conda, envctl(lab, lab.conda, bytecode=True), micromamba(lab, bytecode=True)
    )
    return Row("cold create, conda packages, with bytecode", contenders, rounds=3)


def cold_wheels(lab: Lab) -> Row:
    return Row(
        "cold create, CUDA wheels",
        cold(lab.wheels, envctl(lab, lab.wheels, trial=False), uv(lab)),
        rounds=3,
    )


def cold_wheels_bytecode(lab: Lab) -> Row:
    contenders = cold(lab.wheels, envctl(lab, lab.wheels, bytecode=True), uv(lab, bytecode=True))
    return Row("cold create, CUDA wheels, with bytecode", contenders, rounds=1)


def clients_conda(lab: Lab) -> Row:
    contenders = cold(
        lab.conda, envctl(lab, lab.conda, clients=True, trial=False), micromamba(lab, by_name=True)
    )
    return Row("cold create through micromamba", contenders, rounds=3)


def clients_wheels(lab: Lab) -> Row:
    contenders = cold(lab.wheels, envctl(lab, lab.wheels, clients=True, trial=False), pip(lab))
    return Row("cold create through pip", contenders, rounds=1)


def warm_conda(lab: Lab) -> Row:
    ours = envctl(lab, lab.conda).installed()
    copy = ours.create.folder / "copy"
    # Of a second environment, since the first is removed and made again.
    original = ours.create.folder / "original"
    remove(original)
    ours.create.saying("cp", "-al", ours.prefix, original).run()
    cp = Tool("`cp -al`", ours.create.saying("cp", "-al", original, copy), copy, original)
    contenders = warm(ours, cp, pixi(lab), micromamba(lab))
    return Row("warm create, conda packages", contenders, rounds=5, counts_calls=True)


def warm_wheels(lab: Lab) -> Row:
    contenders = warm(envctl(lab, lab.wheels), uv(lab))
    return Row("warm create, CUDA wheels", contenders, rounds=5, counts_calls=True)


def idle_conda(lab: Lab) -> Row:
    tools = [envctl(lab, lab.conda, bytecode=True), pixi(lab)]
    contenders = [inside(tool, *tool.create.words) for tool in tools]
    return Row("create with nothing to do, conda packages", contenders, rounds=5, runs=20)


def idle_wheels(lab: Lab) -> Row:
    ours = envctl(lab, lab.wheels)
    contenders = [
        inside(ours, *ours.create.words),
        inside(uv(lab), "uv", "pip", "sync", "--require-hashes", "requirements.txt"),
    ]
    return Row("create with nothing to do, CUDA wheels", contenders, rounds=5, runs=20)


def run_true(lab: Lab) -> Row:
    ours, mamba = envctl(lab, lab.conda, bytecode=True), micromamba(lab, bytecode=True)
    contenders = [
        inside(ours, lab.envctl, "run", "true"),
        Contender("`true` alone", ours.create.saying("true")),
        inside(mamba, "micromamba", "run", "--prefix", mamba.prefix, "true"),
        inside(pixi(lab), "pixi", "run", "--frozen", "true"),
    ]
    return Row("`run true`", contenders, rounds=5, runs=20)


def import_torch(lab: Lab) -> Row:
    ours, mamba = envctl(lab, lab.conda, bytecode=True), micromamba(lab, bytecode=True)
    # With -B nothing is cached, so every import is a first one.
    words = ["-B", "-c", "import torch"]
    contenders = [
        inside(ours, ours.prefix / "bin/python", *words),
        inside(mamba, mamba.prefix / "bin/python", *words),
        inside(pixi(lab), pixi(lab).prefix / "envs/default/bin/python", *words),
    ]
    return Row("first `import torch`", contenders, rounds=5)


def is_library(file: Path) -> bool:
    """Not the tiny ELF files that stand for a library's other names."""
    if ".so" not in file.name or file.stat().st_size < 4096:
        return False
    with file.open("rb") as content:
        return content.read(4) == b"\x7fELF"


def check(lab: Lab, ours: Tool, title: str) -> Row:
    generation = generation_of(ours.installed())
    libraries = {file.stat().st_ino: file for file in files_in(generation) if is_library(file)}
    checking = ours.create.saying(lab.envctl, "check")
    # ldd fails for a library that it cannot load by itself, which is not a fault here.
    ldd = checking.saying(
        "sh", "-c", 'ldd -r "$@" >/dev/null 2>&1 || true', "sh", *libraries.values()
    )
    contenders = [
        Contender("envctl", checking),
        Contender("`ldd -r`", ldd, describe=lambda: f"{len(libraries)} libraries"),
    ]
    return Row(f"`check`, which uses no cache, {title}", contenders, rounds=3)


def solve(lab: Lab) -> Row:
    folder = lab.folder("empty")
    target = ["--gpu", "sm_80", "--driver", "535.104.05"]
    words: list[str | Path] = [lab.envctl, "create", "--dry-run", *target, "--profile"]
    contenders = [
        Contender(f"`{profile}`", lab.command(folder, *words, profile))
        for profile in ("cpu", "cuda", "megatron", "deepspeed")
    ]
    return Row("solving a profile, with `create --dry-run`", contenders, rounds=3, runs=10)


def resolve(lab: Lab, is_cold: bool) -> Row:
    folder = lab.folder("resolve")
    (folder / "requirements.txt").write_text("\n".join(COMMON_PACKAGES))
    store, cache = folder / "store", folder / "uv-cache"
    ours = lab.command(
        folder,
        *(lab.envctl, "create", "--dry-run", "--python=3.11", "-r", "requirements.txt"),
        ENVCTL_CACHE=store,
        PIP_INDEX_URL=lab.common_index,
    )
    theirs = lab.command(
        folder,
        *("uv", "pip", "compile", "--python", lab.python, "requirements.txt"),
        UV_CACHE_DIR=cache,
        UV_DEFAULT_INDEX=lab.common_index,
    )
    # These runs also fill the caches.
    plan = json.loads(ours.saying(*ours.words, "--json").run())["packages"]
    wheels = sum(package["source"] == "pypi" for package in plan)
    pins = theirs.run().count("==")
    contenders = [
        Contender(
            "envctl", ours, describe=lambda: f"{wheels} wheels, {len(plan) - wheels} conda packages"
        ),
        Contender("uv", theirs, describe=lambda: f"{pins} wheels"),
    ]
    if not is_cold:
        return Row("resolving a list, with the caches full", contenders, rounds=5, runs=10)
    contenders = [replace(each, before=lambda: remove(store, cache)) for each in contenders]
    return Row("resolving a list, with empty caches", contenders, rounds=15)


def trial(lab: Lab) -> Row:
    packages = {
        "fastapi": "fastapi",
        "h5py": "h5py",
        "matplotlib": "matplotlib.pyplot",
        "pandas": "pandas",
        "scikit-learn": "sklearn",
        "seaborn": "seaborn",
    }
    folder = lab.folder("trial")
    prefix, store = folder / ".envctl", folder / "store"
    create = lab.command(
        folder, lab.envctl, "create", ENVCTL_CACHE=store, PIP_INDEX_URL=lab.common_index
    )
    create.saying(*create.words, "--base", lab.python, *packages).run()
    (caches,) = store.glob("*/caches")
    verdicts = caches / "trial"

    def require_verdict() -> None:
        if not files_in(verdicts):
            raise Failure("the trial did not run, or an import failed in it")

    def conclude(walls: list[float]) -> str:
        with_trial, _, without, importing = walls
        cost = with_trial - without
        return f"The trial adds {duration(cost)}: {cost / importing:.2f} of the imports' own time."

    untried = create.saying(*create.words, "--no-trial")
    statement = f"import {', '.join(packages.values())}"
    importing = create.saying(prefix / "bin/python", "-B", "-c", statement)
    contenders = [
        Contender("with the trial", create, lambda: remove(prefix, verdicts), require_verdict),
        Contender("with its verdict in the store", create, lambda: remove(prefix)),
        Contender("`--no-trial`", untried, lambda: remove(prefix)),
        # The trial has a new home directory each time, where matplotlib lists the fonts again.
        Contender(f"`{statement}`", importing, lambda: remove(lab.runs / "home/.cache")),
    ]
    return Row("the trial, in a warm create over a base", contenders, rounds=7, conclude=conclude)


def packers(lab: Lab) -> dict[str, tuple[Command, Path]]:
    """Each one's command, and the file that it writes."""
    ours = envctl(lab, lab.conda, bytecode=True).installed()
    mamba = micromamba(lab).installed()
    folder = lab.folder("packs")
    pack, tar, conda = (folder / f"{name}.tar.zst" for name in ("envctl", "tar", "conda"))
    pipeline = 'tar -C "$0" -c . | zstd -q -T0 -o "$1"'
    conda_pack = ["conda-pack", "--quiet", "--n-threads=-1", "--compress-level=3"]
    return {
        "envctl": (ours.create.saying(lab.envctl, "pack", pack), pack),
        "tar and zstd": (ours.create.saying("sh", "-c", pipeline, ours.prefix, tar), tar),
        "conda-pack": (mamba.create.saying(*conda_pack, "-p", mamba.prefix, "-o", conda), conda),
    }


def pack(lab: Lab) -> Row:
    def packing(name: str, command: Command, file: Path) -> Contender:
        contender = Contender(name, command, before=lambda: remove(file))
        return replace(contender, describe=lambda: f"{file.stat().st_size / 1e6:.0f} MB packed")

    contenders = [packing(name, *packer) for name, packer in packers(lab).items()]
    return Row("packing the conda packages", contenders, rounds=3)


def unpack(lab: Lab) -> Row:
    folder = lab.runs / "unpacked"
    untar = 'mkdir "$1" && tar -C "$1" --zstd -xf "$0"'
    programs: dict[str, list[str | Path]] = {
        "envctl": [lab.envctl, "unpack"],
        "tar and zstd": ["sh", "-c", untar],
        "conda-pack": ["sh", "-c", f'{untar} && "$1/bin/python" "$1/bin/conda-unpack"'],
    }
    contenders = []
    for name, (packing, file) in packers(lab).items():
        if not file.exists():
            packing.run()
        command = packing.saying(*programs[name], file, folder)
        contenders.append(
            Contender(name, command, after=lambda: remove(folder), describe=count_files(folder))
        )
    return Row("unpacking those files", contenders, rounds=3)


# The rows of a group share their environments, which are removed before the next group.
GROUPS: list[dict[str, Callable[[Lab], Row]]] = [
    {
        "cold-conda": cold_conda,
        "cold-conda-bytecode": cold_conda_bytecode,
        "clients-conda": clients_conda,
        "warm-conda": warm_conda,
        "idle-conda": idle_conda,
        "run": run_true,
        "import": import_torch,
        "check-conda": lambda lab: check(lab, envctl(lab, lab.conda, True), "conda packages"),
        "solve": solve,
        "pack": pack,
        "unpack": unpack,
    },
    {
        "cold-wheels": cold_wheels,
        "cold-wheels-bytecode": cold_wheels_bytecode,
        "clients-wheels": clients_wheels,
        "warm-wheels": warm_wheels,
        "idle-wheels": idle_wheels,
        "check-wheels": lambda lab: check(lab, envctl(lab, lab.wheels), "CUDA wheels"),
    },
    {
        "resolve-cold": lambda lab: resolve(lab, is_cold=True),
        "resolve-warm": lambda lab: resolve(lab, is_cold=False),
        "trial": trial,
    },
    {
        "program-cold": partial(program, is_cold=True),
        "program-warm": partial(program, is_cold=False),
    },
    {f"start-{name}": partial(start, workload=name) for name in WORKLOADS},
]
ROWS = [name for group in GROUPS for name in group]
