"""`[variables]` and `[tasks]`."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
from kit import ENVCTL

SHOW = "import json, os, sys; print(json.dumps([os.getcwd(), sys.argv[1:], dict(os.environ)]))"


def make(site, text):
    project = site.project("a project")
    (project.folder / "show.py").write_text(SHOW)
    (project.folder / "envctl.toml").write_text(f'base = "{sys.executable}"\n{text}\n')
    project.envctl("create")
    return project


def seen(project, *command, **variables):
    return json.loads(project.execute(*command, "-c", SHOW, **variables).stdout)[2]


def test_variables_hold_for_launchers_and_follow_the_project(site):
    project = make(site, '[variables]\nDATA = "{project}/data"\nOMP_NUM_THREADS = 4\nNONE = ""')
    found = seen(project, project.prefix / "bin/python", DATA="inherited", NONE="0,1")
    assert found["DATA"] == f"{project.folder}/data"
    assert (found["OMP_NUM_THREADS"], found["NONE"]) == ("4", "")
    assert seen(project, ENVCTL, "run", "env", "DATA=mine", "python")["DATA"] == "mine"

    project.folder = shutil.move(project.folder, site.root / "moved")
    assert seen(project, "env", "-i", ".envctl/bin/python")["DATA"] == f"{site.root}/moved/data"
    project.envctl("pack", site.root / "pack")
    project.envctl("unpack", site.root / "pack", site.root / "unpacked")
    project.folder = site.root
    assert seen(project, "unpacked/bin/python")["DATA"] == f"{site.root}/moved/data"


def test_variables_may_use_others(site):
    project = make(
        site,
        '[variables]\nA = "${Z}/a"\nZ = "${SCRATCH}/z"\nPLAIN = "$$HOME {x} $(id)"\n'
        'LD_LIBRARY_PATH = "/site/mpi:${LD_LIBRARY_PATH}"\nTRITON_CACHE_DIR = "/mine"',
    )
    project.variables.pop("LD_LIBRARY_PATH", None)
    found = seen(project, ENVCTL, "run", "python", SCRATCH="/scratch")
    assert (found["A"], found["PLAIN"]) == ("/scratch/z/a", "$HOME {x} $(id)")
    assert (found["LD_LIBRARY_PATH"], found["TRITON_CACHE_DIR"]) == ("/site/mpi", "/mine")
    found = seen(project, ENVCTL, "run", "python", SCRATCH="", LD_LIBRARY_PATH="/own")
    assert "A" not in found and found["LD_LIBRARY_PATH"] == "/site/mpi:/own"


def test_a_changed_variable_makes_a_generation_and_no_new_lock(site):
    project = make(site, '[variables]\nMODE = "one"\n[environments.dev.variables]\nMORE = "1"')
    file, lock = project.folder / "envctl.toml", (project.folder / "envctl.lock").read_text()
    file.write_text(file.read_text().replace('"one"', '"two"'))
    assert "envctl create" in project.envctl("run", "true").stderr
    project.envctl("create", "--locked")
    project.envctl("create", "--locked", "--env", "dev")
    assert (project.folder / "envctl.lock").read_text() == lock
    found = seen(project, ENVCTL, "run", "--env", "dev", "python")
    assert (found["MODE"], found["MORE"]) == ("two", "1")

    (project.generation() / "envctl/loader.conf").unlink()
    project.envctl("verify", "--repair")
    found = seen(project, ENVCTL, "run", "python")
    assert found["MODE"] == "two" and "MORE" not in found


def test_a_task_takes_its_arguments_as_text_and_runs_in_the_project(site):
    tasks = """[tasks]
    show = "MODE=x python show.py '{project}/a' {project}/b # a comment"
    both = "true && python show.py"
    "fail" = 'exit 7'
    """
    project = make(site, tasks)
    words = ["$(id) b", "", "*", "--help", "'"]
    home = project.folder
    project.folder = home / "below"
    project.folder.mkdir()
    folder, arguments, variables = json.loads(project.envctl("run", "show", *words).stdout)
    assert (folder, variables["MODE"]) == (str(home), "x")
    assert arguments == [f"{home}/a", f"{home}/b", *words]
    result = project.envctl("run", "--prefix", project.prefix, "both", *words)
    assert json.loads(result.stdout)[1] == words
    project.envctl("run", "fail", status=7)
    assert project.envctl("completion", "words", "--", "run", "sh").stdout == "show\n"


def test_a_task_needs_no_create_and_gets_signals(site):
    project = make(site, "")
    with open(project.folder / "envctl.toml", "a") as file:
        file.write("[tasks]\nwait = \"python -uc 'import os; print(os.getpid()); input()'\"\n")
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with subprocess.Popen([ENVCTL, "run", "wait"], cwd=project.folder, **pipes) as process:
        assert int(process.stdout.readline()) == process.pid
        process.terminate()
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGTERM


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[task]\na = "b"', ["envctl.toml:1", "did you mean `tasks`"]),
        ('[tasks]\na = { cmd = "b" }', ["envctl.toml:2", "must be a command"]),
        ('[variables]\n"A B" = "c"', ["envctl.toml:2", "not the name of"]),
        ("[variables]\nA = true", ["envctl.toml:2", "double quotes"]),
        ("[environments.default]", ["envctl.toml:1", "top level"]),
        ("[environments.a.environments.b]", ["unknown key `environments`"]),
    ],
)
def test_mistakes_get_their_line(site, text, words):
    project = site.project()
    (project.folder / "envctl.toml").write_text(text)
    said = project.envctl("create", status=1).stderr
    assert all(each in said for each in words), said


def test_a_pack_of_a_named_environment_has_its_tasks(site):
    text = 'tasks.which = "echo top"\n[environments.gpu]\ntasks.which = "echo gpu"'
    project = make(site, text)
    project.envctl("create", "--env", "gpu")
    project.envctl("pack", "--env", "gpu", site.root / "pack")
    project.envctl("unpack", site.root / "pack", site.root / "unpacked")
    for prefix in (site.root / "unpacked", ".envctl/envs/gpu"):
        assert project.envctl("run", "--prefix", prefix, "which").stdout == "gpu\n"


def test_only_a_variable_that_is_not_set_draws_a_warning(site):
    site.add_wheel("aa", "1.0")
    project = make(site, f'manifests = ["{site.manifest}"]\n[variables]\nHF_HOME = "$SCRATCH/hf"')
    assert "SCRATCH" not in project.envctl("add", "aa", SCRATCH="/s").stderr
    assert "SCRATCH is not set" in project.envctl("run", "true").stderr


def test_a_loop_takes_arguments_only_where_it_says(site):
    project = make(site, 'tasks.all = "for n in 1 2; do echo $n; done"')
    assert 'write `"$@"`' in project.envctl("run", "all", "x", status=1).stderr
