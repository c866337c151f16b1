"""The folder in which everything runs.

peers/    the other tools, from conda-forge
stacks/   the locks, and the Python on which wheels are installed
mirror/   the archives, which the loopback server offers to every tool
runs/     projects, caches and environments; removed at the end
"""

from __future__ import annotations

import json
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from catalogue import Package, write_channel, write_index, write_index_with_metadata
from server import Server
from shell import Command, Failure, remove

PEERS = ["pixi", "uv", "micromamba", "pip", "conda-pack", "zstd"]
HELPERS = ["python=3.11", "zstandard", "hyperfine", "strace", "squashfs-tools", "squashfuse"]
# With what they need, about 100 packages.
COMMON_PACKAGES = [
    *("datasets", "fastapi", "h5py", "matplotlib", "openai", "optuna", "pandas", "pytest"),
    *("scikit-image", "scikit-learn", "seaborn", "tensorboard", "transformers", "wandb"),
]


@dataclass(frozen=True)
class Stack:
    """An envctl project with its lock, whose files are in the mirror."""

    folder: Path
    packages: list[Package]
    mirror: Path

    @property
    def archives(self) -> list[Path]:
        return [self.mirror / package.source / package.file for package in self.packages]


class Lab:
    def __init__(self, root: Path, envctl: Path) -> None:
        self.envctl = envctl
        self.peers = root / "peers"
        self.stacks = root / "stacks"
        self.mirror = root / "mirror"
        self.runs = root / "runs"

    def __enter__(self) -> Lab:
        self.clear()
        self.install_peers()
        # The release to compare with is the one that envctl carries.
        remove(self.program("uv"))
        shutil.copy(self.envctl.parents[1] / "libexec/envctl/uv", self.program("uv"))
        self.server = Server(self.mirror)
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        remove(self.runs)

    def clear(self) -> None:
        remove(self.runs)
        (self.runs / "home").mkdir(parents=True)

    def install_peers(self) -> None:
        names = [each.partition("=")[0] for each in (*PEERS, *HELPERS)]
        if all(any(self.peers.glob(f"conda-meta/{name}-[0-9]*.json")) for name in names):
            return
        remove(self.peers)
        if not shutil.which("micromamba"):
            raise Failure("micromamba must be on PATH, to install the peers")
        options = ["--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]
        Command(["micromamba", "create", *options, self.peers, *PEERS, *HELPERS], self.runs).run()

    def program(self, name: str) -> Path:
        return self.peers / "bin" / name

    def version_of(self, peer: str) -> str:
        if peer == "uv":
            return Command([self.program("uv"), "--version"], self.peers).run().split()[1]
        return next(self.peers.glob(f"conda-meta/{peer}-[0-9]*.json")).name.rsplit("-", 2)[1]

    def command(self, folder: Path, *words: str | Path, **variables: str | Path) -> Command:
        """With none of the user's settings, and no way to any host but the loopback server."""
        url = self.server.url
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1"}
        settings = {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            "HOME": self.runs / "home",
            "PATH": f"{self.peers}/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TMPDIR": self.runs,
            "MAMBA_CHANNEL_ALIAS": url,
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_INDEX_URL": f"{url}/simple",
            "PIXI_NO_CONFIG": "true",
            "UV_DEFAULT_INDEX": f"{url}/simple",
            "UV_NO_CONFIG": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            **variables,
        }
        return Command(list(words), folder, {name: str(value) for name, value in settings.items()})

    def folder(self, name: str) -> Path:
        path = self.runs / name
        path.mkdir(exist_ok=True)
        return path

    def lock(self, name: str, project: str) -> Stack:
        """This reaches the registries, with the user's own settings for pip and conda."""
        folder = self.stacks / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "envctl.toml").write_text(f"format = 1\n{project}\n")
        variables = {**os.environ, "ENVCTL_CACHE": str(folder / "store")}
        variables.pop("ENVCTL_MIRROR", None)
        envctl = Command([self.envctl, "create", "--dry-run", "--json"], folder, variables)
        packages = [
            Package(**each) for each in json.loads(envctl.run())["packages"] if each["file"]
        ]
        stack = Stack(folder, packages, self.mirror)
        if self.mirror.is_dir():
            variables["ENVCTL_MIRROR"] = str(self.mirror)
        if not (folder / "envctl.lock").exists():
            envctl.saying(self.envctl, "create", "--no-bytecode").run()
        tools = "profile" not in project or any(self.mirror.glob("conda-forge/squashfuse-*"))
        if not tools or not all(archive.exists() for archive in stack.archives):
            envctl.saying(self.envctl, "mirror", self.mirror).run()
        remove(folder / "store", folder / ".envctl")
        return stack

    @cached_property
    def conda(self) -> Stack:
        """CPU torch from conda-forge, without the private glibc, for which peers have no use."""
        stack = self.lock("conda", 'profile = "cpu"\nportable = false')
        write_channel(self.mirror / "conda-forge", stack.packages, self.program("zstd"))
        return stack

    @cached_property
    def portable(self) -> Stack:
        """The same as envctl makes it by default, with the private glibc."""
        return self.lock("portable", 'profile = "cpu"')

    @cached_property
    def python(self) -> Path:
        """One with no packages, so that every tool installs all the wheels and nothing else."""
        folder = self.stacks / "python"
        self.command(self.runs, self.program("python"), "-m", "venv", "--without-pip", folder).run()
        return folder / "bin/python"

    @cached_property
    def wheels(self) -> Stack:
        """CUDA torch from PyPI."""
        stack = self.lock(
            "wheels",
            f'base = {json.dumps(str(self.python))}\npackages = ["torch==2.1.2", "numpy"]\n'
            '[target]\ngpus = ["sm_80"]\ndriver = "535.104.05"',
        )
        if any(package.source != "pypi" for package in stack.packages):
            raise Failure("the wheels' lock has conda packages too; install the host's g++")
        write_index(self.mirror / "simple", stack.packages)
        return stack

    @cached_property
    def common_index(self) -> str:
        """The URL of an index with one release of each of COMMON_PACKAGES and what they need.

        The first run fetches them, with the user's own settings for pip.
        """
        folder = self.mirror / "common"
        listing = folder / "requirements.txt"
        wanted = "".join(f"{name}\n" for name in COMMON_PACKAGES)
        if not listing.exists() or listing.read_text() != wanted:
            remove(folder)
            files = folder / "files"
            pip: list[str | Path] = [self.program("python"), "-m", "pip", "download"]
            Command(
                [*pip, "--only-binary=:all:", "--dest", files, *COMMON_PACKAGES], self.runs
            ).run()
            write_index_with_metadata(folder / "simple", sorted(files.glob("*.whl")))
            listing.write_text(wanted)
        return f"{self.server.url}/common/simple"
