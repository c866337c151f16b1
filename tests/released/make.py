"""Saves what a released envctl writes: `make.py ENVCTL ARCHIVE`.

Run it once for each release that changes a format. tests/e2e/test_released.py opens every archive
in this directory, so an archive is never made again.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from kit import Site, make_wheel
from sources import add_recipe, project_files

TARGET = """[[node]]
format = 1
gpus = ["sm_80", "sm_89"]
driver = "535.104.05"
glibc = "2.28"
cpu = "x86-64-v3"
"""


def fill(site, envctl):
    """Two generations, with a package of each kind: curated, built, and from pip."""
    tool = {"tool/__init__.py": "def main():\n    print('tool ran')\n"}
    site.add_wheel("tool", "1.0", files=tool, requires=["low"], scripts={"tool": "tool:main"})
    for name, version in (("low", "1.0"), ("low", "2.0"), ("spare", "1.0")):
        site.add_wheel(name, version)
    files = project_files("built")
    # The usual backend records the variables of the build, which describe this machine.
    files["backend.py"] = files["backend.py"].replace("dict(os.environ)", "dict()")
    add_recipe(site, "built", files)
    make_wheel(site.index, "outside", "3.0")
    (site.root / "cluster.toml").write_text(TARGET)

    project = site.project()
    options = ["--base", "/usr/bin/python3", "--manifest", "../manifest"]
    project.execute(envctl, "create", *options, "--target", "../cluster.toml", "tool", "low<2")
    project.execute(envctl, "add", "built", "outside")
    project.execute(envctl, "mirror", site.mirror)
    project.execute(envctl, "pack", site.root / "env.tar.zst")


def anonymous(member):
    if "/caches" in member.name:  # logs and answers of this machine, which a store can do without
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main(envctl, archive):
    with tempfile.TemporaryDirectory(dir="/tmp") as root, tarfile.open(archive, "x:xz") as out:
        fill(Site(root), Path(envctl).resolve())
        for name in ("project", "manifest", "cluster.toml", "cache", "mirror", "env.tar.zst"):
            out.add(Path(root, name), name, filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
