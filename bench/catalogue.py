"""Writes the indexes through which the peers find the files of an envctl mirror."""

from __future__ import annotations

import hashlib
import html
import io
import json
import re
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Package:
    """An item of `envctl create --dry-run --json`."""

    name: str
    version: str
    source: str
    file: str
    sha256: str

    @property
    def conda_pin(self) -> tuple[str, str, str]:
        """Name, version and build."""
        stem = self.file[: self.file.rindex(".conda" if self.file.endswith(".conda") else ".tar")]
        name, version, build = stem.rsplit("-", 2)
        return name, version, build


def open_info(archive: Path, zstd: Path) -> tarfile.TarFile:
    if archive.suffix != ".conda":
        return tarfile.open(archive)
    with zipfile.ZipFile(archive) as outer:
        packed = outer.read(f"info-{archive.stem}.tar.zst")
    return tarfile.open(fileobj=io.BytesIO(subprocess.check_output([zstd, "-d"], input=packed)))


def read_index(archive: Path, zstd: Path) -> dict[str, Any]:
    with open_info(archive, zstd) as info:
        index = info.extractfile("info/index.json")
        assert index is not None
        return dict(json.load(index))


def write_channel(channel: Path, packages: list[Package], zstd: Path) -> None:
    """All files go under linux-64, and need only each other: every tool gets the very same set."""
    names = {package.conda_pin[0] for package in packages}
    listing: dict[str, dict[str, Any]] = {"packages": {}, "packages.conda": {}}
    for subdir in ("linux-64", "noarch"):
        (channel / subdir).mkdir(exist_ok=True)
    (channel / "noarch/repodata.json").write_text(json.dumps(listing))
    for package in packages:
        archive = channel / package.file
        record = read_index(archive, zstd)
        record.update(
            subdir="linux-64",
            sha256=package.sha256,
            size=archive.stat().st_size,
            depends=[each for each in record.get("depends", []) if each.split()[0] in names],
        )
        listing["packages.conda" if archive.suffix == ".conda" else "packages"][archive.name] = (
            record
        )
        link = channel / "linux-64" / package.file
        if not link.exists():
            link.symlink_to(Path("..", package.file))
    (channel / "linux-64/repodata.json").write_text(json.dumps(listing))


def write_index(index: Path, packages: list[Package]) -> None:
    for package in packages:
        (index / package.name).mkdir(parents=True, exist_ok=True)
        (index / package.name / "index.html").write_text(
            f'<!DOCTYPE html><a href="/pypi/{package.file}#sha256={package.sha256}">'
            f"{package.file}</a>\n"
        )


def read_metadata(wheel: Path) -> bytes:
    with zipfile.ZipFile(wheel) as archive:
        names = (re.fullmatch(r"[^/]+\.dist-info/METADATA", name) for name in archive.namelist())
        return archive.read(next(filter(None, names))[0])


def write_index_with_metadata(index: Path, wheels: list[Path]) -> None:
    """As PyPI has it (PEP 658), so that a resolver need open no wheel. They are in `../files`."""
    for wheel in wheels:
        metadata = read_metadata(wheel)
        wheel.with_suffix(".whl.metadata").write_bytes(metadata)
        attributes = f'data-core-metadata="sha256={hashlib.sha256(metadata).hexdigest()}"'
        if pythons := re.search(rb"^Requires-Python: *(\S.*)", metadata, re.MULTILINE):
            attributes += f' data-requires-python="{html.escape(pythons[1].decode().strip())}"'
        address = (
            f"../../files/{wheel.name}#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}"
        )
        folder = index / re.sub(r"[_.]+", "-", wheel.name.split("-")[0]).lower()
        folder.mkdir(parents=True)
        (folder / "index.html").write_text(
            f'<!DOCTYPE html><a href="{address}" {attributes}>{wheel.name}</a>\n'
        )
