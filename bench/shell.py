"""Commands and files, for the work that is not timed."""

from __future__ import annotations

import os
import shlex
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path


class Failure(Exception):
    """Ends the benchmark: a figure from a run that went wrong is worse than none."""


@dataclass(frozen=True)
class Command:
    words: list[str | Path]
    folder: Path
    variables: dict[str, str] = field(default_factory=lambda: dict(os.environ))

    def __str__(self) -> str:
        return shlex.join(map(str, self.words))

    def saying(self, *words: str | Path) -> Command:
        """Other words, in the same folder and with the same variables."""
        return replace(self, words=list(words))

    def run(self) -> str:
        done = subprocess.run(
            self.words,
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode != 0:
            raise Failure(f"`{self}` failed:\n{(done.stdout + done.stderr)[-3000:]}")
        return done.stdout


def remove(*paths: Path) -> None:
    subprocess.run(["rm", "-rf", "--", *paths], check=True)


def read_into_memory(files: list[Path]) -> None:
    subprocess.run(["cat", "--", *files], stdout=subprocess.DEVNULL, check=True)


def files_in(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
