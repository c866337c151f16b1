"""A process gets one copy of each GPU library, whatever the host has or exports."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from check_kit import compile_library
from kit import make_wheel
from sources import write_tree

PLACES = {
    "nvidia-cudnn-cu13": "nvidia/cudnn/lib/libcudnn.so.9",
    "nvidia-cuda-nvrtc": "nvidia/cu13/lib/libnvrtc.so.13",
    "nvidia-curand": "nvidia/cu13/lib/libcurand.so.10",
    "nvidia-nccl-cu13": "nvidia/nccl/lib/libnccl.so.2",
}
# torch loads the wheels' copies. TransformerEngine then takes the first that a variable leads to.
LOADS = f"""
import ctypes, glob, os
for place in {list(PLACES.values())}:
    name = os.path.basename(place)
    ctypes.CDLL(name)
    word = name[3:].split(".")[0]
    for variable in (word.upper() + "_HOME", word.upper() + "_PATH", "CUDA_HOME"):
        found = glob.glob(f"{{os.environ.get(variable)}}/**/lib{{word}}.so*", recursive=True)
        if found and word != "nccl":
            ctypes.CDLL(max(found, key=os.path.basename))
            break
assert "host/" not in open("/proc/self/maps").read()
"""


def library(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    compile_library(path, "int x;", f"-Wl,-soname,{path.name}")
    return path


@pytest.fixture
def host(tmp_path):
    """The variables of a user who has loaded the site's CUDA modules."""
    folder = tmp_path / "host"
    for place in [*PLACES.values(), "libcudart.so.12", "libcudnn_graph.so.9"]:
        library(folder / Path(place).name)
    names = [f"{a}_{b}" for a in ("CUDA", "CUDNN", "NVRTC", "CURAND") for b in ("HOME", "PATH")]
    return dict.fromkeys([*names, "LD_LIBRARY_PATH"], folder) | {
        "LD_PRELOAD": folder / "libnccl.so.2"
    }


def create(site, in_base, script):
    write_tree(
        site.manifest,
        {"t.toml": '[[selftest]]\nname = "t"\ndevice = "cpu"\nscript = "t.py"', "t.py": script},
    )
    base = site.root / "base"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", base], check=True)
    for name, place in PLACES.items():
        files = {place: library(site.root / "made" / Path(place).name).read_bytes()}
        if in_base:
            wheel = make_wheel(site.root / "made", name, "99", files=files)
            packages = next(base.glob("lib/*/site-packages"))
            subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, packages], check=True)
        else:
            site.add_wheel(name, "99", files=files)
    site.add_wheel("transformer-engine-cu13", "2.11.1")
    project = site.project()
    wanted = [*(f"{name}==99" for name in PLACES), "transformer-engine-cu13==2.11.1"]
    project.envctl("create", "--base", base / "bin/python", "--manifest", site.manifest, *wanted)
    return project


@pytest.mark.parametrize("in_base", [False, True])
def test_the_hosts_copies_stay_out(site, host, in_base):
    project = create(site, in_base, LOADS)
    assert project.json("selftest", "t", **host)["tests"][0]["status"] == "passed"
    other_runtime = "import ctypes; ctypes.CDLL('libcudart.so.12')"
    assert (
        "OSError" in project.envctl("run", "python", "-c", other_runtime, status=1, **host).stderr
    )


@pytest.mark.parametrize(
    ("title", "name"), [("NVRTC", "libnvrtc.so.13"), ("cuDNN", "libcudnn_graph.so.9")]
)
def test_selftest_names_both_copies(site, host, title, name):
    stray = host["CUDA_HOME"] / name
    project = create(site, True, LOADS + f"ctypes.CDLL({json.dumps(str(stray))})")
    detail = project.json("selftest", "t", status=1)["tests"][0]["detail"]
    assert f"two copies of {title}" in detail
    assert str(stray) in detail and "base/lib/python" in detail
