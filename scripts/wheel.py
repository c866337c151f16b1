"""Writes an installed tree of envctl as a wheel, and prints its path.

wheel.py TREE VERSION FOLDER
"""

from __future__ import annotations

import base64
import hashlib
import platform
import sys
import zipfile
from pathlib import Path

SUMMARY = "GPU training environments for HPC, with no root and no Docker"


def members_of(tree: Path, name: str, version: str, tag: str) -> dict[str, tuple[bytes, int]]:
    """Installers put `scripts` into the prefix's bin/, and `data` beside that."""
    members = {}
    for file in sorted(each for each in tree.rglob("*") if each.is_file()):
        path = file.relative_to(tree)
        place = f"scripts/{path.name}" if path.parts[0] == "bin" else f"data/{path}"
        mode = 0o755 if file.stat().st_mode & 0o100 else 0o644
        members[f"{name}.data/{place}"] = (file.read_bytes(), mode)
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: envctl\nVersion: {version}\n"
        f"Summary: {SUMMARY}\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: envctl\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }
    members.update({f"{name}.dist-info/{k}": (v.encode(), 0o644) for k, v in texts.items()})
    return members


def main() -> None:
    tree, version, folder = sys.argv[1:]
    name, tag = f"envctl-{version}", f"py3-none-manylinux2014_{platform.machine()}"
    members = members_of(Path(tree), name, version, tag)
    record = f"{name}.dist-info/RECORD,,\n"
    for path, (data, _) in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f'"{path}",sha256={digest},{len(data)}\n'
    members[f"{name}.dist-info/RECORD"] = (record.encode(), 0o644)
    wheel = Path(folder, f"{name}-{tag}.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, (data, mode) in members.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = (0o100000 | mode) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    print(wheel)


if __name__ == "__main__":
    main()
