"""The tutorial and two of the guides, word for word."""

import re
import shutil

import pytest
from kit import ENVCTL, ROOT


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
