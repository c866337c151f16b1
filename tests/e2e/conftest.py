import os
import subprocess
import sys
from pathlib import Path

import pytest
from kit import Project, Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def real_project(tmp_path_factory):
    """Makes projects that use the real registries, and share one store across all workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    cache = os.environ.get("ENVCTL_CACHE", shared / "real-cache")
    return lambda name: Project(tmp_path_factory.mktemp(name), ENVCTL_CACHE=cache)


@pytest.fixture(params=["base", pytest.param("own", marks=pytest.mark.real)])
def either_python(request, site, real_project):
    """Makes projects of the site's wheels, over a base or with envctl's own Python."""

    def make(name="project", *wheels, **variables):
        project = site.project(name)
        text = f'base = "{sys.executable}"\n'
        if request.param == "own":
            project.variables = real_project("unused").variables
            text = "portable = false\n"
        project.variables |= {key: str(value) for key, value in variables.items()}
        (project.folder / "envctl.toml").write_text(f'{text}manifests = ["{site.manifest}"]\n')
        project.variables["ENVCTL_MIRROR"] = str(site.mirror)
        if request.param == "own":
            (site.mirror / "conda-forge").mkdir(exist_ok=True)
        if wheels:
            project.envctl("create", *wheels)
        return project

    return make


@pytest.fixture(scope="session")
def cpu(real_project):
    """A project with the real `cpu` profile. Tests must leave it as it is."""
    project = real_project("cpu")
    project.envctl("create", "--profile", "cpu")
    return project


@pytest.fixture(scope="session")
def saboteur(tmp_path_factory):
    program = tmp_path_factory.mktemp("saboteur") / "saboteur"
    subprocess.run(["gcc", "-o", program, Path(__file__).with_name("saboteur.c")], check=True)
    return program
