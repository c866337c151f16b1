"""The tutorial and the guides, word for word."""

import os
import re
import shutil
import tempfile

import pytest
from kit import ENVCTL, ROOT, Project


def commands_of(page):
    return re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)


def follow(project, blocks):
    home = project.folder
    shutil.copytree(ROOT / "examples", home / "opt/envctl/share/doc/envctl/examples")
    script = "".join(blocks).replace("~/", f"{home}/")
    path = f"{ENVCTL.parent}:{project.variables['PATH']}"
    result = project.execute("bash", "-ec", script, PATH=path)
    return result.stdout + result.stderr


@pytest.mark.full
def test_the_tutorial(real_project):
    # The first block installs envctl, and the last is for the cluster.
    said = follow(real_project("tutorial"), commands_of("tutorial.md")[1:-1])
    assert "gpt/data/huggingface" in said and "step 20 loss" in said


@pytest.mark.full
def test_reproducing_a_paper(real_project):
    said = follow(real_project("paper"), commands_of("guides/paper.md"))
    assert "Held back" in said and "2.1.2" in said


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("python3.11"), reason="needs Python 3.11")
def test_mending_a_venv(real_project):
    blocks = commands_of("guides/broken.md")
    # These two find the fault, and must say so by their status.
    blocks[1:3] = [f"if {each.strip()}; then exit 1; fi\n" for each in blocks[1:3]]
    assert "Changed: numpy" in follow(real_project("broken"), blocks)


@pytest.mark.full
def test_patching(real_project):
    assert "(patched)" in follow(real_project("patching"), commands_of("guides/patching.md"))


@pytest.mark.full
def test_a_project_under_100_inodes(real_project):
    project = real_project("inodes")
    follow(project, commands_of("guides/starts.md")[1:])
    assert len(list((project.folder / "small").rglob("*"))) < 100


@pytest.mark.full
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become other users")
def test_two_members_set_up_a_lab_and_only_the_first_compiles():
    setting_up, working = commands_of("guides/lab.md")
    with tempfile.TemporaryDirectory() as lab:
        os.chown(lab, 0, 61000)
        os.chmod(lab, 0o2775)

        def as_member(user, script):
            variables = {"HOME": f"{lab}/{user}", "USER": user, "XDG_CONFIG_HOME": ""}
            member = Project(variables["HOME"], PATH=f"{lab}/envctl/bin:/usr/bin:/bin", **variables)
            os.chown(member.folder, user, user)
            become = ["setpriv", "--reuid", user, "--regid", user, "--groups", 61000]
            return member.execute(*become, "bash", "-ec", script.replace("/project/lab", lab))

        Project(lab).execute(ROOT / "scripts/install", "envctl")
        os.chown(f"{lab}/envctl", 61001, 61000)
        as_member(61001, setting_up)
        first, second = (as_member(user, working).stderr for user in (61001, 61002))
        assert "Building pycosat" in first and "Building" not in second
