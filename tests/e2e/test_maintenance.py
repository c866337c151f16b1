"""verify, gc and pin, and a job that runs through them."""

import contextlib
import os
import shutil
import subprocess
import time

import pytest
from kit import ENVCTL, EXAMPLE, losses


@pytest.fixture
def project(site):
    site.add_wheel(
        "leaf", "1.0", files={"leaf/__init__.py": "VERSION = 1", "leaf/late.py": "N = 7"}
    )
    site.add_wheel("tool", "1.0", scripts={"tool": "tool:main"})
    return site.create("leaf")


def spoil(file):
    """Keeps the size and the time, so that only its content tells."""
    before = file.stat()
    file.chmod(0o644)
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    file.chmod(before.st_mode)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def names(project):
    return [each["name"] for each in project.json("generations")["generations"]]


def test_verify_finds_and_mends_the_environment_and_the_store(site, project):
    project.envctl("verify")
    next(project.generation().rglob("leaf/late.py")).unlink()
    spoil(next(project.generation().rglob("leaf/__init__.py")))
    (project.prefix / "bin/python").unlink()
    spoil(next(site.cache.rglob("leaf/late.py")))
    report = project.json("verify", status=1)
    found = {(each["kind"], os.path.basename(each["path"])) for each in report["environment"]}
    assert found == {("missing", "late.py"), ("altered", "__init__.py"), ("missing", "python")}
    assert "leaf/late.py" in report["store"][0]["paths"]
    project.envctl("verify", "--repair")
    project.envctl("verify")
    project.execute(project.prefix / "bin/python", "-c", "import leaf.late")
    assert names(project) == ["g1"]


@pytest.mark.parametrize("name", ["envctl.lock", "receipt", "loader.conf", "run"])
@pytest.mark.parametrize("harm", [os.unlink, spoil])
def test_envctls_own_files_are_mended_too(project, name, harm):
    harm(project.generation() / "envctl" / name)
    assert name in project.envctl("verify", status=1).stdout
    project.envctl("verify", "--repair")
    project.envctl("verify")
    launcher = (project.generation() / "envctl/run").read_bytes()
    assert (project.prefix / "bin/python").read_bytes() == launcher
    assert "Nothing to do" in project.envctl("create").stderr


def test_an_edit_through_one_environment_does_not_reach_a_new_one(site, project):
    file = next(project.generation().rglob("leaf/__init__.py"))
    file.chmod(0o644)
    file.write_text("VERSION = 666")
    assert site.create("leaf", name="second").python("import leaf; print(leaf.VERSION)") == "1"


def test_a_lock_with_crlf_is_installed_as_it_is_and_verifies(project):
    lock = project.folder / "envctl.lock"
    lock.write_bytes(lock.read_bytes().replace(b"\n", b"\r\n"))
    project.envctl("create", "--locked")
    project.envctl("verify")
    assert project.envctl("run", "true").stderr == ""


def test_gc_spares_the_live_the_pinned_and_the_recent(site, project):
    assert project.envctl("pin").stdout == "g1\n"
    project.envctl("add", "tool")
    project.envctl("remove", "tool")
    assert project.json("gc") == {"generations": [], "entries": [], "bytes": 0, "files": 0}
    assert project.json("gc", "--keep", "0", "--dry-run")["generations"] == ["g2"]
    assert names(project) == ["g1", "g2", "g3"]
    assert project.json("gc", "--keep", "0")["bytes"] > 0
    assert names(project) == ["g1", "g3"]
    assert not list(site.cache.rglob("tool/__init__.py"))
    project.envctl("verify", "--generation", "g1")
    project.envctl("pin", "--remove", "g1")
    assert project.json("gc", "--keep", "0")["generations"] == ["g1"]
    project.envctl("verify")


def test_a_moved_environment_outlives_gc_and_the_store(site, project):
    moved = site.project("moved")
    moved.folder.rmdir()
    project.folder.rename(moved.folder)
    moved.envctl("gc", "--keep", "0")
    shutil.rmtree(site.cache)
    moved.envctl("verify")
    assert moved.python("import leaf.late; print(leaf.late.N)") == "7"


def start_job(project, *command, stdout=subprocess.PIPE):
    pipes = {"stdin": subprocess.PIPE, "stdout": stdout}
    words = list(map(str, [ENVCTL, "run", *command]))
    return subprocess.Popen(words, cwd=project.folder, env=project.variables, text=True, **pipes)


def test_a_running_job_keeps_its_generation(project):
    worker = "import leaf.late; print(leaf.late.N)"
    code = (
        "import subprocess, sys; print(flush=True); input(); "
        f"import leaf.late; subprocess.run([sys.executable, '-c', {worker!r}], check=True)"
    )
    with start_job(project, "python", "-c", code) as job:
        job.stdout.readline()
        project.envctl("add", "tool")
        project.envctl("rollback")
        project.envctl("remove", "leaf")
        assert project.json("gc", "--keep", "0")["generations"] == ["g2"]
        assert job.communicate("\n")[0] == "7\n"
    assert project.json("gc", "--keep", "0")["generations"] == ["g1"]


@pytest.mark.real
@pytest.mark.full
def test_common_packages_leave_torch_as_it_was(real_project):
    project = real_project("common")
    project.envctl("create", "--profile", "cpu")
    torch = project.json("list", "torch")
    project.envctl("add", "transformers", "datasets", "wandb")
    assert project.json("list", "torch") == torch
    project.python(
        "import datasets, torch, transformers as t, wandb\n"
        "rows = datasets.Dataset.from_dict({'ids': [[1, 2, 3]]}).with_format('torch')[:]['ids']\n"
        "model = t.GPT2LMHeadModel(t.GPT2Config(n_layer=1, n_embd=16, n_head=2))\n"
        "model(rows, labels=rows).loss.backward()"
    )


@contextlib.contextmanager
def training(project, log):
    """An endless job on two ranks. It yields a function that waits for so many reported losses."""
    command = ["torchrun", "--standalone", "--nproc-per-node", 2, EXAMPLE, "--steps", 10**9]

    def wait_for(count):
        while len(seen := losses(log.read_text().rpartition("\n")[0])) < count:
            assert job.poll() is None
            time.sleep(0.1)
        return seen

    with log.open("w") as output, start_job(project, *command, stdout=output) as job:
        try:
            yield wait_for
        finally:
            job.terminate()


@pytest.mark.full
def test_training_runs_on_through_add_rollback_and_gc(real_project, tmp_path):
    project = real_project("undisturbed")
    project.variables["ENVCTL_CACHE"] = str(tmp_path / "store")
    project.envctl("create", "--profile", "cpu")
    with training(project, tmp_path / "disturbed") as wait_for:
        wait_for(1)
        project.envctl("add", "tqdm")
        project.envctl("rollback")
        project.envctl("add", "einops")
        assert project.json("gc", "--keep", "0")["generations"] == ["g2"]
        disturbed = wait_for(len(wait_for(1)) + 3)
    with training(project, tmp_path / "quiet") as wait_for:
        assert wait_for(len(disturbed))[: len(disturbed)] == disturbed
    print(disturbed)
