"""Each export is read back by the tool that it is for."""

import json
import re
import shutil
from pathlib import Path

import pytest
from kit import make_wheel

LMOD = Path("/usr/share/lmod/lmod/init/bash")
ODD = "é \"q\" 'q' $(touch hit) `touch hit` [exec touch hit] ]] {prefix} \\n; #"

RUN_A_CELL = """
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name="envctl-my-kernel")
client.execute_interactive("import sys; print(6 * 7, sys.prefix)", timeout=60)
client.stop_channels()
manager.shutdown_kernel(now=True)
"""


@pytest.mark.skipif(not LMOD.exists(), reason="needs Debian's lmod")
@pytest.mark.parametrize(("kind", "file"), [("lmod", "train.lua"), ("tcl", "train")])
def test_a_module_loads_and_unloads_in_lmod(site, tmp_path, kind, file):
    site.add_wheel("known", "1.0")
    project = site.create("known", name=ODD if kind == "lmod" else re.sub(r'[é"\\]', "", ODD))
    project.envctl("export", kind, "--name", f"{ODD}\n]===])", "-o", tmp_path / "modules" / file)
    script = (
        f". {LMOD}; module use {tmp_path}/modules; module whatis train; "
        "module load train && python -c 'import known' && command -v python && "
        "module unload train && [[ $PATH != *.envctl* ]]"
    )
    result = project.execute("bash", "-c", script, HOME=tmp_path)
    assert result.stdout == f"{project.prefix}/bin/python\n"
    assert not list(tmp_path.rglob("hit"))


@pytest.mark.skipif(not LMOD.exists(), reason="needs Debian's lmod")
def test_a_tcl_module_that_lmod_would_misread_says_so(site, tmp_path):
    project = site.create(name=ODD)
    project.envctl("export", "tcl", "-o", tmp_path / "modules/train")
    script = f". {LMOD}; module use {tmp_path}/modules; module load train"
    refusal = project.execute("bash", "-c", script, status=1).stderr
    assert "Lmod cannot take" in " ".join(refusal.split())


@pytest.mark.skipif(not shutil.which("tclsh"), reason="needs tclsh")
def test_tcl_reads_the_path_and_the_name_as_text(site):
    project = site.create(name=ODD)
    module = project.envctl("export", "tcl").stdout
    stubs = "proc module-whatis {text} {puts $text}; proc prepend-path {name path} {puts $path}\n"
    whatis, path = project.execute("tclsh", stdin=stubs + module).stdout.splitlines()
    assert whatis.startswith(ODD)
    assert path == f"{project.prefix}/bin"


def test_a_path_that_would_split_is_refused(site):
    assert "colon" in site.create(name="a:b").envctl("export", "lmod", status=1).stderr


def test_a_kernel_starts_the_launcher_whatever_its_path(site):
    site.add_wheel("ipykernel", "1.0", files={"ipykernel_launcher.py": "print('started')"})
    project = site.create("ipykernel", name=ODD)
    kernel = json.loads(project.envctl("export", "jupyter").stdout)
    assert kernel["display_name"].startswith(ODD)
    argv = [word.replace("{prefix}", "/jupyter") for word in kernel["argv"]]
    assert project.execute(*argv).stdout == "started\n"


def test_a_named_generation_is_kept_to(site):
    project = site.create()
    assert f'{project.prefix}/g1/bin"' in project.envctl("export", "lmod", "--generation=g1").stdout


def test_pip_installs_from_the_requirements(site, tmp_path):
    make_wheel(site.index, "other", "2.0")
    wheel = make_wheel(tmp_path / "a #b ${HOME}", "local", "1.0")
    project = site.create("other", f"local @ ./{wheel.name}", name=wheel.parent.name)
    make_wheel(site.index, "other", "3.0")
    project.envctl("export", "requirements", "-o", "r.txt")
    project.envctl("run", "python", "-m", "pip", "install", "--target", "out", "-r", "r.txt")
    installed = sorted(each.name for each in project.folder.glob("out/*.dist-info"))
    assert installed == ["local-1.0.dist-info", "other-2.0.dist-info"]


def test_the_sbom_has_hashes_and_dependencies(site):
    site.add_wheel("leaf", "1.0+cu12")
    site.add_wheel("top", "1.0", requires=["leaf"])
    project = site.create("top", name=ODD)
    sbom = json.loads(project.envctl("export", "sbom").stdout)
    assert sbom["metadata"]["component"]["name"] == ODD
    leaf = next(each for each in sbom["components"] if each["name"] == "leaf")
    assert leaf["purl"] == "pkg:pypi/leaf@1.0%2Bcu12"
    assert leaf["hashes"][0]["content"] in (site.manifest / "leaf-1.0+cu12.toml").read_text()
    assert {"ref": "top", "dependsOn": ["leaf"]} in sbom["dependencies"]


@pytest.mark.full
def test_jupyter_client_runs_a_cell_in_the_kernel(real_project, tmp_path):
    project = real_project("kernel")
    project.variables["JUPYTER_DATA_DIR"] = str(tmp_path)
    project.envctl("create", "python==3.12.*", "ipykernel")
    project.envctl("export", "jupyter", "--install", "--name", "My kernel")
    assert project.python(RUN_A_CELL) == f"42 {project.generation()}"
